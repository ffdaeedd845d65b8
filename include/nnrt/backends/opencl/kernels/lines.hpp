#pragma once

// The launches of the primitives that work along lines: softmax, normalisation, cumulative sum, reduction, and finding
// the best few. The input is seen as [outer, size, inner], and a line is the `size` elements that share an outer and an
// inner index. The kernels are in lines.cl.

#include <algorithm>
#include <bit>
#include <functional>
#include <string_view>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/backends/opencl/tuning/tuner.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// How lines are divided among work-groups and work-items. On a CPU, each work-group is one work-item with one line.
struct Lines {
  AxisSplit split;
  int lanes = 1;                             ///< the elements in one load
  std::int64_t span = 1;                     ///< the work-items that share one line
  std::int64_t count = 1;                    ///< lines in one work-group
  bool shuffles = false;                     ///< a line's work-items lie within one warp
  std::string_view sub_group_language = {};  ///< set if a line is reduced by sub-groups: the OpenCL C that has those

  /// The lines run along the axes from `first` up to, not including, `last`. `vectors` says that the kernel works on
  /// floats, and can take several at a time.
  Lines(const OpenClDeviceInfo& device, const View& x, int first, int last, bool vectors, int warp_loads = 4)
      : split(x.shape, first, last) {
    const auto power_above = [](std::int64_t n) {
      return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(n)));
    };
    if (vectors && split.inner == 1 && split.size % 4 == 0) lanes = 4;
    if (device.family == DeviceFamily::cpu) return;
    // On NVIDIA, a warp or a part of one takes a line that it can cover in `warp_loads` loads of 16 bytes.
    const int wide = widest(x.dtype);
    shuffles = device.tensor_cores && lanes > 1 && split.size % wide == 0 && split.size <= warp_loads * 32 * wide;
    if (shuffles) {
      lanes = wide;
      span = std::min<std::int64_t>(power_above(ceil_div(split.size / lanes, 3)), 32);
      count = 128 / span;
      return;
    }
    // Aims at four loads for each work-item, or two if the tensor is too small to fill the device. Where lines are
    // strided, a work-group keeps room for `across` adjacent ones, so that loads coalesce. The span is rounded up to a
    // power of four, as far as the work-group allows, so that fewer programs are needed.
    const std::int64_t lines = split.outer * split.inner;
    const bool scarce = lines * split.size / lanes < device.compute_units * 4096;
    // A few very long lines, as in a group norm, get the widest loads, and on NVIDIA the largest work-groups.
    const bool few = lanes > 1 && lines < device.compute_units && split.size >= 1 << 14;
    if (few && split.size % wide == 0) lanes = std::max(lanes, wide);
    const std::int64_t group = std::min<std::int64_t>(
        few && device.tensor_cores ? 1024 : 256, std::bit_floor(static_cast<std::uint64_t>(max_barrier_group(device))));
    const std::int64_t wanted = power_above(ceil_div(split.size / lanes, scarce ? 2 : 4));
    const std::int64_t across =
        split.inner == 1 ? 1 : std::min<std::int64_t>(power_above(split.inner), scarce ? 8 : 32);
    span = std::clamp<std::int64_t>(std::countr_zero(static_cast<std::uint64_t>(wanted)) % 2 == 0 ? wanted : 2 * wanted,
                                    1, std::max<std::int64_t>(group / across, 1));
    count = group / span;
  }

  /// A launch of `kernel` on `x`, which is operand `index`, with the arguments of LINE_PARAMS in lines.cl already
  /// passed.
  Launch launch(const OpenClDeviceInfo& device, const char* kernel, const View& x, std::size_t index = 0) const {
    const bool sub_groups = !sub_group_language.empty();
    Launch launch(device, kernel, {sub_groups ? source::sub_groups : "", source::lines});
    if (sub_groups) launch.language(sub_group_language).define("SUB_GROUPS");
    const std::int64_t lines = split.outer * split.inner;
    launch.define("SPAN", span).define("LINES", count).reads("x", x.dtype, lanes, x.offset % lanes == 0);
    if (split.inner == 1) launch.define("ALONG");
    if (shuffles) launch.define("SHUFFLES");
    if (is_long_sum(x.dtype, split.size / (span * lanes))) launch.define("LONG_SUM");
    launch.pass(Pointer::to_operand(index), lines, split.size, Divisor(split.inner));
    return launch.groups({ceil_div(lines, count), 1, 1}, {count * span, 1});
  }
};

/// The recipe of a kernel that adds up floats along `lines`, which `make` gives for one division of the work. Where
/// lines are contiguous, a device with sub-groups has a second variant, with a work-group for each line. That has fewer
/// barriers, and is the default where the work-group is large enough to fill a sub-group on any GPU.
inline Recipe reduce_lines(Preparation<OpenCl>& preparation, const Task& task, std::string_view kind,
                           const Lines& lines, const std::function<Recipe(const Lines&)>& make) {
  constexpr std::int64_t min_span = 16;
  constexpr std::int64_t default_span = 64;
  const Features& features = preparation.device().shared().features;
  if (!features.sub_groups || lines.split.inner != 1 || lines.span < min_span) return make(lines);
  Lines one_each = lines;
  one_each.count = 1;
  one_each.sub_group_language = features.language;
  return choose(preparation, task, text(kind, " ", task.inputs[0].dtype, " ", lines.split.outer, "x", lines.split.size),
                {{"lines", 1, [&] { return make(lines); }, true},
                 {"lines-subgroups", lines.span >= default_span ? 0.0 : 2.0, [&] { return make(one_each); }}});
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Softmax& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const auto make = [&](const Lines& lines) -> Recipe {
    Launch launch = lines.launch(device, "softmax", x).define("SOFTMAX").define("LOGARITHM", op.log ? 1 : 0);
    return {{add_epilogue(launch, EpilogueSpec::of(task), op.axis, lines.lanes, f32)}};
  };
  return reduce_lines(preparation, task, "softmax", Lines(device, x, op.axis, op.axis + 1, true), make);
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Normalize& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  constexpr int most_held = 8;  // the vectors that a work-item of a warp may keep in registers
  const auto make = [&](const Lines& lines) -> Recipe {
    const std::int64_t steps = ceil_div(lines.split.size, lines.span * lines.lanes);
    Launch launch = lines.launch(device, "normalize_lines", x).pass(op.epsilon);
    launch.define("NORMALIZE")
        .define("CENTER", op.center ? 1 : 0)
        .define("HELD", lines.span > 1 && steps <= (lines.shuffles ? most_held : 4) ? steps : 0);
    return {{add_epilogue(launch, EpilogueSpec::of(task), op.first, lines.lanes, f32)}};
  };
  return reduce_lines(preparation, task, "normalize", Lines(device, x, op.first, op.last, true, most_held), make);
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::CumSum& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  Launch launch = Lines(device, x, op.axis, op.axis + 1, false).launch(device, "cumsum", x).define("CUMSUM");
  return {{add_epilogue(launch, EpilogueSpec::of(task), op.axis, 1, x.dtype)}};
}

/// Finds the indices of the `count` best entries of each line. `outranks` is OpenCL C for whether `a` is better than
/// `b`.
inline Recipe select_best(const OpenClDeviceInfo& device, const Task& task, int first, int last, std::int64_t count,
                          std::string_view outranks) {
  const View& x = task.inputs[0];
  Launch launch =
      Lines(device, x, first, last, false).launch(device, "top_k", x).define("OUTRANKS(a, b)", outranks).pass(count);
  return {{add_epilogue(launch, EpilogueSpec::of(task), first, 1, i64)}};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Reduce& op, const Task& task) {
  using enum op::Reduce::Kind;
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  if (op.kind >= arg_max)
    return select_best(device, task, op.first, op.last, 1, op.kind == arg_max ? "BEATS_MAX(a, b)" : "BEATS_MIN(a, b)");
  constexpr const char* combiners[] = {"ADD", "ADD", "MULTIPLY", "LARGEST", "SMALLEST"};
  const auto make = [&](const Lines& lines) -> Recipe {
    Launch launch = lines.launch(device, "reduce", x);
    launch.define("COMBINE", combiners[op.kind])
        .define("MEAN", op.kind == mean ? 1 : 0)
        .define("SUMS", op.kind <= mean ? 1 : 0);
    launch.pass_number(x.dtype, op.kind == max       ? lowest(x.dtype)
                                : op.kind == min     ? highest(x.dtype)
                                : op.kind == product ? 1
                                                     : 0);
    return {{add_epilogue(launch, EpilogueSpec::of(task), op.first, 1, x.dtype)}};
  };
  const Lines lines(device, x, op.first, op.last, false);
  return op.kind <= mean && is_float(x.dtype) ? reduce_lines(preparation, task, "sum", lines, make) : make(lines);
}

}  // namespace nnrt::detail::opencl
