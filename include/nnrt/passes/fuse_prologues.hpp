#pragma once

#include <algorithm>
#include <variant>
#include <vector>

#include "nnrt/passes/match.hpp"

// Moves the small steps of a decoder's single token into the primitives that read their results:
//
//   norm or expression -> product of one row                     becomes     row product
//   expression on q and k -> cached attention of one token       becomes     token attention
//
// A layer of Llama's kind then has five steps. The pass runs after elementwise fusion, so an expression is one node,
// and a norm has its gain as an epilogue.

namespace nnrt::detail {

/// Consecutive elements of a value, in row-major order.
struct Stretch {
  Value of;
  std::int64_t first = 0;
};

/// Looks back through the views that leave the elements of `value` adjacent and in their order.
inline Stretch stretch_behind(Value value) {
  Stretch found{value};
  for (; is<op::Reshape>(found.of) || is<op::Copy>(found.of); found.of = found.of.operand(0)) {
    const auto copy = found.of.made_by<op::Copy>();
    if (!copy) continue;
    const View view = copy->of(View::dense(found.of.operand(0).type()));
    if (view.layout() != Layout::dense) break;
    found.first += view.offset;
  }
  return found;
}

/// A node as a prologue on one of its operands. `input` is empty if the node cannot be one.
struct AsPrologue {
  Value input = {};
  std::vector<Value> sides = {};
  op::Prologue prologue = {};
};

/// A norm's input goes through its epilogue. An expression has no input, so a dense operand takes that place.
inline AsPrologue as_prologue(Value value) {
  const bool expression = is<op::Elementwise>(value);
  const std::vector<Value> operands = operands_of(value);
  const auto input = std::ranges::find_if(operands, [&](Value operand) {
    return !expression || (is_float(operand.dtype()) && !operand.is_constant() && operand.shape() == value.shape() &&
                           !is<op::Copy>(stretch_behind(operand).of));
  });
  const std::span<const Term> terms = value.graph->terms(value.id);
  if (input == operands.end() || terms.size() > op::Prologue().storage.size()) return {};

  const auto index = input - operands.begin();
  AsPrologue found{*input, operands};
  found.sides.erase(found.sides.begin() + index);
  found.prologue.side_count = static_cast<std::uint8_t>(found.sides.size());
  for (Term term : terms) {
    if (expression && term.fn == Fn::operand && term.args[0] == index) term = {Fn::result, term.type};
    if (expression && term.fn == Fn::operand && term.args[0] > index) --term.args[0];
    found.prologue.storage[found.prologue.term_count++] = term;
  }
  return found;
}

/// The node of `value` with another primitive and other inputs. It keeps its epilogue.
inline Value with_primitive(Value value, const Op& op, std::vector<Value> inputs) {
  Node node = node_of(value);
  const std::vector<Value> operands = operands_of(value);
  const auto first_side = operands.begin() + node.inputs;
  node.op = op;
  node.inputs = static_cast<std::uint32_t>(inputs.size());
  inputs.insert(inputs.end(), first_side, operands.end());
  const std::span<const Term> epilogue = value.graph->terms(value.id);
  return value.graph->add_like(node, inputs, std::vector(epilogue.begin(), epilogue.end()));
}

inline Value as_row_product(Value value) {
  if (!is<op::MatMul>(value) && !is<op::PackedMatMul>(value)) return {};
  const Value x = value.operand(0);
  const Shape row{x.dim(-1)};
  const Value before = stretch_behind(x).of;
  if (!is_float(x.dtype()) || !value.operand(1).is_constant() || value.operand(1).rank() != 2 ||
      x.shape().elements() != row[0] || before.shape().elements() != row[0])
    return {};

  // Each product that shares a norm repeats it, which is cheap. A shared expression is stored anyway.
  op::RowProduct op;
  if (const auto* norm = std::get_if<op::Normalize>(&node_of(before).op)) op.norm = *norm;
  if (const auto* packed = std::get_if<op::PackedMatMul>(&node_of(value).op)) op.packed = *packed;
  const bool fuses = op.norm ? before.shape().product(op.norm->first, op.norm->last) == row[0]
                             : is<op::Elementwise>(before) && has_one_use(before);
  const AsPrologue found = fuses ? as_prologue(before) : AsPrologue{};
  if (!found.input) return {};
  op.prologue = found.prologue;

  std::vector<Value> inputs = operands_of(value);
  inputs.resize(node_of(value).inputs);
  inputs[0] = reshape(found.input, row);
  for (const Value side : found.sides) {
    const Value flat = regrid(side, before.shape(), row);
    if (!flat) return {};
    inputs.push_back(reshape(flat, {flat.shape().elements()}));
  }
  return with_primitive(value, op, inputs);
}

inline bool are_alike(const op::Prologue& a, const op::Prologue& b) {
  return std::ranges::equal(a.terms(), b.terms(), [](const Term& x, const Term& y) {
    return x.fn == y.fn && x.type == y.type && std::ranges::equal(x.args, y.args) && x.value.real == y.value.real &&
           x.value.integer == y.value.integer;
  });
}

/// The queries and the keys may be slices of one expression, or come from two that are alike.
inline Value as_token_attention(Value value) {
  const auto cached = value.made_by<op::CachedAttention>();
  if (!cached || value.dim(1) != 1) return {};
  std::vector<Value> inputs = operands_of(value);
  op::TokenAttention op{*cached, inputs.size() > 6, {}, {}, {}};

  const Stretch q = stretch_behind(inputs[0]);
  const Stretch k = stretch_behind(inputs[1]);
  if (!is<op::Elementwise>(q.of) || !is<op::Elementwise>(k.of)) return with_primitive(value, op, inputs);
  const AsPrologue on_q = as_prologue(q.of);
  const AsPrologue on_k = as_prologue(k.of);
  if (!on_q.input || !on_k.input || !are_alike(on_q.prologue, on_k.prologue)) return with_primitive(value, op, inputs);

  const auto stretch_of = [](Value whole, std::int64_t first, const Shape& shape) {
    return reshape(slice(reshape(whole, {-1}), 0, first, shape.elements()), shape);
  };
  inputs[0] = stretch_of(on_q.input, q.first, inputs[0].shape());
  inputs[1] = stretch_of(on_k.input, k.first, inputs[1].shape());
  op.prologue = on_q.prologue;
  op.of_queries = {inputs.size(), q.of.shape(), q.first};
  inputs.insert(inputs.end(), on_q.sides.begin(), on_q.sides.end());
  if (k.of != q.of) inputs.insert(inputs.end(), on_k.sides.begin(), on_k.sides.end());
  op.of_keys = {inputs.size() - on_k.sides.size(), k.of.shape(), k.first};
  return with_primitive(value, op, inputs);
}

/// `takes(value)` says whether the backend of a fused node can run it.
template <class Takes>
void fuse_prologues(Graph& graph, Takes takes) {
  GraphEditor(graph).rewrite([&](Value value) {
    const Value fused = is<op::CachedAttention>(value) ? as_token_attention(value) : as_row_product(value);
    return fused && takes(fused) ? fused : Value{};
  });
}

}  // namespace nnrt::detail
