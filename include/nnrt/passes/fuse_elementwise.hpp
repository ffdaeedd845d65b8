#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/passes/match.hpp"

// Merges each elementwise node with the nodes that feed only it, so that the values between them are never stored:
//
//   conv -> add(bias) -> add(skip) -> max(0)     becomes     conv with the epilogue max(result + bias + skip, 0)
//
// The node first takes in other elementwise nodes, one at a time, and their expressions are joined. It then becomes the
// epilogue of one primitive. Its remaining operands, such as bias and skip, are called side operands. A merge is
// dropped if the expression grows too large, or if the node's backend cannot run the result.

namespace nnrt::detail {

/// An expression being put together from others. Each side operand is read once.
class Splice {
 public:
  constexpr explicit Splice(std::vector<Value> inputs) : operands_(std::move(inputs)), inputs_(operands_.size()) {}

  /// Appends an expression with its side operands. Where it reads `inner`, it gets the expression so far instead. In
  /// any expression but the first, `Fn::result` means the expression so far too.
  constexpr void append(std::span<const Term> terms, std::span<const Value> sides, Value inner = {}) {
    const bool first = terms_.empty();
    const std::size_t inner_term = terms_.size() - 1;
    std::uint8_t renamed[max_terms] = {};
    for (std::size_t i = 0; i < terms.size(); ++i) {
      Term term = terms[i];
      for (int arg = 0; arg < function_of(term.fn).arity; ++arg) term.args[arg] = renamed[term.args[arg]];
      const Value side = term.fn == Fn::operand ? sides[term.args[0]] : Value{};
      if (term.fn == Fn::look_up) term.args[1] = add_side(sides[term.args[1]]);
      const bool goes_on = side ? side == inner : term.fn == Fn::result && !first;
      renamed[i] = static_cast<std::uint8_t>(goes_on ? inner_term : side ? read(side) : push(term));
    }
  }

  /// Appends the step that takes the expression so far as an index into `table`.
  constexpr void look_up(Value table) {
    push({Fn::look_up, table.dtype(), {static_cast<std::uint8_t>(terms_.size() - 1), add_side(table)}});
  }

  /// The node, with the primitive of `like`; empty if the expression is too large.
  constexpr Value finish(Value like, const TensorType& type) const {
    if (terms_.size() > max_terms || operands_.size() - inputs_ > max_side_operands) return {};
    Node node = node_of(like);
    node.type = type;
    const Value fused = like.graph->add_like(node, operands_, terms_);
    GraphEditor(*like.graph).set_label(fused.id, node.label);
    return fused;
  }

 private:
  constexpr std::size_t push(const Term& term) {
    terms_.push_back(term);
    return terms_.size() - 1;
  }

  constexpr std::size_t read(Value side) {
    if (const auto number = side.scalar()) return push({Fn::constant, side.dtype(), {}, *number});
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      if (terms_[i].fn == Fn::operand && operands_[inputs_ + terms_[i].args[0]] == side) return i;
    }
    return push({Fn::operand, side.dtype(), {add_side(side)}});
  }

  constexpr std::uint8_t add_side(Value side) {
    operands_.push_back(side);
    return static_cast<std::uint8_t>(operands_.size() - inputs_ - 1);
  }

  std::vector<Value> operands_;
  std::size_t inputs_;
  std::vector<Term> terms_;
};

/// Looks back through reshapes, for as long as each is the only user of its source, and gives the value it reaches.
constexpr Value before_reshapes(Value value) {
  while ((is<op::Reshape>(value) || is<op::Copy>(value)) && has_one_use(value.operand(0))) {
    const TensorType source = value.operand(0).type();
    const auto copy = value.made_by<op::Copy>();
    if (copy &&
        (copy->of(View::dense(source)).layout() != Layout::dense || copy->shape.elements() != source.shape.elements()))
      break;
    value = value.operand(0);
  }
  return value;
}

/// Makes one node of `producer` and the elementwise `consumer`. `operand` is the producer's value as the consumer reads
/// it, which may be through a reshape. The result is empty if the two cannot be merged.
constexpr Value absorb(Value consumer, Value operand, Value producer) {
  Graph& graph = *consumer.graph;
  const Shape shape = producer.shape();
  std::vector<Value> sides = operands_of(consumer);
  for (Value& side : sides) {
    side = side == operand ? producer : regrid(side, consumer.shape(), shape);
    if (!side) return {};
  }
  const std::vector<Value> operands = operands_of(producer);
  const auto first_side = operands.begin() + node_of(producer).inputs;
  const Term result{Fn::result, producer.dtype()};
  const std::span<const Term> inner = graph.terms(producer.id);
  Splice splice({operands.begin(), first_side});
  splice.append(inner.empty() ? std::span(&result, 1) : inner, {first_side, operands.end()});
  splice.append(graph.terms(consumer.id), sides, producer);
  return splice.finish(producer, {consumer.dtype(), shape});
}

/// `takes(value)` says whether the backend of a fused node can run it.
template <class Takes>
constexpr Value fuse_once(Value value, Takes& takes) {
  if (!is<op::Elementwise>(value) || value.shape().elements() == 0) return {};
  std::vector<Value> operands = operands_of(value);
  // The latest producer is tried first. The other operands are computed before it, so they can be its side operands.
  std::ranges::sort(operands, std::ranges::greater{}, &Value::id);
  for (const bool elementwise : {true, false}) {
    for (const Value operand : operands) {
      const Node& node = node_of(operand);
      if (node.constant || std::cmp_not_equal(node.uses, std::ranges::count(operands, operand))) continue;
      const Value producer = before_reshapes(operand);
      if (is<op::Elementwise>(producer) != elementwise || !has_epilogue(node_of(producer).op)) continue;
      if (node_of(producer).backend != node_of(value).backend) continue;
      if (producer.shape().elements() != value.shape().elements()) continue;
      const Value fused = absorb(value, operand, producer);
      if (fused && takes(fused)) return reshape(fused, value.shape());
    }
  }
  return {};
}

/// Whether a primitive's epilogue narrows its result to bytes, only to store it as i32 again. That is the first part of
/// a quantised sum, and is better left to the step that adds, which then reads a quarter as much.
constexpr bool widens_its_bytes(Value fused) {
  const auto narrows = [](const Term& term) { return term.fn == Fn::cast && (term.type == i8 || term.type == u8); };
  return !is<op::Elementwise>(fused) && fused.dtype() == i32 &&
         std::ranges::any_of(fused.graph->terms(fused.id), narrows);
}

template <class Takes>
constexpr void fuse_elementwise(Graph& graph, Takes takes) {
  GraphEditor(graph).rewrite([&](Value value) { return fuse_once(value, takes); }, true);
}

}  // namespace nnrt::detail
