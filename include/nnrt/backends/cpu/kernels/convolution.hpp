#pragma once

// The CPU's workloads for convolutions and transposed convolutions.

#include <vector>

#include "nnrt/backends/cpu/kernels/depthwise.hpp"
#include "nnrt/backends/cpu/kernels/gemm.hpp"
#include "nnrt/backends/cpu/kernels/integer_winograd.hpp"
#include "nnrt/backends/cpu/kernels/one_of.hpp"
#include "nnrt/backends/cpu/kernels/readers.hpp"
#include "nnrt/backends/cpu/kernels/winograd.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The depthwise kernel or Winograd's method where they apply, and otherwise a GEMM.
class Convolution : public OneOf<Gemm, Depthwise, Winograd<4>, Winograd<2>, IntegerWinograd> {
 public:
  Convolution(Preparation<Cpu>& preparation, const op::Conv& op, const Task& task)
      : OneOf(choose(preparation, op, task)) {}

 private:
  static Method choose(Preparation<Cpu>& preparation, const op::Conv& op, const Task& task) {
    if (Depthwise::suits(op, task)) return Depthwise(preparation, op, task);
    if (Winograd<4>::suits(op, task)) return Winograd<4>(preparation, op, task);
    if (Winograd<2>::suits(op, task)) return Winograd<2>(preparation, op, task);
    if (IntegerWinograd::suits(op, task)) return IntegerWinograd(preparation, op, task);
    return Gemm(preparation, op, task);
  }
};

/// A transposed convolution in two passes, as a GEMM and a "col2im". The GEMM multiplies every input pixel by every tap
/// of the filters, into scratch memory. The second pass then takes one line of output pixels at a time, and adds up the
/// products that land on each.
class TransposedConvolution : public WorkloadBase {
 public:
  TransposedConvolution(Preparation<Cpu>& preparation, const op::ConvTranspose& op, const Task& task)
      : WorkloadBase(task),
        sliding_(op.window, task.inputs[0], task.output.shape),
        groups_(op.groups),
        filters_(task.output.columns()),
        type_(product_task(op, task).output.dtype),
        gemm_(preparation, op, product_task(op, task)),
        gemm_scratch_(reserve(gemm_.scratch_bytes())),
        products_(reserve(product_task(op, task).output.type().bytes())),
        sums_(reserve(sliding_.out[2] * filters_ * size_of(type_), preparation.device().threads())) {}

  KernelInfo describe() const { return {gemm_.describe().kernel + ", then a sum of taps"}; }

  void bind(const Bindings<Cpu>& bindings) {
    WorkloadBase::bind(bindings);
    gemm_.bind(
        {bindings.operands.first(2), bindings.scratch + products_.offset, bindings.scratch + gemm_scratch_.offset});
  }

  void enqueue(Cpu::Device& device) const {
    gemm_.enqueue(device);
    const Index width = sliding_.out[2];
    device.team().split(sliding_.lines(), width * (filters_ + 16), [&](Index first, Index last, int thread) {
      for (Index line = first; line < last; ++line) {
        std::fill_n(scratch(sums_, thread), sums_.part_bytes, std::byte{});
        if (type_ == f32) sum_line<VectorReader<float>>(line, thread);
        if (type_ == i32) sum_line<VectorReader<std::int32_t>>(line, thread);
        if (type_ == i64) sum_line<WideReader>(line, thread);
        epilogue()({line * width, 0, width, filters_}, {scratch(sums_, thread), type_, filters_});
      }
    });
  }

 private:
  /// The task of the GEMM, whose output is [input pixels, taps x filters] and has no epilogue.
  static Task product_task(const op::ConvTranspose& op, const Task& task) {
    const TensorType type{compute_type(op.result_type(task.inputs[0].dtype)),
                          {task.inputs[0].rows(), op.window.taps() * task.output.columns()}};
    return {task.inputs, {}, {}, View::dense(type), task.constant};
  }

  /// The input position from which `tap` reaches the output position `at`; -1 if there is none.
  Index source(int axis, Index at, Index tap) const {
    const op::Window& window = sliding_.window;
    const Index place = at + window.before[axis] - tap * window.dilation[axis];
    const Index position = place / window.stride[axis];
    return place >= 0 && place % window.stride[axis] == 0 && position < sliding_.in[axis] ? position : -1;
  }

  template <class Reader>
  void sum_line(Index line, int thread) const {
    using Number = typename Reader::Number;
    const op::Window& window = sliding_.window;
    const op::Extent& in = sliding_.in;
    const op::Extent& out = sliding_.out;
    const Index taps = window.taps();
    const Index depth = filters_ / groups_;
    for (Index tap = 0; tap < taps; ++tap) {
      const Index z = source(0, line / out[1] % out[0], tap / window.size[2] / window.size[1]);
      const Index y = source(1, line % out[1], tap / window.size[2] % window.size[1]);
      if (z < 0 || y < 0) continue;
      const Index first_pixel = ((line / out[1] / out[0] * in[0] + z) * in[1] + y) * in[2];
      const Index shift = tap % window.size[2] * window.dilation[2] - window.before[2];
      for (Index x = 0; x < in[2]; ++x) {
        const Index at = x * window.stride[2] + shift;
        for (Index group = 0; at >= 0 && at < out[2] && group < groups_; ++group) {
          add<Reader>(scratch<Number>(products_) + (((first_pixel + x) * groups_ + group) * taps + tap) * depth,
                      scratch<Number>(sums_, thread) + at * filters_ + group * depth, depth);
        }
      }
    }
  }

  template <class Reader, class Number>
  static NNRT_INLINE void add(const Number* from, Number* to, Index size) {
    for (Index i = 0; i < size; i += Reader::width) {
      if constexpr (Reader::width == 1) {
        to[i] = plus(to[i], from[i]);
      } else {
        const Index count = lanes_for(size - i);
        store(to + i, plus(load(to + i, count), load(from + i, count)), count);
      }
    }
  }

  Sliding sliding_;
  Index groups_;
  Index filters_;
  DType type_;
  Gemm gemm_;
  ScratchRegion gemm_scratch_;
  ScratchRegion products_;
  ScratchRegion sums_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
