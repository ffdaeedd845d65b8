#pragma once

#include <algorithm>
#include <vector>

#include "nnrt/passes/match.hpp"

// Finds activations that a file spells out as several operators, and makes one function of each:
//
//   silu        x * sigmoid(x)
//   gelu        x * (erf(x / sqrt 2) + 1) / 2
//   gelu_tanh   x * (tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)) + 1) / 2
//   hard_swish  x * clamp(x + 3, 0, 6) / 6   or   x * clamp(x / 6 + 0.5, 0, 1)
//
// Exporters order and group the factors in any way. So each product is first taken apart into one number and a list of
// values. If there are two values, each is tried as x, with the other as the gate that x is multiplied by.

namespace nnrt::detail {

/// A product, taken apart into a number and at most four values.
struct Factors {
  double number = 1;
  std::vector<Value> values;

  explicit Factors(Value product) { add(product, 4); }

  /// Whether this is `k` times `x` to the power `power`.
  bool is(double k, Value x, std::ptrdiff_t power) const {
    return WithConstant{x, number}.if_near(k) && std::ssize(values) == power && std::ranges::count(values, x) == power;
  }

 private:
  void add(Value value, int depth) {
    const auto product = arguments_of(value, Fn::mul);
    if (const WithConstant part = scaled(value); depth > 0 && part.value) {
      number *= part.constant.number.real;
      add(part.value, depth - 1);
    } else if (depth > 0 && product && product->a.value && product->b.value) {
      add(product->a.value, depth - 1);
      add(product->b.value, depth - 1);
    } else if (const Value base = with_constant(value, Fn::pow).if_exactly(3)) {
      values.insert(values.end(), 3, base);
    } else {
      values.push_back(value);
    }
  }
};

/// x, if `value` is clamp(x, 0, high).
inline Value unclamped(Value value, double high) {
  return with_constant(with_constant(value, Fn::min).if_near(high), Fn::max).if_near(0);
}

/// Whether `value` is sqrt(2 / pi) * (x + 0.044715 * x^3).
inline bool is_tanh_argument(Value value, Value x) {
  const auto sum = arguments_of(scaled(value).if_near(0.7978845608), Fn::add);
  if (!sum || (sum->a.value != x && sum->b.value != x)) return false;
  return Factors(sum->a.value == x ? sum->b.value : sum->a.value).is(0.044715, x, 3);
}

/// The activation that `k` * `x` * `gate` is, if any.
inline Value gated_activation(double k, Value x, Value gate) {
  const WithConstant scale{x, k};
  if (scale.if_near(1) && argument_of(gate, Fn::sigmoid) == x) return silu(x);
  if (scale.if_near(1) && scaled(with_constant(unclamped(gate, 1), Fn::add).if_near(0.5)).if_near(1.0 / 6) == x) {
    return hard_swish(x);
  }
  if (scale.if_near(1.0 / 6) && with_constant(unclamped(gate, 6), Fn::add).if_near(3) == x) return hard_swish(x);
  const Value odd = scale.if_near(0.5) ? with_constant(gate, Fn::add).if_near(1) : Value{};
  if (scaled(argument_of(odd, Fn::erf)).if_near(0.7071067812) == x) return gelu(x);
  return is_tanh_argument(argument_of(odd, Fn::tanh), x) ? gelu_tanh(x) : Value{};
}

inline void recognize_activations(Graph& graph) {
  GraphEditor(graph).rewrite([](Value value) -> Value {
    if (!is<op::Elementwise>(value) || !is_float(value.dtype())) return {};
    const Factors product(value);
    for (std::size_t i = 0; i < 2 && product.values.size() == 2; ++i) {
      if (product.values[i].type() != value.type()) continue;
      if (const Value found = gated_activation(product.number, product.values[i], product.values[1 - i])) return found;
    }
    return {};
  });
}

}  // namespace nnrt::detail
