#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "nnrt/graph/graph.hpp"

// Layers that rearrange a tensor without computing. Each merges with a like layer before it, so that chains cancel.

namespace nnrt {

/// One size may be -1, and is then worked out.
constexpr Value reshape(Value x, Shape shape) {
  Graph& graph = detail::graph_of(x);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != -1) continue;
    const std::int64_t others = shape.with(axis, 1).elements();
    if (others == 0) return graph.fail("cannot reshape ", x.shape(), " to ", shape);
    shape[axis] = x.shape().elements() / others;
  }
  if (x.made_by<op::Reshape>() && x.shape() != shape) x = x.operand(0);
  if (x.shape() == shape) return x;
  if (x.scalar() && x.shape().elements() == shape.elements()) return graph.fill(x.dtype(), shape, *x.scalar());
  return graph.add(op::Reshape{{}, shape}, {x});
}

/// A matrix whose rows span the axes before `axis`.
constexpr Value flatten(Value x, int axis = 1) {
  const Shape shape = x.shape();
  const int split = axis == shape.rank() ? axis : detail::resolve_axis(x, axis);
  return reshape(x, {shape.product(0, split), shape.product(split, shape.rank())});
}

/// Inserts an axis of size one, which is then axis `axis`.
constexpr Value unsqueeze(Value x, int axis) {
  const Shape shape = x.shape();
  const int at = detail::resolve_axis(*x.graph, axis, shape.rank() + 1);
  return reshape(x, shape.slice(0, at) + Shape{1} + shape.slice(at));
}

/// Removes an axis of size one.
constexpr Value squeeze(Value x, int axis) {
  const Shape shape = x.shape();
  const int at = detail::resolve_axis(x, axis);
  return reshape(x, shape.slice(0, at) + shape.slice(at + 1));
}

/// The general strided copy.
constexpr Value strided_copy(Value x, op::Copy copy) {
  Graph& graph = detail::graph_of(x);
  const TensorType type = x.type();
  if (const Message error = copy.infer({&type, 1}).error) return graph.fail(error);
  if (const auto repeated = x.scalar()) return graph.fill(type.dtype, copy.shape, *repeated);
  if (copy.shape.elements() == 0) return graph.fill(type.dtype, copy.shape, 0);
  if (const auto earlier = x.made_by<op::Copy>()) {
    copy = copy.after(*earlier);
    x = x.operand(0);
  }
  if (copy.axes == Dims::iota(x.rank()) && copy.is_transpose(x.shape())) return x;
  return graph.add(copy, {x});
}

/// Output axis i is input axis `order[i]`.
constexpr Value transpose(Value x, const Dims& order) {
  if (order.rank() != x.rank() || !detail::is_permutation(order)) {
    return x.graph->fail(order, " is not an order of the axes of ", x.shape());
  }
  return strided_copy(x, op::Copy::transpose(x.shape(), order));
}

/// Input axis i becomes output axis `destinations[i]`: the inverse of `transpose`.
constexpr Value permute(Value x, const Dims& destinations) {
  return transpose(x, detail::is_permutation(destinations) ? detail::inverse_permutation(destinations) : destinations);
}

/// Moves one axis, and keeps the order of the others.
constexpr Value move_axis(Value x, int from, int to) {
  const int source = detail::resolve_axis(x, from);
  const int target = detail::resolve_axis(x, to);
  const Dims all = Dims::iota(x.rank());
  const Dims others = all.slice(0, source) + all.slice(source + 1);
  return transpose(x, others.slice(0, target) + Dims{source} + others.slice(target));
}

/// [N, C, ...] to [N, ..., C], and back.
constexpr Value to_channels_last(Value x) { return move_axis(x, 1, -1); }
constexpr Value to_channels_first(Value x) { return move_axis(x, -1, 1); }

/// `size` entries of one axis, from `start`, `step` apart.
constexpr Value slice(Value x, int axis, std::int64_t start, std::int64_t size, std::int64_t step = 1) {
  const int at = detail::resolve_axis(x, axis);
  op::Copy copy = op::Copy::identity(x.shape());
  copy.shape[at] = size;
  copy.starts[at] = start;
  copy.steps[at] = size > 1 ? step : 1;
  return strided_copy(x, copy);
}

/// One axis, last entry first.
constexpr Value reverse(Value x, int axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

/// Repeats `x` to fill `shape`, by NumPy's rule.
constexpr Value broadcast_to(Value x, const Shape& shape) {
  const Shape from = x.shape();
  if (detail::broadcast_shapes(from, shape) != shape) return x.graph->fail("cannot broadcast ", from, " to ", shape);
  const Dims zeros = Dims::filled(shape.rank(), 0);
  op::Copy copy{{}, shape, zeros, zeros, Dims::filled(from.rank(), 0)};
  for (int axis = -from.rank(); axis < 0; ++axis) {
    copy.axes[axis] = axis + from.rank();
    copy.steps[axis] = from[axis] == shape[axis] ? 1 : 0;
  }
  return strided_copy(x, copy);
}

/// Consecutive parts of one axis.
constexpr std::vector<Value> split(Value x, int axis, std::span<const std::int64_t> sizes) {
  std::vector<Value> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  if (start != x.dim(axis)) x.graph->fail("the parts add up to ", start, ", not to ", x.dim(axis));
  return parts;
}

/// Joins tensors that differ only along `axis`.
constexpr Value concat(std::span<const Value> parts, int axis) {
  const Value first = parts.empty() ? Value{} : parts[0];
  const int at = detail::resolve_axis(first, axis);
  return parts.size() == 1 ? first : first.graph->add(op::Concat{{}, at}, parts);
}
constexpr Value concat(std::initializer_list<Value> parts, int axis) {
  return concat(std::span(parts.begin(), parts.size()), axis);
}

/// What `pad` fills the border with.
using PadMode = op::Pad::Mode;

/// Extends each axis by `before` and `after` entries.
constexpr Value pad(Value x, const Dims& before, const Dims& after, PadMode mode = PadMode::constant,
                    Scalar value = 0) {
  const Dims none = Dims::filled(x.rank(), 0);
  return before == none && after == none ? x : x.graph->add(op::Pad{{}, mode, before, after, value}, {x});
}

}  // namespace nnrt
