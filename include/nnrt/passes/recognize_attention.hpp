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
// Several masks, such as a position bias and a window's mask, are added together. Reshapes may lie between the
// steps, and keys and values may broadcast over the heads.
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

/// What a reshape was made of, if nothing else uses it.
inline Value unshaped(Value x) { return is<op::Reshape>(x) && has_one_use(x) ? x.operand(0) : x; }

/// What the match has found after the scores.
struct AttentionTail {
  Value weights;
  Value values;
  op::Attention::Undefined undefined;
  std::vector<AddedMask> masks = {};
};

/// The attention primitive, if `scores` is a scaled product of queries and keys.
inline Value attention_from(Value scores, const AttentionTail& tail) {
  double scale = 1;
  const Value product = has_one_use(scores) ? without_scale(scores, scale) : Value{};
  if (!is<op::MatMul>(product) || !has_one_use(product) || product.rank() > 4) return {};
  const Shape shape = with_rank(product.shape(), 4);
  const Value queries = without_scale(product.operand(0), scale);
  const Value keys = without_scale(product.operand(1), scale);
  if (shape[2] != tail.weights.dim(-2) || shape[3] != tail.weights.dim(-1) ||
      queries.shape().with(-1, shape[3]) != product.shape() || queries.shape().elements() * shape[3] == 0) {
    return {};
  }

  // One constant matrix for a whole batch is a layer's weights, which a product packs once.
  const auto is_weights = [&](Value x) { return x.is_constant() && x.rank() == 2 && shape[0] * shape[1] > 1; };
  if (is_weights(keys) || is_weights(tail.values)) return {};

  Value mask;
  for (auto [term, added_in] : tail.masks) {
    if (added_in != product.shape()) term = reshape(broadcast_to(term, added_in), product.shape());
    mask = mask ? mask + term : term;
  }
  // `x` for each matrix of `batch`, as [batch, token, head, depth].
  const auto by_token = [&](Value x, Value batch, const Dims& order) {
    const Shape matrix = x.shape().slice(x.rank() - 2);
    const Value all = broadcast_to(x, batch.shape().slice(0, batch.rank() - 2) + matrix);
    return transpose(reshape(all, shape.slice(0, 2) + matrix), order);
  };
  const Value q = by_token(queries, product, {0, 2, 1, 3});
  const Value k = by_token(keys, product, {0, 3, 1, 2});
  const Value v = by_token(tail.values, tail.weights, {0, 2, 1, 3});
  return transpose(attend({{}, static_cast<float>(scale), tail.undefined}, q, k, v, mask), {0, 2, 1, 3});
}

/// The same, looking back through up to `additions` more masks.
inline Value attention_under(Value scores, const AttentionTail& tail, int additions = 3) {
  const Value total = unshaped(scores);
  if (const Value found = attention_from(total, tail)) return found;
  const auto sum = additions > 0 && has_one_use(total) ? arguments_of(total, Fn::add) : std::nullopt;
  if (!sum) return {};
  for (const auto& [addend, mask] : {std::pair(sum->a, sum->b), std::pair(sum->b, sum->a)}) {
    if (!addend.value || addend.value.shape() != total.shape() || (!mask.value && mask.number.real != 0)) continue;
    AttentionTail more = tail;
    if (mask.value) more.masks.push_back({mask.value, total.shape()});
    if (const Value found = attention_under(addend.value, more, additions - 1)) return found;
  }
  return {};
}

inline Value recognize_one_attention(Value value) {
  if (!is<op::MatMul>(value) || !is_float(value.dtype()) || value.rank() > 4) return {};
  const Value weights = value.operand(0);
  const Value values = value.operand(1);
  if (!has_one_use(weights) || !has_one_use(unshaped(weights)) || values.shape().elements() == 0 ||
      weights.shape().with(-1, value.dim(-1)) != value.shape()) {
    return {};
  }
  const Value guarded = under_nan_guard(unshaped(weights));
  const Value scores = scores_under(guarded ? guarded : unshaped(weights));
  if (!scores || scores.dim(-1) != weights.dim(-1)) return {};
  const Value found =
      attention_under(scores, {weights, values, guarded ? op::Attention::always_zero : op::Attention::always_nan});
  return found ? reshape(found, value.shape()) : Value{};
}

inline void recognize_attention(Graph& graph) { GraphEditor(graph).rewrite(recognize_one_attention); }

}  // namespace nnrt::detail
