#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/passes/match.hpp"

// Computes the queries, keys and values of an attention by one matrix product instead of three:
//
//   attention(x Wq + bq, x Wk + bk, x Wv + bv)     becomes     attention on three slices of x [Wq Wk Wv] + [bq bk bv]
//
// All three must be products of the same x with constant weights. Load joins the weights, and the slices are views.
// Expressions, views and concats may lie between a product and the attention, such as a rotation and a cache.

namespace nnrt::detail {

struct Projection {
  Value result;
  Value input;
  Value weights;
  Argument bias = 0;
};

constexpr Projection projection_of(Value value) {
  const auto [unbiased, bias] = with_constant(value, Fn::add);
  const Value product = unbiased ? unbiased : value;
  if (!is<op::MatMul>(product) || (unbiased && !has_one_use(product))) return {};
  const Value weights = product.operand(1);
  if (!weights.is_constant() || weights.rank() != 2) return {};
  if (bias.value && bias.value.shape() != with_rank({weights.dim(1)}, bias.value.rank())) return {};
  return {value, product.operand(0), weights, bias};
}

/// The first projection that `value` is made from, at most `steps` nodes back.
constexpr Projection projection_behind(Value value, int steps = 12) {
  if (value.is_constant()) return {};
  if (const Projection here = projection_of(value); here.result || steps == 0) return here;
  if (!is<op::Elementwise>(value) && !is<op::Reshape>(value) && !is<op::Copy>(value) && !is<op::Concat>(value))
    return {};
  for (const Value operand : operands_of(value)) {
    if (const Projection found = projection_behind(operand, steps - 1); found.result) return found;
  }
  return {};
}

/// The three projections of one attention.
struct Projections {
  std::array<Projection, 3> parts;
  Value merged = {};

  constexpr bool can_merge() const {
    const auto& [q, k, v] = parts;
    return q.result && k.input == q.input && v.input == q.input && q.result != k.result && k.result != v.result &&
           v.result != q.result && k.weights.dtype() == q.weights.dtype() && v.weights.dtype() == q.weights.dtype();
  }

  /// The slice of the merged product that replaces `result`. The first call adds that product.
  constexpr Value slice_for(Value result) {
    std::int64_t start = 0;
    for (std::size_t i = 0; parts[i].result != result; ++i) start += parts[i].weights.dim(1);
    if (!merged) {
      std::vector<Value> weights;
      std::vector<Value> biases;
      for (const Projection& part : parts) {
        const Shape columns{part.weights.dim(1)};
        weights.push_back(part.weights);
        biases.push_back(part.bias.value ? reshape(part.bias.value, columns)
                                         : result.graph->fill(part.result.dtype(), columns, part.bias.number));
      }
      merged = matmul(projection_of(result).input, concat(weights, 1)) + concat(biases, 0);
    }
    return slice(merged, -1, start, result.dim(-1));
  }
};

constexpr void merge_projections(Graph& graph) {
  std::vector<Projections> found;
  std::vector<std::size_t> owners(graph.size(), 0);  // of each projection: one more than its index in `found`
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Value value{&graph, id};
    if (!is<op::Attention>(value)) continue;
    const Projections three{{projection_behind(value.operand(0)), projection_behind(value.operand(1)),
                             projection_behind(value.operand(2))}};
    const auto taken = [&](const Projection& part) { return owners[part.result.id] != 0; };
    if (!three.can_merge() || std::ranges::any_of(three.parts, taken)) continue;
    found.push_back(three);
    for (const Projection& part : three.parts) owners[part.result.id] = found.size();
  }
  GraphEditor(graph).rewrite(
      [&](Value value) { return owners[value.id] != 0 ? found[owners[value.id] - 1].slice_for(value) : Value{}; });
}

}  // namespace nnrt::detail
