#pragma once

// The launches of pooling and resampling, whose kernels are in image.cl.

#include "nnrt/backends/opencl/kernels/epilogue.hpp"
#include "nnrt/backends/opencl/kernels/vector_width.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Pool& op, const Task& task) {
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const View& y = task.output;
  const int lanes = lanes_for(device, x.columns(), size_of(x.dtype) < 4 ? 8 : 4);
  Launch launch(device, "pool", {source::image});
  launch.define("POOL", static_cast<int>(op.kind)).reads("x", x.dtype, lanes, is_aligned(x, lanes));
  if (op.window.dilation != op::Extent{1, 1, 1}) launch.define("DILATED");
  if (is_long_sum(x.dtype, op.window.taps())) launch.define("LONG_SUM");
  launch.pass(Pointer::to_operand(0), y.rows(), x.pitch(), Divisor(x.columns() / lanes));
  for (int axis = 0; axis < 3; ++axis) launch.pass(Axis(op.window, axis, x.shape, y.shape));
  launch.pass_number(x.dtype, op.kind == op::Pool::max ? lowest(x.dtype) : 0).items(y.shape.elements() / lanes);
  return {{add_epilogue(launch, EpilogueSpec::of(task), y.shape.rank() - 1, lanes, x.dtype)}};
}

inline Recipe make_recipe(Preparation<OpenCl>& preparation, const op::Resample&, const Task& task) {
  // The layout must match `Table` in image.cl.
  struct Table {
    cl_int length;
    Divisor steps;
    cl_int taps, per_image;
  };
  const OpenClDeviceInfo& device = preparation.device().info();
  const View& x = task.inputs[0];
  const int lanes = lanes_for(device, x.columns());
  const auto table = [&](int axis, const Shape& shape) {
    return Table{int32(x.shape[axis]), shape[1], int32(shape[2]), int32(shape[0] == 1 ? 0 : shape[1] * shape[2])};
  };
  Launch launch(device, "resample", {source::image});
  launch.reads("x", x.dtype, lanes, is_aligned(x, lanes))
      .reads("y_weights", task.inputs[2].dtype)
      .reads("x_weights", task.inputs[4].dtype);
  for (std::size_t i = 0; i < task.inputs.size(); ++i) launch.pass(Pointer::to_operand(i));
  launch.pass(task.output.rows(), Divisor(x.columns() / lanes), table(1, task.inputs[1].shape),
              table(2, task.inputs[3].shape));
  return {
      {add_epilogue(launch, EpilogueSpec::of(task), 3, lanes, x.dtype).items(task.output.shape.elements() / lanes)}};
}

}  // namespace nnrt::detail::opencl
