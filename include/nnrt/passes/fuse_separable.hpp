#pragma once

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/passes/match.hpp"

// Joins the two convolutions of a depthwise separable block, so that a backend can keep the image between them in its
// cache:
//
//   depthwise conv -> conv 1 x 1     becomes     separable
//
// It runs after elementwise fusion. The epilogue of the depthwise convolution moves into the new descriptor, and its
// side operands, which must be constants by channel, become inputs. The epilogue of the second convolution stays the
// epilogue.

namespace nnrt::detail {

/// The convolution that makes `value`, with or without an epilogue.
constexpr std::optional<op::Conv> convolution_of(Value value) {
  const auto* conv = std::get_if<op::Conv>(&node_of(value).op);
  return conv != nullptr ? std::optional(*conv) : std::nullopt;
}

constexpr Value as_separable(Value value) {
  const auto pointwise = convolution_of(value);
  if (!pointwise || !pointwise->window.pointwise() || pointwise->groups != 1 || value.rank() != 4) return {};
  const Value middle = value.operand(0);
  const auto depthwise = has_one_use(middle) ? convolution_of(middle) : std::nullopt;
  if (!depthwise || node_of(middle).backend != node_of(value).backend) return {};
  const Value x = middle.operand(0);
  const std::int64_t channels = x.dim(-1);
  if (depthwise->groups != channels || middle.dim(-1) != channels || middle.dtype() != x.dtype()) return {};

  op::Separable op{*pointwise, *depthwise};
  const std::span<const Term> between = value.graph->terms(middle.id);
  if (between.size() > op.terms.size()) return {};
  std::ranges::copy(between, op.terms.begin());
  op.term_count = between.size();

  std::vector<Value> operands = operands_of(middle);
  operands.insert(operands.begin() + 1, value.operand(1));
  if (!std::all_of(operands.begin() + 1, operands.end(), [](Value operand) { return operand.is_constant(); }))
    return {};
  for (Value& side : std::span(operands).subspan(op::Separable::min_inputs)) {
    const Shape flat{side.shape().elements()};
    if (side.rank() > 0 && side.dim(-1) != flat[0]) return {};
    side = reshape(side, flat);
  }

  Node node = node_of(value);
  node.op = op;
  node.inputs = static_cast<std::uint32_t>(operands.size());
  const std::vector<Value> own = operands_of(value);
  operands.insert(operands.end(), own.begin() + op::Conv::max_inputs, own.end());
  const std::span<const Term> epilogue = value.graph->terms(value.id);
  return value.graph->add_like(node, operands, std::vector(epilogue.begin(), epilogue.end()));
}

/// `takes(value)` says whether the backend of a separable node can run it.
template <class Takes>
constexpr void fuse_separable(Graph& graph, Takes takes) {
  GraphEditor(graph).rewrite([&](Value value) {
    const Value fused = as_separable(value);
    return fused && takes(fused) ? fused : Value{};
  });
}

}  // namespace nnrt::detail
