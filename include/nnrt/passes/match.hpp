#pragma once

#include <optional>
#include <vector>

#include "nnrt/graph/editor.hpp"
#include "nnrt/graph/layers/elementwise.hpp"
#include "nnrt/graph/layers/views.hpp"

// Helpers with which passes match patterns in a graph that is not fused yet. Most accept an empty value and then report
// no match, so a pattern can be written as nested calls with one check at the end.

namespace nnrt::detail {

constexpr const Node& node_of(Value value) { return (*value.graph)[value.id]; }
constexpr bool has_one_use(Value value) { return value && node_of(value).uses == 1; }

template <class T>
constexpr bool is(Value value) {
  return value && node_of(value).op.index() == op_index<T>;
}

constexpr std::vector<Value> operands_of(Value value) {
  std::vector<Value> operands;
  for (const NodeId id : value.graph->operands(value.id)) operands.push_back({value.graph, id});
  return operands;
}

/// The node of `value` again, on other operands and with another shape.
constexpr Value with_operands(Value value, const std::vector<Value>& operands, const Shape& shape) {
  const std::span<const Term> old_terms = value.graph->terms(value.id);
  const std::vector<Term> terms(old_terms.begin(), old_terms.end());
  Node node = node_of(value);
  node.type.shape = shape;
  return value.graph->add_like(node, operands, terms);
}

/// Reshapes a side operand for an expression whose own shape changes from `from` to `to`. The result is empty if no
/// shape of the operand would broadcast to the same elements.
constexpr Value regrid(Value side, const Shape& from, Shape to) {
  if (from == to) return side;
  const auto view = View::dense(side.type()).broadcast_to(from).reshaped(to);
  if (!view) return {};
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (view->strides[axis] == 0) to[axis] = 1;
  }
  return reshape(side, to);
}

/// The arguments of one elementwise function.
struct FunctionArguments {
  Argument a = 0;
  Argument b = 0;
  Argument c = 0;
};

constexpr std::optional<FunctionArguments> arguments_of(Value value, Fn fn) {
  if (!is<op::Elementwise>(value)) return std::nullopt;
  const std::span<const Term> terms = value.graph->terms(value.id);
  if (terms.back().fn != fn || std::ssize(terms) != function_of(fn).arity + 1) return std::nullopt;
  const auto argument = [&](int i) -> Argument {
    if (i >= function_of(fn).arity) return 0;
    const Term& leaf = terms[terms.back().args[i]];
    if (leaf.fn == Fn::constant) return leaf.value;
    const Value operand = value.operand(leaf.args[0]);
    if (const auto number = operand.scalar()) return *number;
    return operand;
  };
  return FunctionArguments{argument(0), argument(1), argument(2)};
}

/// x, if `value` is fn(x).
constexpr Value argument_of(Value value, Fn fn) {
  const auto call = arguments_of(value, fn);
  return call ? call->a.value : Value{};
}

/// A value, and the constant that a function combines it with.
struct WithConstant {
  Value value;
  Argument constant = 0;

  constexpr bool is_number() const { return value && !constant.value; }
  /// The value, if the constant is exactly `number`.
  constexpr Value if_exactly(double number) const {
    return is_number() && constant.number.real == number ? value : Value{};
  }
  /// The value, if the constant is `number` to the precision of the value's own type. For f16 that is one rounding.
  /// For f32 it is a few, since exporters compute constants in f32 or write them with six or seven digits.
  constexpr Value if_near(double number) const {
    if (!is_number()) return {};
    const double allowed = number * (value.dtype() == f16 ? 5e-4 : 1e-6);
    const double error = constant.number.real - number;
    return error * error <= allowed * allowed ? value : Value{};
  }
};

/// x and k, if `value` is fn(x, k) for a constant k that does not enlarge x, or fn(k, x) where that is the same.
constexpr WithConstant with_constant(Value value, Fn fn) {
  const auto call = arguments_of(value, fn);
  if (!call) return {};
  const auto fits = [&](const Argument& x, const Argument& k) {
    return x.value && !x.value.is_constant() && (!k.value || k.value.is_constant()) && x.value.shape() == value.shape();
  };
  if (fits(call->a, call->b)) return {call->a.value, call->b};
  const bool commutes = fn == Fn::add || fn == Fn::mul || fn == Fn::min || fn == Fn::max;
  return commutes && fits(call->b, call->a) ? WithConstant{call->b.value, call->a} : WithConstant{};
}

/// x and k, if `value` is x * k or x / (1 / k) for a number k.
constexpr WithConstant scaled(Value value) {
  if (!value || !is_float(value.dtype())) return {};
  if (const WithConstant product = with_constant(value, Fn::mul); product.is_number()) return product;
  const WithConstant quotient = with_constant(value, Fn::div);
  if (!quotient.is_number() || quotient.constant.number.real == 0) return {};
  return {quotient.value, 1 / quotient.constant.number.real};
}

}  // namespace nnrt::detail
