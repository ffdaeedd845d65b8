#pragma once

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/passes/match.hpp"

// depthwise -> add(bias) -> max(low) -> min(high) -> conv 1 x 1     becomes     separable
//
// The bias and either bound may be absent.

namespace nnrt::detail {

constexpr Value as_separable(Value value) {
  const auto pointwise = value.made_by<op::Conv>();
  if (!pointwise || !pointwise->window.pointwise() || pointwise->groups != 1 || value.rank() != 4) return {};
  if (!is_float(value.dtype()) || !value.operand(1).is_constant()) return {};

  Value inner = value.operand(0);
  const auto peel = [&](Fn fn, bool number, Argument absent) {
    const WithConstant found = has_one_use(inner) ? with_constant(inner, fn) : WithConstant{};
    if (!found.value || found.is_number() != number) return absent;
    inner = found.value;
    return found.constant;
  };
  op::Separable op;
  op.high = peel(Fn::min, true, infinity).number.as<float>();
  op.low = peel(Fn::max, true, -infinity).number.as<float>();
  const std::int64_t channels = inner.dim(-1);
  Value bias = peel(Fn::add, false, 0).value;
  if (bias && bias.shape() != with_rank({channels}, bias.rank())) return {};

  const auto depthwise = has_one_use(inner) ? inner.made_by<op::Conv>() : std::nullopt;
  if (!depthwise || depthwise->groups != channels || inner.operand(1).dim(-1) != 1) return {};
  if (!inner.operand(1).is_constant() || inner.operand(0).dim(-1) != channels) return {};
  op.window = depthwise->window;
  bias = bias ? reshape(bias, {channels}) : value.graph->fill(f32, {channels}, 0);
  return value.graph->add(op, {inner.operand(0), value.operand(1), inner.operand(1), bias});
}

/// `takes(value)` says whether the preferred backend can run a separable node.
template <class Takes>
constexpr void fuse_separable(Graph& graph, Takes takes) {
  GraphEditor(graph).rewrite([&](Value value) {
    const Value fused = as_separable(value);
    return fused && takes(fused) ? fused : Value{};
  });
}

}  // namespace nnrt::detail
