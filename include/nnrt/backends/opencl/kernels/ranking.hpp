// The launches of top-k and non-maximum suppression. Both sort their lines with the kernels of ranking.cl, in one
// launch for each doubling of the length. Only the best few of a line are found by scanning it once for each instead.

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "nnrt/backends/opencl/kernels/lines.hpp"

namespace nnrt::detail::opencl {

inline bool has_wide_keys(DType dtype) { return compute_type(dtype) == i64; }

inline Launch ranking_launch(const OpenClDeviceInfo& device, const char* kernel, DType dtype) {
  const bool wide = has_wide_keys(dtype);
  return Launch(device, kernel, {source::ranking})
      .define("KEY", wide ? "long" : "int")
      .define("KEY_MAX", wide ? "LONG_MAX" : "INT_MAX");
}

/// Adds the launches that sort the best `limit` entries of each line of `x`, which is operand `index`. Gives where they
/// lie in the scratch memory, with lines as far apart as in `x`.
inline Pointer sort_lines(const OpenClDeviceInfo& device, Recipe& recipe, const View& x, std::size_t index,
                          std::int64_t limit, bool largest) {
  constexpr std::int64_t chunk = 8;  // CHUNK in ranking.cl
  const std::int64_t size = x.shape[-1];
  const std::int64_t lines = x.shape.product(0, x.shape.rank() - 1);
  const TensorType entries{i64, {lines, size + 1, has_wide_keys(x.dtype) ? 2 : 1}};
  Pointer sorted = recipe.reserve(entries);
  Pointer spare = recipe.reserve(entries);
  if (size == 0) return sorted;

  std::int64_t runs = ceil_div(size, chunk);
  Launch first = ranking_launch(device, "first_runs", x.dtype).define("FIRST_RUNS").reads("x", x.dtype);
  first.define("REAL", is_float(x.dtype) ? 1 : 0).define("LARGEST", largest ? 1 : 0);
  recipe.launches.push_back(
      first.pass(Pointer::to_operand(index), sorted, lines * runs, Divisor(runs), size, limit).items(lines * runs));
  for (std::int64_t span = chunk; span < size; span *= 2) {
    runs = ceil_div(runs, 2);
    const std::int64_t chunks = ceil_div(std::min(2 * span, limit), chunk);
    Launch merge = ranking_launch(device, "merge_runs", x.dtype).define("MERGE_RUNS");
    merge.pass(sorted, spare, lines * runs * chunks, Divisor(chunks), Divisor(runs), size, limit, span);
    recipe.launches.push_back(merge.items(lines * runs * chunks));
    std::swap(sorted, spare);
  }
  return sorted;
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::TopK& op, const Task& task) {
  // A scan of a line takes a work-group about as long as a launch does, unless the line is long.
  constexpr std::int64_t most_scans = 16;
  constexpr std::int64_t most_scanned = 1 << 17;
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const int last = x.shape.rank() - 1;
  if (op.k <= most_scans && op.k * x.shape[last] <= most_scanned) {
    return select_best(device, task, last, last + 1, op.k, op.largest ? "BEATS_MAX(a, b)" : "BEATS_MAX(b, a)");
  }

  Recipe recipe;
  const Pointer entries = sort_lines(device, recipe, x, 0, op.k, op.largest);
  const std::int64_t count = task.output.shape.elements();
  Launch launch = ranking_launch(device, "take_indices", x.dtype)
                      .define("TAKE_INDICES")
                      .pass(entries, count, Divisor(op.k), x.shape[last]);
  recipe.launches.push_back(add_epilogue(launch, EpilogueSpec::of(task), last, 1, i64).items(count));
  return recipe;
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Suppress& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& scores = task.inputs[1];
  const std::int64_t lines = scores.shape[0] * scores.shape[1];
  const std::int64_t size = scores.shape[2];
  const std::int64_t items =
      device.family == DeviceFamily::cpu ? 1 : std::min<std::int64_t>(max_barrier_group(device), 256);

  Recipe recipe;
  const Pointer entries = sort_lines(device, recipe, scores, 1, size, true);
  Launch launch = ranking_launch(device, "suppress", scores.dtype).define("ITEMS", items);
  launch.reads("x", scores.dtype).reads("boxes", task.inputs[0].dtype, 4, false);
  launch.pass(entries, Pointer::to_operand(1), Pointer::to_operand(0),
              recipe.reserve({f32, {lines, std::min(op.limit, size) + 1, 4}}));
  launch.pass(size, Divisor(scores.shape[1]), op.limit, op.max_overlap, op.min_score);
  recipe.launches.push_back(add_epilogue(launch, EpilogueSpec::of(task), 2, 1, i32).groups({lines, 1, 1}, {items, 1}));
  return recipe;
}

}  // namespace nnrt::detail::opencl
