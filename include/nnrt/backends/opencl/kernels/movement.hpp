#pragma once

// The launches of pad, gather and scatter, whose kernels are in movement.cl.

#include <algorithm>
#include <array>
#include <bit>

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Pad& op, const Task& task) {
  // The layout must match `PadAxis` in movement.cl.
  struct PadAxis {
    Divisor length;
    cl_int size = 0, stride = 0, before = 0;
  };
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const Shape& shape = task.output.shape;
  std::array<PadAxis, max_rank> axes;
  for (int axis = 0; axis < shape.rank(); ++axis)
    axes[axis] = {shape[axis], int32(x.shape[axis]), int32(x.strides[axis]), int32(op.before[axis])};
  // A vector must lie wholly inside the input or wholly in a constant border. So its width must divide the last axis
  // and both its borders, and a power of two does that if it divides their bitwise or.
  const bool whole = !shape.empty() && x.strides[-1] == 1 && (op.mode == op::Pad::constant || shape[-1] == x.shape[-1]);
  const int lanes = whole ? lanes_for(device, x.shape[-1] | op.before[-1] | op.after[-1]) : 1;
  Launch launch(device, "pad", {source::movement});
  launch.define("PAD", static_cast<int>(op.mode))
      .define("RANK", shape.rank())
      .reads("x", x.dtype, lanes, is_aligned(x, lanes));
  launch.pass(Pointer::to_operand(0), shape.elements(), axes)
      .pass_number(x.dtype, x.dtype == boolean ? op.value.as<bool>() : op.value);
  return {{add_epilogue(launch, EpilogueSpec::of(task), 0, lanes, x.dtype).items(shape.elements() / lanes)}};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Gather& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const Shape& indices = task.inputs[1].shape;
  const auto [outer, size, inner] = AxisSplit(x.shape, op.axis, op.axis + 1);
  const std::int64_t picks = indices.slice(op.batch).elements();
  const int lanes = lanes_for(device, inner);
  Launch launch(device, "gather", {source::movement});
  launch.reads("x", x.dtype, lanes, x.offset % lanes == 0).reads("indices", task.inputs[1].dtype);
  launch.pass(Pointer::to_operand(0), Pointer::to_operand(1), outer * picks, size, Divisor(inner / lanes),
              Divisor(picks), Divisor(x.shape.product(op.batch, op.axis)));
  return {{add_epilogue(launch, EpilogueSpec::of(task), op.axis + indices.rank() - op.batch, lanes, x.dtype)
               .items(outer * picks * inner / lanes)}};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Scatter& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& y = task.output;
  // The rows of each column are divided among a power of two of work-items, their owners. Every owner reads all the
  // indices, so there are only as many as keep the device busy.
  const std::int64_t busy = device.compute_units * (device.family == DeviceFamily::cpu ? 1 : 256);
  const auto owners = static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::clamp<std::int64_t>(busy / y.columns(), 1, y.rows()))));
  Launch launch(device, "scatter", {source::movement});
  launch.define("SCATTER", static_cast<int>(op.kind))
      .define("TO_Y(value)", to_stored(y.dtype, 1, y.dtype == boolean ? "(value) != 0" : "value"));
  launch.reads("x", task.inputs[0].dtype)
      .reads("indices", task.inputs[1].dtype)
      .reads("updates", task.inputs[2].dtype)
      .reads("y", y.dtype);
  launch.pass(Pointer::to_operand(0), Pointer::to_operand(1), Pointer::to_operand(2), Pointer{}, y.rows(),
              task.inputs[1].shape[0], owners, Divisor(y.columns()));
  return {{launch.items(owners * y.columns())}};
}

}  // namespace nnrt::detail::opencl
