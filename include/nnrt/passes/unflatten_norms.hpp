#pragma once

#include "nnrt/passes/match.hpp"

// Gives a normalisation back the axes that were flattened for it, as exporters do to spell out group norm:
//
//   normalize(reshape(x [N, C, H, W], [N, G, L]))     becomes     normalize(reshape(x, [N, G, C / G, H, W]))
//
// The scale and the bias of each channel can then be broadcast to its shape, and so join its epilogue.

namespace nnrt::detail {

constexpr Value unflatten_norm(Value value) {
  auto norm = value.made_by<op::Normalize>();
  if (!norm || norm->first != value.rank() - 1 || norm->last != value.rank() || !is<op::Reshape>(value.operand(0)))
    return {};
  const Value x = value.operand(0).operand(0);
  const std::int64_t line = value.dim(-1);
  // A line holds all the axes of x after `split`, and a part of that one.
  int split = 0;
  while (split < x.rank() && x.shape().product(split + 1, x.rank()) >= line) ++split;
  if (split >= x.rank() - 1 || x.shape().elements() == 0) return {};
  const Shape inner = x.shape().slice(split + 1);
  if (line % inner.elements() != 0 || norm->first + 1 + inner.rank() > max_rank) return {};
  const Shape finer = value.shape().with(-1, line / inner.elements()) + inner;
  norm->last = finer.rank();
  return reshape(value.graph->add(*norm, {reshape(x, finer)}), value.shape());
}

constexpr void unflatten_norms(Graph& graph) { GraphEditor(graph).rewrite(unflatten_norm); }

}  // namespace nnrt::detail
