#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "nnrt/eval/movement.hpp"
#include "nnrt/io/tosa/program.hpp"

// Data movement. Constants are rearranged at once, so that weights reach their operators directly.

namespace nnrt::detail::tosa {

inline Wire reshape(Wire x, const Shape& shape) {
  if (x->code == Code::reshape) x = x->inputs[0];
  if (x.shape() == shape) return x;
  if (x.is_constant()) return x.program->constant(x->data.reshaped(shape));
  return emit(Code::reshape, {x.dtype(), shape}, {x, x.program->sizes(shape)});
}

inline Wire picked(Wire constant, const View& view) {
  return constant.program->constant(eval::pick(constant->data, view));
}

inline Wire transpose(Wire x, const Dims& order) {
  const View view = View::dense(x->type).permuted(order);
  if (view.layout() == Layout::dense) return reshape(x, view.shape);
  return x.is_constant() ? picked(x, view) : emit(Code::transpose, view.type(), {x}, {order});
}

inline Wire slice(Wire x, const Dims& starts, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (!x.is_constant()) {
    return emit(Code::slice, {x.dtype(), shape}, {x, x.program->sizes(starts), x.program->sizes(shape)});
  }
  View view = View::dense(x->type);
  for (int axis = 0; axis < shape.rank(); ++axis) view = view.narrowed(axis, starts[axis], shape[axis]);
  return picked(x, view);
}
inline Wire slice(Wire x, int axis, std::int64_t start, std::int64_t size) {
  return slice(x, Dims::filled(x.shape().rank(), 0).with(axis, start), x.shape().with(axis, size));
}

inline Wire broadcast(Wire x, const Shape& shape) {
  x = reshape(x, with_rank(x.shape(), shape.rank()));
  if (x.shape() == shape) return x;
  Dims multiples = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) multiples[axis] = x.shape()[axis] == 1 ? shape[axis] : 1;
  return emit(Code::tile, {x.dtype(), shape}, {x, x.program->sizes(multiples)});
}

inline Wire concat(std::vector<Wire> parts, int axis) {
  constexpr std::ptrdiff_t most = 64;  // operands at TOSA's level 8K
  std::erase_if(parts, [](Wire part) { return part.shape().elements() == 0; });
  while (parts.size() > 1) {
    const std::vector<Wire> last(parts.end() - std::min(most, std::ssize(parts)), parts.end());
    Shape shape = last[0].shape().with(axis, 0);
    for (const Wire part : last) shape[axis] += part.shape()[axis];
    parts.resize(parts.size() - last.size());
    parts.push_back(emit(Code::concat, {last[0].dtype(), shape}, last, {axis}));
  }
  return parts[0];
}

inline Wire pad(Wire x, const Dims& before, const Dims& after, Scalar value) {
  Shape shape = x.shape();
  std::vector<std::int64_t> amounts;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] += before[axis] + after[axis];
    amounts.insert(amounts.end(), {before[axis], after[axis]});
  }
  if (shape == x.shape()) return x;
  return emit(Code::pad, {x.dtype(), shape}, {x, x.program->sizes(amounts), x.program->fill(x.dtype(), {1}, value)});
}

/// `op::Gather` for i32 indices that are in range.
inline Wire take(Wire x, Wire indices, int axis, int batch = 0) {
  if (x.dtype() == boolean) {
    const Wire bytes = take(emit(Code::cast, {i8, x.shape()}, {x}), indices, axis, batch);
    return emit(Code::cast, {boolean, bytes.shape()}, {bytes});
  }
  const Shape shape = x.shape();
  const std::int64_t batches = shape.product(0, batch);
  const std::int64_t outer = shape.product(batch, axis);
  const std::int64_t inner = shape.product(axis + 1, shape.rank());
  const Shape picks = indices.shape().slice(batch);
  const Wire rows = transpose(reshape(x, {batches, outer, shape[axis], inner}), {0, 2, 1, 3});
  const Wire taken =
      emit(Code::gather, {x.dtype(), {batches, picks.elements(), outer * inner}},
           {reshape(rows, {batches, shape[axis], outer * inner}), reshape(indices, {batches, picks.elements()})});
  return reshape(transpose(reshape(taken, {batches, picks.elements(), outer, inner}), {0, 2, 1, 3}),
                 shape.slice(0, axis) + picks + shape.slice(axis + 1));
}

/// The entries `source(i)` of one axis, for each i below `count`.
template <class Source>
Wire take_each(Wire x, int axis, std::int64_t count, Source source) {
  std::vector<std::int32_t> indices;
  for (std::int64_t i = 0; i < count; ++i) indices.push_back(static_cast<std::int32_t>(source(i)));
  return take(x, x.program->constant(Tensor({count}, indices)), axis);
}

inline Wire lower(const op::Pad& op, Wire x) {
  if (op.mode == op::Pad::constant) return pad(x, op.before, op.after, op.value);
  for (int axis = 0; axis < op.before.rank(); ++axis) {
    const std::int64_t size = x.shape()[axis];
    const std::int64_t added = op.before[axis] + op.after[axis];
    if (added == 0) continue;
    x = take_each(x, axis, size + added, [&](std::int64_t i) { return op.source(i - op.before[axis], size); });
  }
  return x;
}

/// A slice, then for each axis a reversal or a stride, then a transpose and a broadcast.
inline Wire lower(const op::Copy& op, Wire x) {
  const int rank = x.shape().rank();
  Dims order;
  Dims starts = op.starts;
  Dims steps = Dims::filled(rank, 0);
  Shape spans = Shape::filled(rank, 1);
  Shape unrepeated = Shape::filled(op.shape.rank(), 1);
  for (int axis = 0; axis < op.shape.rank(); ++axis) {
    if (op.steps[axis] == 0 || op.shape[axis] == 1) continue;
    const std::int64_t from = op.axes[axis];
    if (steps[from] != 0) {  // sliding windows
      const View view = op.of(View::dense(x->type));
      const auto source = [&](std::int64_t i) { return view.offset_of(i); };
      return reshape(take_each(reshape(x, {x.shape().elements()}), 0, op.shape.elements(), source), op.shape);
    }
    order.push_back(from);
    steps[from] = op.steps[axis];
    spans[from] = (op.shape[axis] - 1) * std::abs(steps[from]) + 1;
    if (steps[from] < 0) starts[from] -= spans[from] - 1;
    unrepeated[axis] = op.shape[axis];
  }
  x = slice(x, starts, spans);
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t stride = std::abs(steps[axis]);
    if (stride == 0) order.push_back(axis);
    if (steps[axis] < 0) x = emit(Code::reverse, x->type, {x}, {axis});
    if (stride > 1) x = take_each(x, axis, ceil_div(spans[axis], stride), [&](std::int64_t i) { return i * stride; });
  }
  const bool plain = op.shape.rank() == rank && op.is_transpose(x.shape());
  return plain ? transpose(x, op.axes) : broadcast(reshape(transpose(x, order), unrepeated), op.shape);
}

}  // namespace nnrt::detail::tosa
