#pragma once

#include "nnrt/passes/match.hpp"

// Finds normalisations that a file spells out, and makes one primitive of each:
//
//   d / sqrt(mean(d^2) + epsilon)     becomes     normalize(d)
//
// The match starts at the division and works backwards. It is layer norm if d is x - mean(x) over the same axes, and
// RMS norm if not. The division may be a product with the reciprocal root, and d^2 may be a power or a product.

namespace nnrt::detail {

/// d, if `square` is d * d or d^2.
inline Value square_root_of(Value square) {
  const auto product = arguments_of(square, Fn::mul);
  if (product && product->a.value == product->b.value) return product->a.value;
  return with_constant(square, Fn::pow).if_exactly(2);
}

/// What is under the root, if `value` is 1 / sqrt(...).
inline Value under_reciprocal_root(Value value) {
  if (const Value radicand = argument_of(value, Fn::rsqrt)) return radicand;
  if (const Value radicand = with_constant(value, Fn::pow).if_exactly(-0.5)) return radicand;
  const auto quotient = arguments_of(value, Fn::div);
  if (!quotient || quotient->a.value || quotient->a.number.real != 1) return {};
  return argument_of(quotient->b.value, Fn::sqrt);
}

inline std::optional<op::Reduce> mean_of(Value value) {
  const auto reduce = value ? value.made_by<op::Reduce>() : std::nullopt;
  return reduce && reduce->kind == op::Reduce::mean ? reduce : std::nullopt;
}

/// x, if `difference` is x - mean(x) over the axes of `like`.
inline Value uncentered(Value difference, const op::Reduce& like) {
  const auto call = arguments_of(difference, Fn::sub);
  const auto mean = call ? mean_of(call->b.value) : std::nullopt;
  const bool centers = mean && mean->first == like.first && mean->last == like.last;
  return centers && call->b.value.operand(0) == call->a.value ? call->a.value : Value{};
}

/// The primitive for numerator / sqrt(radicand), if that is a normalisation.
inline Value normalized(Value numerator, Value radicand) {
  const WithConstant variance = with_constant(radicand, Fn::add);
  const auto mean = variance.is_number() ? mean_of(variance.value) : std::nullopt;
  if (!numerator || !mean) return {};
  const Value deviation = square_root_of(variance.value.operand(0));
  const Value x = uncentered(numerator, *mean);
  if (deviation != numerator && (!x || uncentered(deviation, *mean) != x)) return {};
  const op::Normalize op{{}, mean->first, mean->last, variance.constant.number.as<float>(), static_cast<bool>(x)};
  return numerator.graph->add(op, {x ? x : numerator});
}

inline void recognize_norms(Graph& graph) {
  GraphEditor(graph).rewrite([](Value value) -> Value {
    Value found;
    if (const auto quotient = arguments_of(value, Fn::div)) {
      found = normalized(quotient->a.value, argument_of(quotient->b.value, Fn::sqrt));
    } else if (const auto product = arguments_of(value, Fn::mul)) {
      found = normalized(product->a.value, under_reciprocal_root(product->b.value));
      if (!found) found = normalized(product->b.value, under_reciprocal_root(product->a.value));
    }
    return found && found.type() == value.type() ? found : Value{};
  });
}

}  // namespace nnrt::detail
