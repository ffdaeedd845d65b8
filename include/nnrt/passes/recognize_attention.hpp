#pragma once

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/passes/match.hpp"

// softmax((q * a) (k^T * b) * c + mask) v     becomes     attention(q, k, v, a * b * c, mask)
//
// Each scale and the mask may be absent. PyTorch puts where(is_nan(p), 0, p) after the softmax, for rows that the mask
// hides wholly, which the primitive does anyway.

namespace nnrt::detail {

/// Takes a constant scale off `value`, into `scale`.
inline Value without_scale(Value value, double& scale) {
  const WithConstant part = scaled(value);
  if (!part.value || !has_one_use(value)) return value;
  scale *= part.constant.number.real;
  return part.value;
}

/// The scores under a softmax along the last axis that nothing but `weights` uses.
inline Value scores_under(Value weights) {
  if (!has_one_use(weights)) return {};
  const auto choice = call_of(weights, Fn::select);
  if (choice && !choice->b.value && choice->b.number.real == 0 && has_one_use(choice->a.value) && choice->c.value &&
      argument_of(choice->a.value, Fn::is_nan) == choice->c.value && node_of(choice->c.value).uses == 2) {
    weights = choice->c.value;
  }
  const auto softmax = weights.made_by<op::Softmax>();
  return softmax && !softmax->log && softmax->axis == weights.rank() - 1 ? weights.operand(0) : Value{};
}

inline Value attention_from(Value scores, Value mask, Value values) {
  double scale = 1;
  const Value product = has_one_use(scores) ? without_scale(scores, scale) : Value{};
  if (!is<op::MatMul>(product) || !has_one_use(product)) return {};
  const Value queries = without_scale(product.operand(0), scale);
  const Value keys = without_scale(product.operand(1), scale);
  const auto lifted = [](Value x) { return with_rank(x.shape(), 4); };
  const Shape batch = lifted(product).slice(0, 2);
  for (const Value x : {queries, keys, values}) {
    if (lifted(x).slice(0, 2) != batch || x.shape().elements() == 0) return {};
  }
  const auto by_token = [&](Value x, const Dims& order) { return transpose(reshape(x, lifted(x)), order); };
  const Value result = attention(by_token(queries, {0, 2, 1, 3}), by_token(keys, {0, 3, 1, 2}),
                                 by_token(values, {0, 2, 1, 3}), static_cast<float>(scale), mask);
  return transpose(result, {0, 2, 1, 3});
}

inline void recognize_attention(Graph& graph) {
  GraphEditor(graph).rewrite([](Value value) -> Value {
    if (!is<op::MatMul>(value) || !is_float(value.dtype()) || value.rank() > 4) return {};
    const Value scores = scores_under(value.operand(0));
    const Value values = value.operand(1);
    Value found = attention_from(scores, {}, values);
    if (const auto sum = has_one_use(scores) ? call_of(scores, Fn::add) : std::nullopt) {
      for (const auto& [logits, mask] : {std::pair(sum->a, sum->b), std::pair(sum->b, sum->a)}) {
        if (found || !logits.value || logits.value.shape() != scores.shape()) continue;
        const bool adds_nothing = !mask.value && mask.number.real == 0;
        if (mask.value || adds_nothing) found = attention_from(logits.value, mask.value, values);
      }
    }
    return found ? reshape(found, value.shape()) : Value{};
  });
}

}  // namespace nnrt::detail
