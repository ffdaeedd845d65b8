#pragma once

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/passes/match.hpp"

// Replaces the attention primitive by simpler ones, for a backend or an exporter that lacks it:
//
//   attention(q, k, v, mask)     becomes     softmax(q k^T * scale + mask) v
//
// The primitive's operands are [batch, token, head, depth], so transposes bring the heads to the front and back again.

namespace nnrt::detail {

/// Decomposes each attention for which `keep(value)` is false.
template <class Keep>
constexpr void decompose_attention(Graph& graph, Keep keep) {
  GraphEditor(graph).rewrite([&](Value value) -> Value {
    const auto op = value.made_by<op::Attention>();
    if (!op || keep(value)) return {};
    Value scores = matmul(transpose(value.operand(0), {0, 2, 1, 3}), transpose(value.operand(1), {0, 2, 3, 1}));
    scores = scores * op->scale;
    const bool masked = node_of(value).inputs == 4;
    if (masked) scores = scores + cast(value.operand(3), scores.dtype());
    const Value weights = attention_weights(scores, op->undefined, masked);
    return transpose(matmul(weights, transpose(value.operand(2), {0, 2, 1, 3})), {0, 2, 1, 3});
  });
}

}  // namespace nnrt::detail
