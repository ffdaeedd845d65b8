#pragma once

// The class that runs each primitive on an OpenCL device.

#include <algorithm>
#include <limits>

#include "nnrt/backends/opencl/attention.hpp"
#include "nnrt/backends/opencl/convolution.hpp"
#include "nnrt/backends/opencl/custom.hpp"
#include "nnrt/backends/opencl/elementwise.hpp"
#include "nnrt/backends/opencl/image.hpp"
#include "nnrt/backends/opencl/lines.hpp"
#include "nnrt/backends/opencl/movement.hpp"
#include "nnrt/backends/opencl/pool_constants.hpp"
#include "nnrt/backends/opencl/separable.hpp"

namespace nnrt::detail {

namespace opencl {

/// Kernels index with 32 bits, and leave room for a tile that overhangs.
inline Message refuse_size(const OpenClDeviceInfo& device, const View& view) {
  constexpr std::int64_t most = std::numeric_limits<cl_int>::max() / 2;
  std::int64_t reach = 1;
  for (int axis = 0; axis < view.shape.rank(); ++axis) reach += (view.shape[axis] - 1) * std::abs(view.strides[axis]);
  if (std::max(reach, view.shape.elements()) <= most && reach * size_of(view.dtype) <= device.max_allocation) return {};
  return Message::of("the tensor ", view.type(), " is too large for ", device.name);
}

[[gnu::noinline]] inline Message refuse_sizes(const OpenClDeviceInfo& device, const Task& task) {
  for (const auto* views : {&task.inputs, &task.sides}) {
    for (const View& view : *views) {
      if (const Message reason = refuse_size(device, view)) return reason;
    }
  }
  return refuse_size(device, task.output);
}

}  // namespace opencl

/// Every primitive is a recipe of launches: see `make_recipe` in the headers above.
template <class T>
class Implementation<OpenCl, T> : public opencl::Kernels {
 public:
  static Message refuses(const OpenCl::Device& device, const T& op, const Task& task) {
    if (const Message reason = opencl::refuse_sizes(device.info(), task)) return reason;
    if constexpr (requires { opencl::refuse(device, op, task); }) return opencl::refuse(device, op, task);
    return {};
  }

  Implementation(Preparation<OpenCl>& preparation, const T& op, const Task& task)
      : Kernels(preparation.device(),
                opencl::pool_constants(preparation, task, opencl::make_recipe(preparation, op, task))) {}
};

}  // namespace nnrt::detail
