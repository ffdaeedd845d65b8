#pragma once

// Runs a `Shader`: compiles it, binds its buffers and enqueues it.

#include <algorithm>
#include <memory>
#include <vector>

#include "nnrt/backends/gles/device.hpp"
#include "nnrt/backends/gles/shader.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::gles {

/// The offsets from a view's first element to its lowest, and to just past its highest.
struct Reach {
  std::int64_t low = 0;
  std::int64_t high = 1;

  constexpr explicit Reach(const View& view) {
    for (int axis = 0; axis < view.shape.rank(); ++axis) {
      (view.strides[axis] < 0 ? low : high) += (view.shape[axis] - 1) * view.strides[axis];
    }
  }
};

/// Why a shader exceeds the limits of a device; empty if it does not.
inline Message refuse_size(const GlesDeviceInfo& device, const Shader& shader) {
  if (std::ssize(shader.views) > device.max_buffers) {
    return Message::of("it needs ", shader.views.size(), " buffers, and ", device.name, " allows ", device.max_buffers);
  }
  for (const View& view : shader.views) {
    const Reach reach(view);
    if (std::max((reach.high - reach.low) * size_of(view.dtype), view.shape.elements()) > device.max_buffer) {
      return Message::of("the tensor ", view.type(), " is too large for ", device.name);
    }
  }
  // An allowance for the loops that `Shader::iterations` does not count, such as the epilogue's.
  constexpr std::int64_t epilogue_iterations = 1024;
  if (shader.iterations > device.max_iterations - epilogue_iterations) {
    return Message::of("its loops are too long for ", device.name);
  }
  return {};
}

/// Filters [O, ...] as [..., O], so that neighbouring items read neighbouring weights.
inline Tensor transpose_filters(const Tensor& filters) {
  const std::int64_t count = filters.shape()[0];
  const std::int64_t size = filters.elements() / count;
  Tensor result = Tensor::uninitialized({filters.dtype(), {size, count}});
  const auto transpose = [&]<class T>(T) {
    const T* from = filters.values<T>().data();
    T* to = result.values<T>().data();
    for (std::int64_t k = 0; k < size; ++k) {
      for (std::int64_t o = 0; o < count; ++o) *to++ = from[o * size + k];
    }
  };
  filters.dtype() == f16 ? transpose(Half{}) : transpose(float{});
  return result;
}

/// A compiled shader and its bindings. Every workload of this backend derives from it.
class Kernel {
 public:
  Kernel(Preparation<Gles>& preparation, const Shader& shader)
      : views_(shader.views), alignment_(preparation.device().info().offset_alignment) {
    Context& context = preparation.device().shared();
    const std::int64_t groups = ceil_div(shader.items, group_size);
    const std::int64_t rows = ceil_div(groups, context.info().max_groups);
    unbound_.groups = {static_cast<GLuint>(ceil_div(groups, rows)), static_cast<GLuint>(rows)};
    unbound_.program = context.program(shader.source());
    unbound_.origins_location = context.enter([&] { return glGetUniformLocation(unbound_.program, "origins"); });
    if (shader.transposes_weights) weights_ = preparation.packed(1, "transposed", transpose_filters);
    info_.kernel = text(shader.name, "<", groups * group_size, "/", group_size, ">");
  }

  KernelInfo describe() const { return info_; }

  /// Binds the range of each buffer that its view covers. A range must start at the device's alignment, so the shader
  /// is also told the view's origin within it. This makes a new `Dispatch`, since the context may not yet have
  /// submitted the previous one.
  void bind(const Bindings<Gles>& bindings) {
    Dispatch dispatch = unbound_;
    for (std::size_t i = 0; i < views_.size(); ++i) {
      // An empty operand is never read, but its binding must be valid, so it is given the output's range.
      const bool output = i + 1 == views_.size() || views_[i].shape.elements() == 0;
      const View& view = output ? views_.back() : views_[i];
      const Address<Gles> at = output                         ? bindings.output
                               : i == 1 && weights_.name != 0 ? Address<Gles>{weights_}
                                                              : bindings.operands[i];
      const Reach reach(view);
      const std::int64_t size = size_of(view.dtype);
      const std::int64_t start = (at.offset + reach.low * size) / alignment_ * alignment_;
      dispatch.ranges.push_back({at.buffer.name, start, round_up(at.offset + reach.high * size, 4) - start});
      dispatch.origins.push_back(static_cast<GLint>((at.offset - start) / size));
    }
    bound_ = std::make_shared<const Dispatch>(std::move(dispatch));
  }

  void enqueue(const Gles::Device& device) const { device.shared().enqueue(bound_); }

 private:
  std::vector<View> views_;
  std::int64_t alignment_;
  Gles::Buffer weights_;
  KernelInfo info_;
  Dispatch unbound_;
  std::shared_ptr<const Dispatch> bound_;
};

}  // namespace nnrt::detail::gles
