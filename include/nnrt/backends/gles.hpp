#pragma once

// The OpenGL ES backend, `nnrt::Gles`. Link with -lEGL -lGLESv2.

#include <concepts>

#include "nnrt/backends/gles/kernel.hpp"
#include "nnrt/backends/gles/primitives.hpp"
#include "nnrt/runtime/runtime.hpp"

namespace nnrt {

namespace detail::gles {

template <class T>
concept HasShader = requires(const T& op, const Task& task) { make_shader(op, task); };

}  // namespace detail::gles

/// Every primitive is one shader: see `make_shader`.
template <detail::gles::HasShader T>
class Workload<Gles, T> : public detail::gles::Kernel {
 public:
  static Message refuses(const Gles::Device& device, const T& op, const Task& task) {
    if (!task.inputs.empty() && !is_float(task.inputs[0].dtype)) {
      return Message::of("it has no ", T::name, " of ", task.inputs[0].dtype);
    }
    if constexpr (std::same_as<T, op::Reduce>) {
      if (op.kind >= op::Reduce::arg_max) return Message::of("it has no reduction that gives i64 indices");
    }
    if (const Message reason = detail::gles::refuse_terms(task.epilogue)) return reason;
    return detail::gles::refuse_size(device.info(), detail::gles::make_shader(op, task));
  }

  Workload(Preparation<Gles>& preparation, const T& op, const Task& task)
      : Kernel(preparation, detail::gles::make_shader(op, task)) {}
};

static_assert(Backend<Gles>);

}  // namespace nnrt
