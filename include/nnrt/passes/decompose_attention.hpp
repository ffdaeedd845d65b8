#pragma once

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/passes/match.hpp"

namespace nnrt::detail {

/// Spells out, as two products and a softmax, each attention that `keep(value)` does not want whole.
template <class Keep>
constexpr void decompose_attention(Graph& graph, Keep keep) {
  GraphEditor(graph).rewrite([&](Value value) -> Value {
    const auto op = value.made_by<op::Attention>();
    if (!op || keep(value)) return {};
    Value scores = matmul(transpose(value.operand(0), {0, 2, 1, 3}), transpose(value.operand(1), {0, 2, 3, 1}));
    scores = scores * op->scale;
    const bool masked = node_of(value).inputs == 4;
    if (masked) scores = scores + cast(value.operand(3), scores.dtype());
    Value weights = softmax(scores);
    if (masked) weights = where(is_nan(weights), 0, weights);
    return transpose(matmul(weights, transpose(value.operand(2), {0, 2, 1, 3})), {0, 2, 1, 3});
  });
}

}  // namespace nnrt::detail
