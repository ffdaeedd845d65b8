#pragma once

// Elementwise tasks, which include strided copies. The kernels of elementwise.cl compute nothing of their own: all
// operands are side operands of the generated epilogue.

#include <algorithm>
#include <optional>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// Drops axes of size 1, and merges adjacent axes that are contiguous in the output and in every side operand, so that
/// indexing needs fewer divisions. At least one axis remains.
inline EpilogueSpec with_fewest_axes(const EpilogueSpec& epilogue) {
  const Shape& shape = epilogue.output.shape;
  Shape merged;
  for (int axis = 0, previous = -1; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto follows_on = [&](const View& view) {
      return view.strides[previous] == view.strides[axis] * shape[axis];
    };
    if (previous >= 0 && follows_on(epilogue.output) && std::ranges::all_of(epilogue.sides, follows_on)) {
      merged[-1] *= shape[axis];
    } else {
      merged.push_back(shape[axis]);
    }
    previous = axis;
  }
  return epilogue.transformed(
      [&](const View& view) { return view.reshaped(with_rank(merged, std::max(merged.rank(), 1))).value_or(view); });
}

/// Detects a transpose: returns the axis along which the first side operand has stride 1, if that is not the last axis
/// and both are long enough for a tiled kernel to pay.
inline std::optional<int> transposed_axis(const EpilogueSpec& epilogue) {
  if (epilogue.sides.empty() || epilogue.sides[0].strides[-1] <= 1 || epilogue.output.columns() < 8)
    return std::nullopt;
  const View& side = epilogue.sides[0];
  for (int axis = 0; axis < side.shape.rank() - 1; ++axis) {
    if (side.strides[axis] == 1 && side.shape[axis] >= 8) return axis;
  }
  return std::nullopt;
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Elementwise&, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const EpilogueSpec epilogue = with_fewest_axes(EpilogueSpec::of(task));
  const int last = epilogue.output.shape.rank() - 1;
  const std::int64_t rows = epilogue.output.rows();
  const std::int64_t columns = epilogue.output.columns();
  const bool cpu = device.family == DeviceFamily::cpu;

  constexpr int step = 4;
  const DType outcome = compute_type(epilogue.expression.empty() ? f32 : epilogue.expression.back().type);
  const auto fits = [&](int side) {
    return side * step <= max_barrier_group(device) && side * (side + 1) * size_of(outcome) <= device.local_bytes;
  };
  const int tile = fits(32) ? 32 : 16;
  if (const auto axis = transposed_axis(epilogue); axis && !cpu && fits(tile)) {
    // Makes that axis the innermost of the rows, so that consecutive rows are adjacent in the side operand.
    const Dims all = Dims::iota(last);
    const Dims order = all.slice(0, *axis) + all.slice(*axis + 1) + Dims{*axis, last};
    Launch launch(device, "transpose", {source::elementwise});
    launch.define("TILE", tile).define("TILE_STEP", step).pass(rows, columns, Divisor(ceil_div(columns, tile)));
    launch.groups({ceil_div(rows, tile) * ceil_div(columns, tile), 1, 1}, {tile, step});
    return {{add_epilogue(launch, epilogue.transformed([&](const View& view) { return view.permuted(order); }), last, 1,
                          f32, true)}};
  }
  const int lanes = cpu && columns % 16 == 0 ? 16 : columns % 4 == 0 || (!cpu && columns == 3) ? 4 : 1;
  Launch launch(device, "elementwise", {source::elementwise});
  launch.pass(rows, Divisor(ceil_div(columns, lanes))).items(rows * ceil_div(columns, lanes));
  return {{add_epilogue(launch, epilogue, last, lanes, f32, true)}};
}

}  // namespace nnrt::detail::opencl
