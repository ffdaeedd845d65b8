#pragma once

#include "nnrt/passes/match.hpp"

// Finds a rotary position embedding, and writes it on the last axis as [2, h], where swapping the halves is a view:
//
//   x * cos + concat(-x[h:], x[:h]) * sin     becomes     x * cos + reverse(x, -2) * [[-1], [1]] * sin
//
// It then fuses into one step in place of three.

namespace nnrt::detail {

/// x, if `value` is concat(-x[h:], x[:h]) along the last axis.
inline Value before_swap(Value value) {
  const auto join = has_one_use(value) ? value.made_by<op::Concat>() : std::nullopt;
  if (!join || join->axis != value.rank() - 1 || node_of(value).operands.count != 2) return {};
  const Value upper = argument_of(value.operand(0), Fn::neg);
  const Value lower = value.operand(1);
  if (!is<op::Copy>(upper) || !is<op::Copy>(lower) || upper.operand(0) != lower.operand(0)) return {};

  // The two must be the same slice, but for `upper` starting where `lower` ends.
  const op::Copy high = *upper.made_by<op::Copy>();
  op::Copy whole = *lower.made_by<op::Copy>();
  const std::int64_t half = lower.dim(-1);
  if (whole.shape != high.shape || whole.axes != high.axes || whole.steps != high.steps || whole.steps[-1] != 1)
    return {};
  const auto along = static_cast<int>(whole.axes[-1]);
  if (high.starts != whole.starts.with(along, whole.starts[along] + half)) return {};
  whole.shape = value.shape();
  return strided_copy(lower.operand(0), whole);
}

inline Value recognize_rotation(Value value) {
  const auto sum = is_float(value.dtype()) && value.rank() < max_rank ? arguments_of(value, Fn::add) : std::nullopt;
  if (!sum || !has_one_use(sum->a.value) || !has_one_use(sum->b.value)) return {};
  const auto kept = arguments_of(sum->a.value, Fn::mul);
  const auto turned = arguments_of(sum->b.value, Fn::mul);
  const Value x = kept && turned ? before_swap(turned->a.value) : Value{};
  if (!x || x.shape() != value.shape()) return {};

  const Shape halves = x.shape().with(-1, 2) + Shape{x.dim(-1) / 2};
  const auto in_halves = [&](Value factor) { return factor ? regrid(factor, x.shape(), halves) : factor; };
  const Value first = in_halves(kept->a.value);
  const Value cosines = in_halves(kept->b.value);
  const Value sines = in_halves(turned->b.value);
  if (!first || !cosines || !sines) return {};
  Graph& graph = *value.graph;
  const Value signs = concat({graph.fill(x.dtype(), {1, 1}, -1), graph.fill(x.dtype(), {1, 1}, 1)}, 0);
  return reshape(first * cosines + reverse(in_halves(x), -2) * signs * sines, x.shape());
}

inline void recognize_rotations(Graph& graph) { GraphEditor(graph).rewrite(recognize_rotation); }

}  // namespace nnrt::detail
