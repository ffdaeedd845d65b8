#pragma once

#include "nnrt/graph/layers/quantized/elementwise.hpp"
#include "nnrt/io/tflite/call.hpp"

// Elementwise operators, and the activations that others fuse.

namespace nnrt::detail::tflite {

enum ActivationCode { no_activation, relu_code, relu_n1_to_1_code, relu6_code, tanh_code };

inline Value activate(const Call& n, Value x, int activation) {
  switch (activation) {
    case no_activation: return x;
    case relu_code: return relu(x);
    case relu_n1_to_1_code: return clamp(x, -1, 1);
    case relu6_code: return bounded_relu(x);
    case tanh_code: return tanh(x);
    default: n.unsupported("the fused activation ", activation);
  }
}

/// The quantised result, with an activation as its bounds.
inline Output bounded(const Call& n, int activation) {
  if (activation < no_activation || activation > relu6_code) n.unsupported("the fused activation ", activation);
  Output output = n.output();
  if (activation != no_activation) output.low = activation == relu_n1_to_1_code ? -1 : 0;
  if (activation > relu_code) output.high = activation == relu6_code ? 6 : 1;
  return output;
}

template <Value (*layer)(Value)>
Value unary(const Call& n) {
  return n.is_quantized() ? quantized::map(n.operand(0), n.output(), layer).value : layer(n[0]);
}

template <Fn fn>
Value function(Value x) {
  return apply(fn, {x});
}

/// On i16, TFLite first brings the input to steps of 1/12288 with a 15-bit factor, which shows where tanh is steep.
inline Value lower_tanh(const Call& n) {
  if (!n.is_quantized() || n[0].dtype() != i16) return unary<tanh>(n);
  constexpr double steps = 12288;
  const Multiplier factor(n.operand(0).scale() * steps);
  const Value all = cast(all_values(n.graph(), i16), i64);
  const Value x = apply(Fn::requantize_up, {all, factor.mantissa >> 16 << 16, factor.shift});
  return gather(quantized::quantize(tanh(cast(x, f32) / steps), n.output()).value, n[0]);
}

inline Value clamp_to(const Call& n, float low, float high) {
  if (!n.is_quantized()) return high == infinity ? maximum(n[0], low) : clamp(n[0], low, high);
  Output output = n.output();
  output.low = low;
  output.high = high;
  return quantized::requantize(n.operand(0), output).value;
}

using PlainBinary = Value (*)(Argument, Argument);
using QuantizedBinary = Operand (*)(const Operand&, const Operand&, const Output&);

/// Without an integer form, quantised operands go through a table.
inline Value binary(const Call& n, PlainBinary plain, QuantizedBinary integer = nullptr,
                    int activation = no_activation) {
  if (!n.is_quantized()) return activate(n, plain(n[0], n[1]), activation);
  const Output output = bounded(n, activation);
  return (integer != nullptr ? integer(n.operand(0), n.operand(1), output)
                             : quantized::map(n.operand(0), n.operand(1), output, plain))
      .value;
}

template <PlainBinary comparison>
Value compare(const Call& n) {
  // TFLite rounds quantised operands to steps of 1/256 first.
  const auto side = [&](int i) {
    return n.is_quantized() ? rescale(centered(n.operand(i)) * 256, n.operand(i).scale()) : n[i];
  };
  return comparison(side(0), side(1));
}

inline Value lower_add_n(const Call& n) {
  Value total = n[0];
  for (std::size_t i = 1; i < n.inputs().size(); ++i) total = total + n[i];
  return total;
}

inline Value lower_quantize(const Call& n) {
  if (n.is_quantized()) return quantized::requantize(n.operand(0), n.output()).value;
  return quantized::quantize(n[0], n.result().dtype(), n.result().quantization).value;
}

inline Value lower_leaky_relu(const Call& n) {
  const auto slope = n.options().get<float>(0);
  return n.is_quantized() ? quantized::leaky_relu(n.operand(0), slope, n.output()).value : leaky_relu(n[0], slope);
}

/// A vector may choose between whole rows.
inline Value lower_select(const Call& n) {
  const bool by_row = n[0].rank() == 1 && n[1].rank() > 1;
  return where(by_row ? reshape(n[0], Shape::filled(n[1].rank(), 1).with(0, -1)) : n[0], n[1], n[2]);
}

inline constexpr Operator arithmetic_operators[] = {
    {"ABS", computed, unary<abs>},
    {"ADD", computed, [](const Call& n) { return binary(n, nnrt::operator+, quantized::add, n.options().byte(0)); }},
    {"ADD_N", refused, lower_add_n},
    {"ATAN2", refused,
     [](const Call& n) {
       return apply(Fn::atan2, {n[0], n[1]});
     }},
    {"BITWISE_XOR", refused,
     [](const Call& n) {
       return apply(Fn::bit_xor, {n[0], n[1]});
     }},
    {"CAST", kept, [](const Call& n) { return cast(n[0], n.result().dtype()); }},
    {"CEIL", computed, unary<ceil>},
    {"COS", computed, unary<cos>},
    {"DEQUANTIZE", computed, [](const Call& n) { return cast(n.real(0), f32); }},
    {"DIV", computed, [](const Call& n) { return binary(n, nnrt::operator/, quantized::divide, n.options().byte(0)); }},
    {"ELU", computed,
     [](const Call& n) {
       return n.is_quantized() ? quantized::map(n.operand(0), n.output(), [](Value x) { return elu(x); }).value
                               : elu(n[0]);
     }},
    {"EQUAL", computed, compare<equal>},
    {"EXP", computed, unary<exp>},
    {"FLOOR", computed, unary<floor>},
    {"FLOOR_DIV", computed, [](const Call& n) { return binary(n, floor_div); }},
    {"FLOOR_MOD", computed, [](const Call& n) { return binary(n, floor_mod); }},
    {"GELU", computed, [](const Call& n) { return n.options().flag(0) ? unary<gelu_tanh>(n) : unary<gelu>(n); }},
    {"GREATER", computed, compare<greater>},
    {"GREATER_EQUAL", computed, compare<greater_equal>},
    {"HARD_SWISH", computed, unary<hard_swish>},
    {"LEAKY_RELU", computed, lower_leaky_relu},
    {"LESS", computed, compare<less>},
    {"LESS_EQUAL", computed, compare<less_equal>},
    {"LOG", computed, unary<log>},
    {"LOGICAL_AND", refused, [](const Call& n) { return logical_and(n[0], n[1]); }},
    {"LOGICAL_NOT", refused, [](const Call& n) { return logical_not(n[0]); }},
    {"LOGICAL_OR", refused, [](const Call& n) { return logical_or(n[0], n[1]); }},
    {"LOGISTIC", computed, unary<sigmoid>},
    {"MAXIMUM", kept, [](const Call& n) { return maximum(n[0], n[1]); }},
    {"MINIMUM", kept, [](const Call& n) { return minimum(n[0], n[1]); }},
    {"MUL", computed,
     [](const Call& n) { return binary(n, nnrt::operator*, quantized::multiply, n.options().byte(0)); }},
    {"NEG", computed, unary<function<Fn::neg>>},
    {"NOT_EQUAL", computed, compare<not_equal>},
    {"POW", computed, [](const Call& n) { return binary(n, pow); }},
    {"PRELU", computed,
     [](const Call& n) {
       return n.is_quantized() ? quantized::prelu(n.operand(0), n.operand(1), n.output()).value : prelu(n[0], n[1]);
     }},
    {"QUANTIZE", computed, lower_quantize},
    {"RELU", computed, [](const Call& n) { return clamp_to(n, 0, infinity); }},
    {"RELU6", computed, [](const Call& n) { return clamp_to(n, 0, 6); }},
    {"RELU_0_TO_1", computed, [](const Call& n) { return clamp_to(n, 0, 1); }},
    {"RELU_N1_TO_1", computed, [](const Call& n) { return clamp_to(n, -1, 1); }},
    {"RIGHT_SHIFT", refused,
     [](const Call& n) {
       return apply(Fn::shift_right, {n[0], n[1]});
     }},
    {"ROUND", computed, unary<round>},
    {"RSQRT", computed, unary<rsqrt>},
    {"SELECT", kept, lower_select},
    {"SELECT_V2", kept, [](const Call& n) { return where(n[0], n[1], n[2]); }},
    {"SIGN", computed, unary<sign>},
    {"SIN", computed, unary<sin>},
    {"SQRT", computed, unary<sqrt>},
    {"SQUARE", computed, unary<square>},
    {"SQUARED_DIFFERENCE", computed,
     [](const Call& n) { return binary(n, squared_difference, quantized::squared_difference); }},
    {"SUB", computed,
     [](const Call& n) { return binary(n, nnrt::operator-, quantized::subtract, n.options().byte(0)); }},
    {"TANH", computed, lower_tanh},
};

}  // namespace nnrt::detail::tflite
