#pragma once

#include "nnrt/graph/layers/blocks.hpp"
#include "nnrt/graph/layers/elementwise.hpp"

// Layers that take or give indices. A negative index counts from the end. One that is still out of range is clamped by
// a gather and skipped by a scatter.

namespace nnrt {

/// For `cumulative_sum`.
struct CumSumOptions {
  bool exclusive = false;  ///< a sum leaves its own entry out
  bool reverse = false;    ///< sums run from the end
};

/// Running sums along one axis.
constexpr Value cumulative_sum(Value x, int axis, const CumSumOptions& options = {}) {
  const int at = detail::resolve_axis(x, axis);
  if (options.reverse) return reverse(cumulative_sum(reverse(x, at), at, {options.exclusive}), at);
  const Dims none = Dims::filled(x.rank(), 0);
  if (options.exclusive) x = slice(pad(x, none.with(at, 1), none), at, 0, x.dim(at));
  return x.graph->add(op::CumSum{{}, at}, {x});
}

/// The constant 0, 1, ... `count` - 1, followed by `trailing` axes of size one.
constexpr Value iota(Graph& graph, std::int64_t count, DType dtype = i32, int trailing = 0) {
  const Value ones = graph.fill(compute_type(dtype) == i64 ? i64 : i32, Shape{count} + Shape::filled(trailing, 1), 1);
  return cast(cumulative_sum(ones, 0) - 1, dtype);
}

/// Replaces `axis` by the entries that `indices` name. The first `batch` axes of both go together.
constexpr Value gather(Value x, Value indices, int axis = 0, int batch = 0) {
  const int at = detail::resolve_axis(x, axis);
  const Shape shape = x.shape();
  if (indices.shape().elements() == 1 && indices.scalar() && batch == 0 && shape[at] > 0) {
    const std::int64_t index = indices.scalar()->integer;
    const std::int64_t entry = std::clamp<std::int64_t>(index < 0 ? index + shape[at] : index, 0, shape[at] - 1);
    return reshape(slice(x, at, entry, 1), shape.slice(0, at) + indices.shape() + shape.slice(at + 1));
  }
  return x.graph->add(op::Gather{{}, at, batch}, {x, indices});
}

/// One element for each index: out[i, j] = x[i, indices[i, j]] for axis 1.
constexpr Value gather_elements(Value x, Value indices, int axis) {
  const int at = detail::resolve_axis(x, axis);
  const Shape wanted = detail::require_rank(indices, x.rank()).shape();
  for (int other = 0; other < x.rank(); ++other) x = other == at ? x : slice(x, other, 0, wanted[other]);
  return move_axis(gather(move_axis(x, at, -1), move_axis(indices, at, -1), -1, x.rank() - 1), -1, at);
}

/// Reverses the first `lengths[b]` steps of each entry of x [batch, time, ...].
constexpr Value reverse_sequences(Value x, Value lengths) {
  const Value steps = iota(detail::graph_of(x), x.dim(1));
  const Value ends = unsqueeze(cast(lengths, i32), 1);
  return gather(x, where(less(steps, ends), ends - 1 - steps, steps), 1, 1);
}

namespace detail {

/// Adds one more coordinate to a row-major `position`, which may be absent. One out of range gives `outside`.
constexpr Value extend_position(Value position, Value index, std::int64_t size, std::int64_t outside) {
  if (is_float(index.dtype())) return index.graph->fail("indices must be integers, not ", index.dtype());
  index = cast(index, i64);
  const Value entry = where(less(index, 0), index + size, index);
  const Value moved = position ? minimum(position * size + entry, outside) : entry;
  return where(logical_and(greater_equal(entry, 0), less(entry, size)), moved, outside);
}

/// The row-major positions in `sizes` of the tuples along the last axis of `indices`.
constexpr Value flat_positions(Value indices, const Shape& sizes) {
  if (sizes.empty()) return indices.graph->fill(i64, indices.shape().slice(0, indices.rank() - 1), 0);
  if (sizes.rank() == 1) return squeeze(indices, -1);
  Value position;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    position = extend_position(position, select(indices, -1, axis), sizes[axis], sizes.elements());
  }
  return position;
}

}  // namespace detail

/// The slices that the tuples along the last axis of `indices` name. The first `batch` axes of both go together.
constexpr Value gather_nd(Value x, Value indices, int batch = 0) {
  const Shape shape = x.shape();
  if (batch < 0 || indices.dim(-1) > shape.rank() - batch) {
    return x.graph->fail("the indices ", indices.shape(), " do not suit the data ", shape);
  }
  const int last = batch + static_cast<int>(indices.dim(-1));
  const Value rows = reshape(x, shape.slice(0, batch) + Shape{shape.product(batch, last)} + shape.slice(last));
  return gather(rows, detail::flat_positions(indices, shape.slice(batch, last)), batch, batch);
}

/// How an update meets the value that is there.
using ScatterKind = op::Scatter::Kind;

/// `x` with `updates` put into the slices that the tuples along the last axis of `indices` name.
constexpr Value scatter_nd(Value x, Value indices, Value updates, ScatterKind kind = ScatterKind::replace) {
  const Shape shape = x.shape();
  if (indices.dim(-1) > shape.rank()) return x.graph->fail("the indices ", indices.shape(), " do not suit ", shape);
  const int last = static_cast<int>(indices.dim(-1));
  const Value rows = flatten(x, last);
  const Value positions = detail::flat_positions(indices, shape.slice(0, last));
  const std::int64_t count = positions.shape().elements();
  const Value changed =
      x.graph->add(op::Scatter{{}, kind}, {rows, reshape(positions, {count}), reshape(updates, {count, rows.dim(1)})});
  return reshape(changed, shape);
}

/// The inverse of `gather_elements`: out[i, indices[i, j]] = updates[i, j] for axis 1.
constexpr Value scatter_elements(Value x, Value indices, Value updates, int axis,
                                 ScatterKind kind = ScatterKind::replace) {
  const int at = detail::resolve_axis(x, axis);
  const Shape shape = x.shape();
  const Shape given = detail::require_rank(indices, shape.rank()).shape();
  Value position;
  for (int i = 0; i < shape.rank(); ++i) {
    const Value index = i == at ? indices : iota(*x.graph, given[i], i64, shape.rank() - 1 - i);
    position = detail::extend_position(position, index, shape[i], shape.elements());
  }
  const Value positions = reshape(position, {given.elements(), 1});
  return reshape(scatter_nd(reshape(x, {shape.elements()}), positions, updates, kind), shape);
}

/// A new axis of `depth` entries that holds `on` at each index and `off` elsewhere. A negative index sets nothing.
constexpr Value one_hot(Value indices, std::int64_t depth, Argument on = 1, Argument off = 0, int axis = -1) {
  const int at = detail::resolve_axis(detail::graph_of(indices), axis, indices.rank() + 1);
  const DType wide = compute_type(indices.dtype()) == i64 ? i64 : i32;
  const Value entries = iota(*indices.graph, depth, wide, indices.rank() - at);
  return where(equal(unsqueeze(cast(indices, wide), at), entries), on, off);
}

/// What `top_k` gives.
struct TopK {
  Value values;
  Value indices;  ///< i64
};

/// The `k` largest or smallest entries along one axis: best first, and the lower index first among equals.
constexpr TopK top_k(Value x, std::int64_t k, int axis = -1, bool largest = true) {
  const Value rows = move_axis(x, axis, -1);
  const Value indices = x.graph->add(op::TopK{{}, k, largest}, {rows});
  return {move_axis(gather_elements(rows, indices, -1), -1, axis), move_axis(indices, -1, axis)};
}

}  // namespace nnrt
