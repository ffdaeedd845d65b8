#pragma once

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/passes/match.hpp"

// Finds attention that a file spells out as two matrix products and a softmax, and makes one primitive of it:
//
//   softmax((q * a) (k^T * b) * c + mask) v     becomes     attention(q, k, v, a * b * c, mask)
//
// Each scale and the mask may be absent. The match starts at the last product and works backwards. Each value on the
// way must have no other user, since the primitive never stores it.
//
// PyTorch puts the guard where(is_nan(p), 0, p) after the softmax. The primitive is told whether the guard was there,
// so that it gives NaN exactly where the model does.

namespace nnrt::detail {

/// Takes a constant scale off `value`, into `scale`.
inline Value without_scale(Value value, double& scale) {
  const WithConstant part = scaled(value);
  if (!part.value || !has_one_use(value)) return value;
  scale *= part.constant.number.real;
  return part.value;
}

/// p, if `weights` is where(is_nan(p), 0, p) and nothing else uses p.
inline Value under_nan_guard(Value weights) {
  const auto choice = arguments_of(weights, Fn::select);
  if (!choice || choice->b.value || choice->b.number.real != 0 || !has_one_use(choice->a.value)) return {};
  const Value p = choice->c.value;
  return p && argument_of(choice->a.value, Fn::is_nan) == p && node_of(p).uses == 2 ? p : Value{};
}

/// The scores, if `weights` is their softmax along the last axis.
inline Value scores_under(Value weights) {
  const auto softmax = weights.made_by<op::Softmax>();
  return softmax && !softmax->log && softmax->axis == weights.rank() - 1 ? weights.operand(0) : Value{};
}

/// The attention primitive, if `scores` is a scaled product of queries and keys.
inline Value attention_from(Value scores, Value mask, Value values, op::Attention::Undefined undefined) {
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
  const Value result = attend({{}, static_cast<float>(scale), undefined}, by_token(queries, {0, 2, 1, 3}),
                              by_token(keys, {0, 3, 1, 2}), by_token(values, {0, 2, 1, 3}), mask);
  return transpose(result, {0, 2, 1, 3});
}

inline void recognize_attention(Graph& graph) {
  GraphEditor(graph).rewrite([](Value value) -> Value {
    if (!is<op::MatMul>(value) || !is_float(value.dtype()) || value.rank() > 4) return {};
    if (!has_one_use(value.operand(0))) return {};
    const Value guarded = under_nan_guard(value.operand(0));
    const auto undefined = guarded ? op::Attention::always_zero : op::Attention::always_nan;
    const Value scores = scores_under(guarded ? guarded : value.operand(0));
    const Value values = value.operand(1);
    Value found = attention_from(scores, {}, values, undefined);
    if (const auto sum = has_one_use(scores) ? arguments_of(scores, Fn::add) : std::nullopt) {
      for (const auto& [logits, mask] : {std::pair(sum->a, sum->b), std::pair(sum->b, sum->a)}) {
        if (found || !logits.value || logits.value.shape() != scores.shape()) continue;
        const bool adds_nothing = !mask.value && mask.number.real == 0;
        if (mask.value || adds_nothing) found = attention_from(logits.value, mask.value, values, undefined);
      }
    }
    return found ? reshape(found, value.shape()) : Value{};
  });
}

}  // namespace nnrt::detail
