#pragma once

#include <vector>

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/passes/match.hpp"

// Computes the queries, keys and values of an attention by one matrix product instead of three:
//
//   attention(x Wq + bq, x Wk + bk, x Wv + bv)     becomes     attention on three slices of x [Wq Wk Wv] + [bq bk bv]
//
// All three must be products of the same x with constant weights. Load joins the weights, and the slices are views.

namespace nnrt::detail {

struct Projection {
  Value input;
  Value weights;
  Value bias;
};

constexpr Projection projection_of(Value value) {
  if (is<op::Reshape>(value) && has_one_use(value)) value = value.operand(0);
  const auto [unbiased, bias] = with_constant(value, Fn::add);
  const Value product = unbiased ? unbiased : value;
  if (!is<op::MatMul>(product) || !has_one_use(value) || !has_one_use(product)) return {};
  const Value weights = product.operand(1);
  if (!weights.is_constant() || weights.rank() != 2) return {};
  const Shape columns{weights.dim(1)};
  if (!bias.value) return {product.operand(0), weights, value.graph->fill(value.dtype(), columns, bias.number)};
  if (bias.value.shape() != with_rank(columns, bias.value.rank())) return {};
  return {product.operand(0), weights, reshape(bias.value, columns)};
}

constexpr Value merge_projection(Value value) {
  if (!is<op::Attention>(value)) return {};
  std::vector<Value> operands = operands_of(value);
  const Projection q = projection_of(operands[0]);
  const Projection k = projection_of(operands[1]);
  const Projection v = projection_of(operands[2]);
  if (!q.input || k.input != q.input || v.input != q.input) return {};
  if (k.weights.dtype() != q.weights.dtype() || v.weights.dtype() != q.weights.dtype()) return {};
  const Value all = matmul(q.input, concat({q.weights, k.weights, v.weights}, 1)) + concat({q.bias, k.bias, v.bias}, 0);
  const std::int64_t widths[] = {q.weights.dim(1), k.weights.dim(1), v.weights.dim(1)};
  const std::vector<Value> parts = split(all, -1, widths);
  for (std::size_t i = 0; i < parts.size(); ++i) operands[i] = reshape(parts[i], operands[i].shape());
  return with_operands(value, operands, value.shape());
}

constexpr void merge_projections(Graph& graph) { GraphEditor(graph).rewrite(merge_projection); }

}  // namespace nnrt::detail
