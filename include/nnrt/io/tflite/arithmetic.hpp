#pragma once

// Lowers TFLite's elementwise operators, and the activations that other operators fuse.

#include <cmath>
#include <optional>

#include "nnrt/graph/layers/quantized/elementwise.hpp"
#include "nnrt/graph/layers/quantized/fixed_point.hpp"
#include "nnrt/io/tflite/call.hpp"

namespace nnrt::detail::tflite {

enum ActivationCode { no_activation, relu_code, relu_n1_to_1_code, relu6_code, tanh_code };

inline int fused_activation(const TfliteCall& n) { return n.options().integer("fused_activation_function"); }

inline Value activate(const TfliteCall& n, Value x, int activation) {
  switch (activation) {
    case no_activation: return x;
    case relu_code: return relu(x);
    case relu_n1_to_1_code: return clamp(x, -1, 1);
    case relu6_code: return bounded_relu(x);
    case tanh_code: return tanh(x);
    default: n.unsupported("the fused activation ", activation);
  }
}

/// Describes the quantised result of an operator, with its activation as bounds on the values.
inline Output bounded(const TfliteCall& n, int activation) {
  if (activation < no_activation || activation > relu6_code) n.unsupported("the fused activation ", activation);
  Output output = n.output();
  if (activation != no_activation) output.low = activation == relu_n1_to_1_code ? -1 : 0;
  if (activation > relu_code) output.high = activation == relu6_code ? 6 : 1;
  return output;
}

template <Value (*layer)(Value)>
Value unary(const TfliteCall& n) {
  return n.is_quantized() ? quantized::map(n.operand(0), n.output(), layer).value : layer(n[0]);
}

template <Fn fn>
Value function(Value x) {
  return apply(fn, {x});
}

/// On i16, TFLite first brings the input to steps of 1/12288 with a 15-bit factor, which shows where tanh is steep.
inline Value lower_tanh(const TfliteCall& n) {
  if (!n.is_quantized() || n[0].dtype() != i16) return unary<tanh>(n);
  constexpr double steps = 12288;
  const Multiplier factor(n.operand(0).scale() * steps);
  const Value all = cast(all_values(n.graph(), i16), i64);
  const Value x = apply(Fn::requantize_up, {all, factor.mantissa >> 16 << 16, factor.shift});
  return gather(quantized::quantize(tanh(cast(x, f32) / steps), n.output()).value, n[0]);
}

inline Value clamp_to(const TfliteCall& n, float low, float high) {
  if (!n.is_quantized()) return high == infinity ? maximum(n[0], low) : clamp(n[0], low, high);
  Output output = n.output();
  output.low = low;
  output.high = high;
  return quantized::requantize(n.operand(0), output).value;
}

using PlainBinary = Value (*)(Argument, Argument);
using QuantizedBinary = quantized::Operand (*)(const quantized::Operand&, const quantized::Operand&, const Output&);

/// An operator of two inputs. If it has no `integer` form, quantised inputs are looked up in a table made at load.
inline Value binary(const TfliteCall& n, PlainBinary plain, QuantizedBinary integer = nullptr,
                    int activation = no_activation) {
  if (!n.is_quantized()) return activate(n, plain(n[0], n[1]), activation);
  const Output output = bounded(n, activation);
  return (integer != nullptr ? integer(n.operand(0), n.operand(1), output)
                             : quantized::map(n.operand(0), n.operand(1), output, plain))
      .value;
}

/// The exponent of a scale that is a power of two, to within TFLite's tolerance.
inline std::optional<int> exponent_of(float scale) {
  const float exponent = std::log2(scale);
  if (!(std::abs(exponent - std::round(exponent)) < 1e-3F)) return std::nullopt;
  return static_cast<int>(std::round(exponent));
}

/// ADD and SUB. The option `pot_scale_int16` selects other arithmetic for i16 whose scales are all powers of two: the
/// finer input is rounded to the output's scale first, and not after the sum.
inline Value add_or_subtract(const TfliteCall& n, PlainBinary plain, QuantizedBinary integer) {
  const int activation = fused_activation(n);
  if (n.options().flag("pot_scale_int16") && n.is_quantized() && n[0].dtype() == i16) {
    const Output output = bounded(n, activation);
    const auto right_shift = [&](int i) {  // negative if that arithmetic does not apply
      const std::optional<int> from = exponent_of(n.operand(i).scale());
      const std::optional<int> to = exponent_of(output.scale);
      return from && to && n.operand(i).zero_point() == 0 && n[i].dtype() == i16 ? std::min(*to - *from, 30) : -1;
    };
    if (std::min(right_shift(0), right_shift(1)) == 0) {
      const auto steps = [&](int i) { return fixed::shift_down(cast(n[i], i32), right_shift(i)); };
      return finish(plain(steps(0), steps(1)), output).value;
    }
  }
  return binary(n, plain, integer, activation);
}

/// TFLite rounds the real values of 8-bit inputs to multiples of 1/256 before it compares them, and accepts only scales
/// below 1 for that. All other quantised inputs are compared exactly.
template <PlainBinary comparison>
Value compare(const TfliteCall& n) {
  if (!n.is_quantized()) return comparison(n[0], n[1]);
  const quantized::Operand a = n.operand(0);
  const quantized::Operand b = n.operand(1).with(n[1]);
  if (!are_bytes(a, b) || std::max(a.scale(), b.scale()) >= 1) return quantized::compare(a, b, comparison);
  const auto rounded = [](const quantized::Operand& x) {
    return rescale(centered(x) * 256, x.scale(), quantized::Rounding::tflite, largest_offset(x) * 256);
  };
  return comparison(rounded(a), rounded(b));
}

inline Value lower_add_n(const TfliteCall& n) {
  Value total = n[0];
  for (std::size_t i = 1; i < n.inputs().size(); ++i) total = total + n[i];
  return total;
}

inline Value lower_leaky_relu(const TfliteCall& n) {
  const auto slope = n.options().real("alpha");
  return n.is_quantized() ? quantized::leaky_relu(n.operand(0), slope, n.output()).value : leaky_relu(n[0], slope);
}

/// If the condition is a vector and the other inputs have more axes, each of its entries chooses a whole row.
inline Value lower_select(const TfliteCall& n) {
  const bool by_row = n[0].rank() == 1 && n[1].rank() > 1;
  return where(by_row ? reshape(n[0], Shape::filled(n[1].rank(), 1).with(0, -1)) : n[0], n[1], n[2]);
}

inline constexpr OperatorRow arithmetic_operators[] = {
    {"ABS", computed, unary<abs>},
    {"ADD", computed, [](const TfliteCall& n) { return add_or_subtract(n, nnrt::operator+, quantized::add); }},
    {"ADD_N", refused, lower_add_n},
    {"ATAN2", refused,
     [](const TfliteCall& n) {
       return apply(Fn::atan2, {n[0], n[1]});
     }},
    {"BITWISE_XOR", refused,
     [](const TfliteCall& n) {
       return apply(Fn::bit_xor, {n[0], n[1]});
     }},
    {"CEIL", computed, unary<ceil>},
    {"COS", computed, unary<cos>},
    {"DIV", computed,
     [](const TfliteCall& n) { return binary(n, nnrt::operator/, quantized::divide, fused_activation(n)); }},
    {"ELU", computed,
     [](const TfliteCall& n) {
       return n.is_quantized() ? quantized::map(n.operand(0), n.output(), [](Value x) { return elu(x); }).value
                               : elu(n[0]);
     }},
    {"EQUAL", computed, compare<equal>},
    {"EXP", computed, unary<exp>},
    {"FLOOR", computed, unary<floor>},
    {"FLOOR_DIV", computed, [](const TfliteCall& n) { return binary(n, floor_div); }},
    {"FLOOR_MOD", computed, [](const TfliteCall& n) { return binary(n, floor_mod); }},
    {"GELU", computed,
     [](const TfliteCall& n) { return n.options().flag("approximate") ? unary<gelu_tanh>(n) : unary<gelu>(n); }},
    {"GREATER", computed, compare<greater>},
    {"GREATER_EQUAL", computed, compare<greater_equal>},
    {"HARD_SWISH", computed, unary<hard_swish>},
    {"LEAKY_RELU", computed, lower_leaky_relu},
    {"LESS", computed, compare<less>},
    {"LESS_EQUAL", computed, compare<less_equal>},
    {"LOG", computed, unary<log>},
    {"LOGICAL_AND", refused, [](const TfliteCall& n) { return logical_and(n[0], n[1]); }},
    {"LOGICAL_NOT", refused, [](const TfliteCall& n) { return logical_not(n[0]); }},
    {"LOGICAL_OR", refused, [](const TfliteCall& n) { return logical_or(n[0], n[1]); }},
    {"LOGISTIC", computed, unary<sigmoid>},
    {"MAXIMUM", kept, [](const TfliteCall& n) { return maximum(n[0], n[1]); }},
    {"MINIMUM", kept, [](const TfliteCall& n) { return minimum(n[0], n[1]); }},
    {"MUL", computed,
     [](const TfliteCall& n) { return binary(n, nnrt::operator*, quantized::multiply, fused_activation(n)); }},
    {"NEG", computed, unary<function<Fn::neg>>},
    {"NOT_EQUAL", computed, compare<not_equal>},
    {"POW", computed, [](const TfliteCall& n) { return binary(n, pow); }},
    {"PRELU", computed,
     [](const TfliteCall& n) {
       return n.is_quantized() ? quantized::prelu(n.operand(0), n.operand(1), n.output()).value : prelu(n[0], n[1]);
     }},
    {"RELU", computed, [](const TfliteCall& n) { return clamp_to(n, 0, infinity); }},
    {"RELU6", computed, [](const TfliteCall& n) { return clamp_to(n, 0, 6); }},
    {"RELU_0_TO_1", computed, [](const TfliteCall& n) { return clamp_to(n, 0, 1); }},
    {"RELU_N1_TO_1", computed, [](const TfliteCall& n) { return clamp_to(n, -1, 1); }},
    {"RIGHT_SHIFT", refused,
     [](const TfliteCall& n) {
       return apply(Fn::shift_right, {n[0], n[1]});
     }},
    {"ROUND", computed, unary<round>},
    {"RSQRT", computed, unary<rsqrt>},
    {"SELECT", kept, lower_select},
    {"SELECT_V2", kept, [](const TfliteCall& n) { return where(n[0], n[1], n[2]); }},
    {"SIGN", computed, unary<sign>},
    {"SIN", computed, unary<sin>},
    {"SQRT", computed, unary<sqrt>},
    {"SQUARE", computed, unary<square>},
    {"SQUARED_DIFFERENCE", computed,
     [](const TfliteCall& n) { return binary(n, squared_difference, quantized::squared_difference); }},
    {"SUB", computed, [](const TfliteCall& n) { return add_or_subtract(n, nnrt::operator-, quantized::subtract); }},
    {"TANH", computed, lower_tanh},
};

}  // namespace nnrt::detail::tflite
