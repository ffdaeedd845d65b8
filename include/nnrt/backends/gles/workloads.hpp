#pragma once

// The class that runs each primitive on an OpenGL ES device.

#include <concepts>

#include "nnrt/backends/gles/kernel.hpp"
#include "nnrt/backends/gles/primitives.hpp"

namespace nnrt::detail {

/// The workload of every primitive: one shader, which `make_shader` in primitives.hpp describes.
template <class T>
class Implementation<Gles, T> : public gles::Kernel {
 public:
  static Message refuses(const Gles::Device& device, const T& op, const Task& task) {
    if (!task.inputs.empty() && !is_float(task.inputs[0].dtype)) {
      return Message::of("it has no ", T::name, " of ", task.inputs[0].dtype);
    }
    if constexpr (std::same_as<T, op::Reduce>) {
      if (op.kind >= op::Reduce::arg_max) return Message::of("it has no reduction that gives i64 indices");
    }
    if (const Message reason = gles::refuse_expression(task.epilogue)) return reason;
    return gles::refuse_size(device.info(), gles::make_shader(op, task));
  }

  Implementation(Preparation<Gles>& preparation, const T& op, const Task& task)
      : Kernel(preparation, gles::make_shader(op, task)) {}
};

}  // namespace nnrt::detail
