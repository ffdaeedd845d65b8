#pragma once

#include <algorithm>

#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/graph/layers/windows.hpp"

// Matrix products, fully connected layers and attention.

namespace nnrt {

namespace detail {

/// NumPy's matmul, with the zero points that `op` holds.
constexpr Value matmul(const op::MatMul& op, Value a, Value b) {
  Graph& graph = graph_of(a);
  if (a.rank() == 0 || b.rank() == 0) return graph.fail("a scalar has no matrix product");
  if (b.rank() == 1) return squeeze(matmul(op, a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1) return squeeze(matmul(op, unsqueeze(a, 0), b), -2);
  const int rank = std::max(a.rank(), b.rank());
  const bool one_matrix = b.shape().product(0, b.rank() - 2) == 1;
  const Shape right = one_matrix ? b.shape().slice(b.rank() - 2) : with_rank(b.shape(), rank);
  const Value product = graph.add(op, {reshape(a, with_rank(a.shape(), rank)), reshape(b, right)});
  return a.dim(-1) == 0 ? graph.fill(product.dtype(), product.shape(), 0) : product;
}

/// The softmax of `scores` along the last axis, with the rows where that is not defined set as `undefined` says.
constexpr Value attention_weights(Value scores, op::Attention::Undefined undefined, bool masked) {
  const Value weights = softmax(scores);
  if (undefined == op::Attention::always_zero) return where(is_nan(weights), 0, weights);
  if (undefined == op::Attention::always_nan || !masked) return weights;
  return where(equal(reduce(scores, Reduction::max, {-1}, true), -infinity), 0, weights);
}

/// `attention`, with the scale and the treatment of undefined rows that `op` holds.
constexpr Value attend(const op::Attention& op, Value q, Value k, Value v, Value mask) {
  Graph& graph = graph_of(q);
  if (!mask) return graph.add(op, {q, k, v});
  if (mask.dtype() == boolean) mask = where(mask, 0, -infinity);
  return graph.add(op, {q, k, v, reshape(mask, with_rank(mask.shape(), 4))});
}

}  // namespace detail

/// The matrix product, by NumPy's rules for vectors and batches. Narrow integers give i32, and i16 gives i64.
constexpr Value matmul(Value a, Value b) { return detail::matmul({}, a, b); }

/// A fully connected layer: x [..., K] and weights [N, K] give [..., N].
constexpr Value dense(Value x, Value weights, Value bias = {}) {
  return detail::add_bias(matmul(x, transpose(detail::require_rank(weights, 2), {1, 0})), bias);
}

/// For `gemm`.
struct GemmOptions {
  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};

/// alpha A B + beta C, where C may be absent.
constexpr Value gemm(Value a, Value b, Value c = {}, const GemmOptions& options = {}) {
  Value y = matmul(options.transpose_a ? move_axis(a, -1, -2) : a, options.transpose_b ? move_axis(b, -1, -2) : b);
  if (options.alpha != 1) y = y * options.alpha;
  return detail::add_bias(y, c && options.beta != 1 ? c * options.beta : c);
}

/// softmax(scale * q k^T + mask) v for each head. q is [B, Tq, heads, D], k [B, Tk, heads, D], v [B, Tk, heads, Dv].
/// The mask broadcasts to [B, heads, Tq, Tk]: floats are added, and a bool says which keys are seen. A query that
/// sees no key gives 0.
constexpr Value attention(Value q, Value k, Value v, float scale, Value mask = {}) {
  return detail::attend({{}, scale}, q, k, v, mask);
}

}  // namespace nnrt
