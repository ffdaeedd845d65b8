#pragma once

// Copies a tensor into a larger one and fills the border. The Pad primitive uses it, and so does `Gemm` for its input.

#include <algorithm>

#include "nnrt/backends/cpu/device/threads.hpp"
#include "nnrt/backends/cpu/kernels/copy.hpp"
#include "nnrt/ops/movement.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Pads a view into dense memory, and converts its elements to the type `result`. It works on one plane of the last two
/// axes at a time: it copies the plane's interior, then extends its rows sideways, and then its columns up and down.
class Padder {
 public:
  /// With `flips`, the interior goes through `copy_flipped`.
  Padder(const op::Pad& op, const View& input, DType result, bool flips = false)
      : op_(op), input_(input), value_(op.value, result), flips_(flips) {
    while (input_.shape.rank() < 2) {
      input_ = {input_.dtype, Shape{1} + input_.shape, Dims{0} + input_.strides};
      op_.before = Dims{0} + op_.before;
      op_.after = Dims{0} + op_.after;
    }
    input_.offset = 0;
    Shape shape = input_.shape;
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] += op_.before[axis] + op_.after[axis];
    output_ = {result, shape};
    shape_ = shape;
    if (are_planes_small()) merge_last_axes();
  }

  const TensorType& output() const { return output_; }

  void operator()(Team& team, const std::byte* from, std::byte* to) const {
    const Shape& shape = shape_;
    const Index plane = shape[-2] * shape[-1];
    team.split(shape.product(0, shape.rank() - 2), 50 + plane * size_of(output_.dtype) / 16,
               [&](Index first, Index last, int) {
                 for (Index i = first; i < last; ++i)
                   pad_plane(from, i, Matrix(to, output_.dtype, shape[-1]).from(i * shape[-2], 0));
               });
  }

 private:
  /// Whether the last two axes could be one, and are so short that starting on each plane would take most of the time.
  bool are_planes_small() const {
    const int rank = shape_.rank();
    return rank > 2 && op_.mode == op::Pad::constant && shape_[-1] == input_.shape[-1] && op_.before[-1] == 0 &&
           input_.strides[-1] == 1 && input_.strides[-2] == input_.shape[-1] &&
           shape_.product(rank - 3, rank) * size_of(output_.dtype) <= 256 * 1024;
  }

  void merge_last_axes() {
    const int kept = shape_.rank() - 1;
    const Index length = shape_[-1];
    const auto merged = [&](const auto& sizes) { return sizes.slice(0, kept).with(-1, sizes[-2] * length); };
    input_ = {input_.dtype, merged(input_.shape), input_.strides.slice(0, kept).with(-1, input_.strides[-1])};
    op_.before = merged(op_.before);
    op_.after = merged(op_.after);
    shape_ = merged(shape_);
  }

  void pad_plane(const std::byte* from, Index index, const Matrix& out) const {
    const Shape& shape = shape_;
    for (int axis = shape.rank() - 3; axis >= 0; index /= shape[axis--]) {
      const Index entry = op_.source(index % shape[axis] - op_.before[axis], input_.shape[axis]);
      if (entry < 0) return copy(value_, out, shape[-2], shape[-1]);
      from += entry * input_.strides[axis] * size_of(input_.dtype);
    }
    const Index rows = input_.shape[-2];
    const Matrix plane(from, input_.dtype, input_.strides[-2], input_.strides[-1]);
    const Matrix interior = out.from(op_.before[-2], op_.before[-1]);
    flips_ ? copy_flipped(plane, interior, rows, input_.shape[-1]) : copy(plane, interior, rows, input_.shape[-1]);
    extend(out.from(op_.before[-2], 0), rows, -1);
    extend(out.transposed(), shape[-1], -2);
  }

  /// Fills the padding to the left and right of the columns of `out` that are already written.
  void extend(const Matrix& out, Index rows, int axis) const {
    const Index before = op_.before[axis];
    const Index size = input_.shape[axis];
    const auto put = [&](const Matrix& source, Index column, Index columns) {
      if (out.stride == 1) return copy(source, out.from(0, column), rows, columns);
      copy(source.transposed(), out.from(0, column).transposed(), columns, rows);
    };
    for (const auto& [first, count] : {std::pair{Index{0}, before}, std::pair{before + size, op_.after[axis]}}) {
      if (op_.mode == op::Pad::constant) {
        put(value_, first, count);
      } else {
        for (Index i = first; i < first + count; ++i) put(out.from(0, before + op_.source(i - before, size)), i, 1);
      }
    }
  }

  op::Pad op_;
  View input_;
  Repeated value_;
  bool flips_;
  TensorType output_;
  Shape shape_;  ///< the output's, on the axes of `input_`
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
