#pragma once

#include <vector>

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/passes/match.hpp"

// Finds attention that a file spells out as two matrix products and a softmax, and makes one primitive of it:
//
//   softmax((q * a) (k^T * b) * c + mask) v     becomes     attention(q, k, v, a * b * c, mask)
//
// Each scale and the mask may be absent. The match starts at the last product and works backwards. Each value on the
// way must have no other user, since the primitive never stores it.
//
// Several masks, such as a position bias and a window's mask, are added together. One may be added in another shape,
// between two reshapes.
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

/// A value that is added to the scores, and the shape that they have then.
struct AddedMask {
  Value value;
  Shape shape;
};

/// The attention primitive, if `scores` is a scaled product of queries and keys.
inline Value attention_from(Value scores, const std::vector<AddedMask>& masks, Value values,
                            op::Attention::Undefined undefined) {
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
  Value mask;
  for (auto [term, shape] : masks) {
    if (shape != scores.shape()) term = reshape(broadcast_to(term, shape), scores.shape());
    mask = mask ? mask + term : term;
  }
  const auto by_token = [&](Value x, const Dims& order) { return transpose(reshape(x, lifted(x)), order); };
  const Value result = attend({{}, static_cast<float>(scale), undefined}, by_token(queries, {0, 2, 1, 3}),
                              by_token(keys, {0, 3, 1, 2}), by_token(values, {0, 2, 1, 3}), mask);
  return transpose(result, {0, 2, 1, 3});
}

/// The same, looking back through up to `additions` more masks.
inline Value attention_under(Value scores, const std::vector<AddedMask>& masks, Value values,
                             op::Attention::Undefined undefined, int additions = 3) {
  if (const Value found = attention_from(scores, masks, values, undefined)) return found;
  const auto unshaped = [](Value x) { return is<op::Reshape>(x) && has_one_use(x) ? x.operand(0) : x; };
  const Value total = unshaped(scores);
  const auto sum = additions > 0 && has_one_use(total) ? arguments_of(total, Fn::add) : std::nullopt;
  if (!sum) return {};
  for (const auto& [addend, mask] : {std::pair(sum->a, sum->b), std::pair(sum->b, sum->a)}) {
    const Value logits = total == scores ? addend.value : unshaped(addend.value);
    if (!logits || logits.shape() != scores.shape() || (!mask.value && mask.number.real != 0)) continue;
    std::vector<AddedMask> more = masks;
    if (mask.value) more.push_back({mask.value, total.shape()});
    if (const Value found = attention_under(logits, more, values, undefined, additions - 1)) return found;
  }
  return {};
}

inline void recognize_attention(Graph& graph) {
  GraphEditor(graph).rewrite([](Value value) -> Value {
    if (!is<op::MatMul>(value) || !is_float(value.dtype()) || value.rank() > 4) return {};
    if (!has_one_use(value.operand(0))) return {};
    const Value guarded = under_nan_guard(value.operand(0));
    const auto undefined = guarded ? op::Attention::always_zero : op::Attention::always_nan;
    const Value scores = scores_under(guarded ? guarded : value.operand(0));
    const Value found = attention_under(scores, {}, value.operand(1), undefined);
    return found ? reshape(found, value.shape()) : Value{};
  });
}

}  // namespace nnrt::detail
