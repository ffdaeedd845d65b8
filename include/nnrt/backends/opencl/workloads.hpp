#pragma once

// Makes a workload of each primitive on an OpenCL device. The headers included here each add overloads of
// `make_recipe`, which describe the launches of a task (launch.hpp); `Kernels` then runs them (kernels.hpp).

#include <algorithm>
#include <limits>

#include "nnrt/backends/opencl/kernels/attention.hpp"
#include "nnrt/backends/opencl/kernels/cached_attention.hpp"
#include "nnrt/backends/opencl/kernels/convolution.hpp"
#include "nnrt/backends/opencl/kernels/custom.hpp"
#include "nnrt/backends/opencl/kernels/elementwise.hpp"
#include "nnrt/backends/opencl/kernels/group_norm.hpp"
#include "nnrt/backends/opencl/kernels/image.hpp"
#include "nnrt/backends/opencl/kernels/lines.hpp"
#include "nnrt/backends/opencl/kernels/movement.hpp"
#include "nnrt/backends/opencl/kernels/packed_product.hpp"
#include "nnrt/backends/opencl/kernels/pool_constants.hpp"
#include "nnrt/backends/opencl/kernels/ranking.hpp"
#include "nnrt/backends/opencl/kernels/recurrent.hpp"
#include "nnrt/backends/opencl/kernels/separable.hpp"

namespace nnrt::detail {

namespace opencl {

/// Why a tensor is too large for the device; empty if it is not. Kernels index with 32-bit ints, and half of that range
/// is left for tiles that reach past the tensor's end.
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

/// The workload of every primitive. One with further reasons to refuse a task adds an overload of `refuse`.
template <class T>
class Implementation<OpenCl, T> : public opencl::Kernels {
 public:
  static Message refuses(const OpenCl::Device& device, const T& op, const Task& task) {
    if (const Message reason = opencl::refuse_sizes(device.info(), task)) return reason;
    if constexpr (requires { opencl::refuse(device, op, task); }) return opencl::refuse(device, op, task);
    return {};
  }

  Implementation(Preparation<OpenCl>& preparation, const T& op, const Task& task)
      : Kernels(preparation.device(), opencl::pool_constants(preparation, task, recipe_for(preparation, op, task))) {}

 private:
  static opencl::Recipe recipe_for(Preparation<OpenCl>& preparation, const T& op, const Task& task) {
    return opencl::fit_recipe(preparation, [&](auto& attempt) { return opencl::make_recipe(attempt, op, task); });
  }
};

}  // namespace nnrt::detail
