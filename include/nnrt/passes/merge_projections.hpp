#pragma once

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/passes/match.hpp"

// Computes the queries, keys and values of an attention by one matrix product instead of three:
//
//   attention(x Wq + bq, x Wk + bk, x Wv + bv)     becomes     attention on three slices of x [Wq Wk Wv] + [bq bk bv]
//
// All three must be products of the same x with constant weights, which may be packed. Load joins the weights, and the
// slices are views. Expressions, views and concats may lie between a product and the attention, such as a rotation and
// a cache. The two products of a gated MLP, f(x Wg) * (x Wu), can be merged in the same way.

namespace nnrt::detail {

struct Projection {
  Value result;
  Value product;
  Argument bias = 0;
};

constexpr Projection projection_of(Value value) {
  const auto [unbiased, bias] = with_constant(value, Fn::add);
  const Value product = unbiased ? unbiased : value;
  if ((!is<op::MatMul>(product) && !is<op::PackedMatMul>(product)) || (unbiased && !has_one_use(product))) return {};
  const std::vector<Value> operands = operands_of(product);
  const auto is_matrix = [](Value weights) { return weights.is_constant() && weights.rank() == 2; };
  if (!std::all_of(operands.begin() + 1, operands.end(), is_matrix)) return {};
  if (bias.value && bias.value.shape() != with_rank({product.dim(-1)}, bias.value.rank())) return {};
  return {value, product, bias};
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

/// Whether two products differ only in the columns of their weights.
constexpr bool can_share_a_product(Value a, Value b) {
  if (!a || !b || a == b || a.operand(0) != b.operand(0) || a.operand(1).dtype() != b.operand(1).dtype()) return false;
  if (const auto one = a.made_by<op::MatMul>(), other = b.made_by<op::MatMul>(); one && other)
    return one->input_zero == other->input_zero && one->weight_zero == other->weight_zero;
  const auto one = a.made_by<op::PackedMatMul>();
  const auto other = b.made_by<op::PackedMatMul>();
  return one && other && node_of(a).inputs == node_of(b).inputs && one->bits == other->bits &&
         one->block == other->block && one->zero == other->zero && one->coarse == other->coarse;
}

/// Projections that may become one.
struct Projections {
  std::vector<Projection> parts = {};
  Value merged = {};

  constexpr bool can_merge() const {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!can_share_a_product(parts[i].product, parts[(i + 1) % parts.size()].product)) return false;
    }
    return !parts.empty();
  }

  /// The slice of the merged product that replaces `result`. The first call adds that product.
  constexpr Value slice_for(Value result) {
    std::int64_t start = 0;
    for (std::size_t i = 0; parts[i].result != result; ++i) start += parts[i].result.dim(-1);
    if (!merged) merged = merge(projection_of(result).product);
    return slice(merged, -1, start, result.dim(-1));
  }

 private:
  /// The product `like` on the columns of all parts, plus their biases.
  constexpr Value merge(Value like) const {
    std::vector<Value> operands = operands_of(like);
    for (std::size_t i = 1; i < operands.size(); ++i) {
      std::vector<Value> weights;
      for (const Projection& part : parts) weights.push_back(part.product.operand(i));
      operands[i] = concat(weights, is<op::MatMul>(like) ? 1 : 0);
    }
    const Value product = with_operands(like, operands, like.shape().with(-1, operands[1].dim(is<op::MatMul>(like))));
    if (std::ranges::all_of(parts, [](const Projection& part) { return part.result == part.product; })) return product;
    std::vector<Value> biases;
    for (const Projection& part : parts) {
      const Shape columns{part.result.dim(-1)};
      biases.push_back(part.bias.value ? reshape(part.bias.value, columns)
                                       : like.graph->fill(part.result.dtype(), columns, part.bias.number));
    }
    return product + concat(biases, 0);
  }
};

/// Merges each group that `group_at(value)` finds, unless an earlier group has one of its projections.
template <class GroupAt>
constexpr void merge_groups(Graph& graph, GroupAt group_at) {
  std::vector<Projections> found;
  std::vector<std::size_t> owners(graph.size(), 0);  // of each projection: one more than its index in `found`
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Projections group = group_at(Value{&graph, id});
    const auto taken = [&](const Projection& part) { return owners[part.result.id] != 0; };
    if (!group.can_merge() || std::ranges::any_of(group.parts, taken)) continue;
    found.push_back(group);
    for (const Projection& part : group.parts) owners[part.result.id] = found.size();
  }
  GraphEditor(graph).rewrite(
      [&](Value value) { return owners[value.id] != 0 ? found[owners[value.id] - 1].slice_for(value) : Value{}; });
}

constexpr void merge_projections(Graph& graph) {
  merge_groups(graph, [](Value value) {
    Projections group;
    for (std::size_t i = 0; i < 3 && is<op::Attention>(value); ++i)
      group.parts.push_back(projection_behind(value.operand(i)));
    return group;
  });
}

/// This saves a launch for each token of a decoder. Many rows gain nothing, since the gating is then a step of its own
/// in place of an epilogue.
inline void merge_gates(Graph& graph) {
  merge_groups(graph, [](Value value) -> Projections {
    const auto gating = arguments_of(value, Fn::mul);
    if (!gating || !gating->a.value || !gating->b.value) return {};
    const Projections group{{projection_behind(gating->a.value, 2), projection_behind(gating->b.value, 2)}};
    return group.parts[0].result && is_float(group.parts[0].result.dtype()) ? group : Projections{};
  });
}

}  // namespace nnrt::detail
