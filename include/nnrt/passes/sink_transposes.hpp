#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/passes/match.hpp"

// Moves transposes towards the outputs, until each meets its inverse and the two cancel:
//
//   conv -> NCHW -> relu -> NHWC -> conv     becomes     conv -> relu -> conv
//
// Nodes are visited from the inputs on. A node f that reads a transpose is rewritten as transpose(f'(x)), where f' is f
// with its axes renumbered. The next node then reads a transpose in its turn. A transpose stops at a node that needs
// its axes in a fixed order, such as a convolution, and is merged there with any transpose that follows it.

namespace nnrt::detail {

/// If `value` is a strided copy that reorders axes, their order: axis i of `value` is axis order[i] of its source.
constexpr std::optional<Dims> pending_order(Value value) {
  if (!is<op::Copy>(value) || value.is_constant()) return std::nullopt;
  const auto& copy = std::get<op::Copy>(node_of(value).op);
  const bool reorders =
      copy.axes.rank() == copy.starts.rank() && is_permutation(copy.axes) && copy.axes != Dims::iota(copy.axes.rank());
  return reorders ? std::optional(copy.axes) : std::nullopt;
}

/// `value`, at the rank of `order`, as it would be before being transposed by it.
constexpr Value untransposed(Value value, const Dims& order) {
  return permute(reshape(value, with_rank(value.shape(), order.rank())), order);
}

/// The order that all operands of `value` share, leaving out constants and those with fewer than `least` elements.
constexpr std::optional<Dims> shared_order(Value value, std::int64_t least) {
  std::optional<Dims> shared;
  for (const NodeId id : value.graph->operands(value.id)) {
    const Value operand{value.graph, id};
    if (operand.is_constant() || operand.shape().elements() < least) continue;
    const auto order = pending_order(operand);
    if (!order || order->rank() != value.rank() || (shared && *shared != *order)) return std::nullopt;
    shared = order;
  }
  return shared;
}

constexpr Value sink_past_elementwise_or_concat(Value value) {
  const auto join = value.made_by<op::Concat>();
  const auto order = shared_order(value, join ? 0 : value.shape().elements());
  if (!order) return {};
  std::vector<Value> operands = operands_of(value);
  for (Value& operand : operands) operand = untransposed(operand, *order);
  if (join) return transpose(concat(operands, static_cast<int>((*order)[join->axis])), *order);
  return transpose(with_operands(value, operands, value.shape().permuted(inverse_permutation(*order))), *order);
}

/// Renumbers the axes from `first` up to `last` for the untransposed input. Gives false if they are not neighbours
/// there. With `wants_last_axis` it also refuses to move work away from the last axis, along which kernels are fastest.
constexpr bool renumber_run(int& first, int& last, const Dims& order, bool wants_last_axis) {
  if (first == last) return false;
  const auto [low, high] = std::ranges::minmax(order.slice(first, last));
  if (high - low != last - first - 1) return false;
  if (wants_last_axis && first == order.rank() - 1 && low != first) return false;
  first = static_cast<int>(low);
  last = static_cast<int>(high) + 1;
  return true;
}

constexpr Value sink_past_primitive(Value value, const Dims& order) {
  Graph& graph = *value.graph;
  const auto redo = [&](const auto& op) { return transpose(graph.add(op, {permute(value.operand(0), order)}), order); };
  if (auto pad = value.made_by<op::Pad>()) {
    pad->before = pad->before.permuted(inverse_permutation(order));
    pad->after = pad->after.permuted(inverse_permutation(order));
    return redo(*pad);
  }
  if (auto reduce = value.made_by<op::Reduce>()) {
    if (reduce->kind >= op::Reduce::arg_max && reduce->last - reduce->first > 1) return {};
    return renumber_run(reduce->first, reduce->last, order, false) ? redo(*reduce) : Value{};
  }
  if (auto normalize = value.made_by<op::Normalize>()) {
    return renumber_run(normalize->first, normalize->last, order, true) ? redo(*normalize) : Value{};
  }
  if (auto softmax = value.made_by<op::Softmax>()) {
    int last = softmax->axis + 1;
    return renumber_run(softmax->axis, last, order, true) ? redo(*softmax) : Value{};
  }
  if (const auto product = value.made_by<op::MatMul>()) {
    if (value.operand(1).rank() != 2 || order[-1] != order.rank() - 1) return {};
    return transpose(graph.add(*product, {permute(value.operand(0), order), value.operand(1)}), order);
  }
  return {};
}

/// reshape(transpose(x)) as transpose(reshape(x)), where the reshape only splits axes or joins neighbours in memory.
constexpr Value sink_past_reshape(Value value, const Dims& order) {
  const Shape shape = value.shape();
  const TensorType source{value.dtype(), value.operand(0).shape().permuted(inverse_permutation(order))};
  const auto view = View::dense(source).permuted(order).reshaped(shape);
  if (!view || shape.elements() == 0) return {};
  // An axis of size one stays at the front, or just before the axis that follows it.
  Dims keys = view->strides;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1) continue;
    keys[axis] = shape.product(0, axis) == 1 ? shape.elements() : axis + 1 < shape.rank() ? keys[axis + 1] : 0;
  }
  Dims by_memory = Dims::iota(shape.rank());
  std::ranges::sort(by_memory,
                    [&](std::int64_t a, std::int64_t b) { return keys[a] != keys[b] ? keys[a] > keys[b] : a < b; });
  return permute(reshape(permute(value.operand(0), order), shape.permuted(by_memory)), by_memory);
}

/// transpose(reshape(copy)) as reshape(copy), where the reshape only joins axes. So a detour through joined axes, such
/// as batch and heads, costs no copy once it is undone.
constexpr Value lift_above_join(Value value, const op::Copy& copy) {
  const Value joined = value.operand(0);
  if (!is<op::Reshape>(joined) || !is<op::Copy>(joined.operand(0)) || !copy.is_transpose(joined.shape())) return {};
  const Shape parts = joined.operand(0).shape();
  int bounds[max_rank + 1] = {};
  for (int axis = 0; axis < joined.rank(); ++axis) {
    int& end = bounds[axis + 1] = bounds[axis];
    while (end < parts.rank() && (parts.product(bounds[axis], end) < joined.dim(axis) || axis + 1 == joined.rank()))
      ++end;
    if (parts.product(bounds[axis], end) != joined.dim(axis)) return {};
  }
  Dims order;
  for (const std::int64_t axis : copy.axes) order = order + Dims::iota(bounds[axis + 1]).slice(bounds[axis]);
  return order.rank() == parts.rank() ? reshape(transpose(joined.operand(0), order), copy.shape) : Value{};
}

/// f(reshape(transpose(x))) as reshape(transpose(f(x))), where f is a product with weights or an expression with
/// constants. Exporters flatten the rows for a product, and the transpose can only cancel once they are apart again.
constexpr Value sink_past_flattened(Value value) {
  const Value unflattened = value.operand(0).operand(0);
  const Shape shape = unflattened.shape();
  std::vector<Value> operands = operands_of(value);
  Shape result = shape;
  operands[0] = unflattened;
  if (is<op::MatMul>(value)) {
    int first = shape.rank();
    while (first > 1 && shape.product(first, shape.rank()) < value.operand(0).dim(-1)) --first;
    const Shape rows = shape.slice(0, first);
    if (first == max_rank || operands[1].rank() != 2 || rows.elements() != value.shape().with(-1, 1).elements())
      return {};
    const Value matrix = reshape(unflattened, rows + Shape{value.operand(0).dim(-1)});
    operands[0] =
        matrix == unflattened ? matrix : sink_past_reshape(matrix, pending_order(unflattened).value_or(Dims{}));
    result = rows + Shape{value.dim(-1)};
  } else {
    if (value.operand(0).shape() != value.shape()) return {};
    for (Value& side : std::span(operands).subspan(1)) {
      side = side.is_constant() ? regrid(side, value.shape(), shape) : Value{};
      if (!side) return {};
    }
  }
  const auto order = pending_order(operands[0]);
  if (!order) return {};
  const Value apart = with_operands(value, operands, result);
  const Value sunk =
      is<op::MatMul>(value) ? sink_past_primitive(apart, *order) : sink_past_elementwise_or_concat(apart);
  return sunk ? reshape(sunk, value.shape()) : Value{};
}

constexpr Value sink_transpose(Value value) {
  const Value input = value.operand(0);
  if ((is<op::MatMul>(value) || is<op::Elementwise>(value)) && is<op::Reshape>(input) && has_one_use(input) &&
      pending_order(input.operand(0)) && input.shape().elements() > 0) {
    return sink_past_flattened(value);
  }
  if (is<op::Elementwise>(value) || is<op::Concat>(value)) return sink_past_elementwise_or_concat(value);
  if (const auto copy = value.made_by<op::Copy>()) {
    return is<op::Copy>(input) ? strided_copy(input, *copy) : lift_above_join(value, *copy);
  }
  if (is<op::Reshape>(value) && is<op::Reshape>(input)) {
    const Value merged = reshape(input.operand(0), value.shape());
    const Value sunk = is<op::Reshape>(merged) ? sink_transpose(merged) : Value{};
    return sunk ? sunk : merged;
  }
  if (const auto lookup = value.made_by<op::Gather>(); lookup && input.rank() == 1) {  // a table acts elementwise
    const auto order = pending_order(value.operand(1));
    return order ? transpose(value.graph->add(*lookup, {input, permute(value.operand(1), *order)}), *order) : Value{};
  }
  const auto order = pending_order(input);
  if (!order) return {};
  return is<op::Reshape>(value) ? sink_past_reshape(value, *order) : sink_past_primitive(value, *order);
}

constexpr void sink_transposes(Graph& graph) { GraphEditor(graph).rewrite(sink_transpose); }

}  // namespace nnrt::detail
