// Copies values from one graph to another: whole, or only some positions along one of their axes.
//
// Most primitives treat the positions of most axes apart. Then some positions of the result follow from the same
// positions of the operands, and the rest need never be computed:
//
//     rows 3 and 4 of (x w + b)   =   (rows 3 and 4 of x) w + b

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/model/network.hpp"
#include "nnrt/passes/match.hpp"

namespace nnrt::detail {

/// Stands for the axis of an operand that is the same for every position.
inline constexpr int no_axis = -1;

/// The axis of a reshape's operand that becomes `axis` as it is.
inline std::optional<int> axis_before_reshape(const Shape& before, const Shape& after, int axis) {
  for (int source = 0; source < before.rank(); ++source) {
    if (before[source] == after[axis] && before.product(0, source) == after.product(0, axis)) return source;
  }
  return std::nullopt;
}

/// The same for a strided copy.
inline std::optional<int> axis_before_copy(const op::Copy& copy, const Shape& before, int axis) {
  if (copy.steps[axis] == 0) return no_axis;
  const auto source = static_cast<int>(copy.axes[axis]);
  return copy.steps[axis] == 1 && copy.shape[axis] == before[source] ? std::optional(source) : std::nullopt;
}

/// For each operand of `value`, the axis that its positions along `axis` come from. Nothing if it mixes positions.
inline std::optional<std::vector<int>> operand_axes(Value value, int axis) {
  const std::vector<Value> operands = operands_of(value);
  const int rank = value.rank();
  std::vector<int> axes(operands.size(), no_axis);
  const auto first_from = [&](std::optional<int> source) {
    if (source) axes[0] = *source;
    return source ? std::optional(axes) : std::nullopt;
  };
  const auto first_unless = [&](bool mixes) { return first_from(mixes ? std::nullopt : std::optional(axis)); };
  const auto broadcast = [&](std::size_t i) {
    const int aligned = axis - rank + operands[i].rank();
    return aligned >= 0 && operands[i].dim(aligned) > 1 ? aligned : no_axis;
  };

  if (is<op::Elementwise>(value)) {
    for (std::size_t i = 0; i < axes.size(); ++i) axes[i] = broadcast(i);
    return axes;
  }
  if (value.made_by<op::Reshape>()) return first_from(axis_before_reshape(operands[0].shape(), value.shape(), axis));
  if (const auto op = value.made_by<op::Copy>()) return first_from(axis_before_copy(*op, operands[0].shape(), axis));
  if (const auto op = value.made_by<op::Concat>(); op && op->axis != axis) return std::vector(axes.size(), axis);
  if (const auto op = value.made_by<op::Pad>()) return first_unless(op->before[axis] + op->after[axis] > 0);
  if (const auto op = value.made_by<op::Reduce>()) return first_unless(axis >= op->first && axis < op->last);
  if (const auto op = value.made_by<op::Normalize>()) return first_unless(axis >= op->first && axis < op->last);
  if (const auto op = value.made_by<op::Softmax>()) return first_unless(axis == op->axis);
  if (const auto op = value.made_by<op::CumSum>()) return first_unless(axis == op->axis);
  if (value.made_by<op::TopK>() || value.made_by<op::PackedMatMul>()) return first_unless(axis == rank - 1);
  if (value.made_by<op::MatMul>())
    return std::vector{axis == rank - 1 ? no_axis : broadcast(0), axis == rank - 2 ? no_axis : broadcast(1)};
  if (const auto op = value.made_by<op::Gather>()) {
    const int picked = operands[1].rank() - op->batch;
    if (axis < op->axis) return std::vector{axis, axis < op->batch ? axis : no_axis};
    if (axis < op->axis + picked) return std::vector{no_axis, axis - op->axis + op->batch};
    return first_from(axis - picked + 1);
  }
  if (value.made_by<op::Attention>() && axis == 1) {
    if (axes.size() == 4 && operands[3].dim(2) > 1) axes[3] = 2;
    return first_from(1);
  }
  return std::nullopt;
}

class Excerpt {
 public:
  /// `leaf` gives the copy of a value that is not to be computed from its operands, such as an input, or else an empty
  /// value. Each entry of `same` names the first node that has the same value.
  Excerpt(Network& from, const std::vector<NodeId>& same, Network& to, std::function<Value(Value)> leaf = {})
      : from_(from), same_(same), to_(to), leaf_(std::move(leaf)) {}

  /// The node of `value` on other operands, and with another shape.
  Value rebuild(Value value, const std::vector<Value>& operands, const Shape& shape) {
    to_.graph.label(from_.graph.text(node_of(value).label));
    if (is<op::Reshape>(value)) return reshape(operands[0], shape);
    if (auto copy = value.made_by<op::Copy>()) {
      copy->shape = shape;
      return strided_copy(operands[0], *copy);
    }
    Node node = node_of(value);
    node.type.shape = shape;
    return to_.graph.add_like(node, operands, from_.graph.terms(value.id));
  }

  Value whole(Value value) {
    std::set<NodeId> missing;
    for (std::vector<NodeId> open{same_[value.id]}; !open.empty();) {
      const NodeId id = open.back();
      open.pop_back();
      if (wholes_.contains(id) || missing.contains(id)) continue;
      if (const Value known = copy_of_leaf(id)) {
        wholes_[id] = known;
        continue;
      }
      missing.insert(id);
      for (const NodeId operand : from_.graph.operands(id)) open.push_back(same_[operand]);
    }
    for (const NodeId id : missing) {
      std::vector<Value> operands;
      for (const NodeId operand : from_.graph.operands(id)) operands.push_back(wholes_.at(same_[operand]));
      wholes_[id] = rebuild({&from_.graph, id}, operands, from_.graph[id].type.shape);
    }
    return wholes_.at(same_[value.id]);
  }

  /// The entries `positions` of `axis`. A small value, such as a rotation's cosines, is computed whole, and serves as a
  /// table. A large one, such as a mask, is only computed at those positions.
  Value rows(Value value, int axis, Value positions, int depth = 0) {
    constexpr std::int64_t table_width = 256;
    constexpr int max_depth = 64;
    if (axis == no_axis) return whole(value);
    Value& known = rows_[{same_[value.id], axis, positions.id}];
    if (known) return known;
    const bool is_small = value.shape().with(axis, 1).elements() <= table_width && !value.scalar();
    const bool is_table = (is_small && value.is_constant()) || depth == max_depth;
    const auto axes = is_table ? std::nullopt : operand_axes(value, axis);
    if (!axes) return known = gather(whole(value), positions, axis);
    std::vector<Value> operands;
    for (const int source : *axes)
      operands.push_back(rows(value.operand(operands.size()), source, positions, depth + 1));
    return known = rebuild(value, operands, value.shape().with(axis, positions.dim(0)));
  }

 private:
  Value copy_of_leaf(NodeId id) {
    const Node& node = from_.graph[id];
    if (!node.constant) return leaf_({&from_.graph, id});
    if (!std::holds_alternative<op::Source>(node.op)) return {};
    return to_.constant(stored_tensor(from_.graph, id, from_.weights));
  }

  Network& from_;
  const std::vector<NodeId>& same_;
  Network& to_;
  std::function<Value(Value)> leaf_;
  std::map<NodeId, Value> wholes_;
  std::map<std::tuple<NodeId, int, NodeId>, Value> rows_;
};

}  // namespace nnrt::detail
