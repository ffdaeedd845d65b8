#pragma once

// The launches of the primitives that work along lines: softmax, normalisation, cumulative sum, reduction, and finding
// the best few. The input is seen as [outer, size, inner], and a line is the `size` elements that share an outer and an
// inner index. The kernels are in lines.cl.

#include <algorithm>
#include <bit>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// How lines are divided among work-groups and work-items. On a CPU, each work-group is one work-item with one line.
struct Lines {
  AxisSplit split;
  int lanes = 1;           ///< the elements in one load
  std::int64_t span = 1;   ///< the work-items that share one line
  std::int64_t count = 1;  ///< lines in one work-group
  bool shuffles = false;   ///< a line's work-items lie within one warp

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
    const std::int64_t group = std::min<std::int64_t>(few && device.tensor_cores ? 1024 : 256,
                                                      std::bit_floor(static_cast<std::uint64_t>(device.max_group)));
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
    Launch launch(device, kernel, {source::lines});
    const std::int64_t lines = split.outer * split.inner;
    launch.define("SPAN", span).define("LINES", count).reads("x", x.dtype, lanes, x.offset % lanes == 0);
    if (split.inner == 1) launch.define("ALONG");
    if (shuffles) launch.define("SHUFFLES");
    if (is_long_sum(x.dtype, split.size / (span * lanes))) launch.define("LONG_SUM");
    launch.pass(Pointer::to_operand(index), lines, split.size, Divisor(split.inner));
    return launch.groups({ceil_div(lines, count), 1, 1}, {count * span, 1});
  }
};

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Softmax& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const Lines lines(device, task.inputs[0], op.axis, op.axis + 1, true);
  Launch launch = lines.launch(device, "softmax", task.inputs[0]).define("SOFTMAX").define("LOGARITHM", op.log ? 1 : 0);
  return {{add_epilogue(launch, EpilogueSpec::of(task), op.axis, lines.lanes, f32)}};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Normalize& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  constexpr int most_held = 8;  // the vectors that a work-item of a warp may keep in registers
  const Lines lines(device, task.inputs[0], op.first, op.last, true, most_held);
  const std::int64_t steps = ceil_div(lines.split.size, lines.span * lines.lanes);
  Launch launch = lines.launch(device, "normalize_lines", task.inputs[0]).pass(op.epsilon);
  launch.define("NORMALIZE")
      .define("CENTER", op.center ? 1 : 0)
      .define("HELD", lines.span > 1 && steps <= (lines.shuffles ? most_held : 4) ? steps : 0);
  return {{add_epilogue(launch, EpilogueSpec::of(task), op.first, lines.lanes, f32)}};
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
  Launch launch = Lines(device, x, op.first, op.last, false).launch(device, "reduce", x);
  launch.define("COMBINE", combiners[op.kind])
      .define("MEAN", op.kind == mean ? 1 : 0)
      .define("SUMS", op.kind <= mean ? 1 : 0);
  launch.pass_number(x.dtype, op.kind == max       ? lowest(x.dtype)
                              : op.kind == min     ? highest(x.dtype)
                              : op.kind == product ? 1
                                                   : 0);
  return {{add_epilogue(launch, EpilogueSpec::of(task), op.first, 1, x.dtype)}};
}

}  // namespace nnrt::detail::opencl
