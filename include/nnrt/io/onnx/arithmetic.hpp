#pragma once

#include <limits>

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/io/onnx/call.hpp"

// Elementwise operators.

namespace nnrt::detail::onnx {

template <Fn fn>
Value unary(const Call& n) {
  return apply(fn, {n[0]});
}

/// Before opset 7, an attribute said where the second operand lines up with the first.
inline Value second_operand(const Call& n) {
  if (!n.has("broadcast") || !n.has("axis")) return n[1];
  return reshape(n[1], n[1].shape() + Shape::filled(n[0].rank() - n.axis({}) - n[1].rank(), 1));
}

template <Fn fn>
Value binary(const Call& n) {
  return apply(fn, {n[0], second_operand(n)});
}

template <Fn fn>
Value variadic(const Call& n) {
  Value y = n[0];
  for (std::size_t i = 1; i < n.inputs().size(); ++i) y = apply(fn, {y, n[i]});
  return y;
}

inline Value lower_pow(const Call& n) {
  const Value x = n[0];
  if (const auto exponent = n[1].scalar(); exponent && n[1].rank() <= x.rank() && n[1].shape().elements() == 1) {
    if (exponent->real == 2) return square(x);
    if (exponent->real == 3) return square(x) * x;
  }
  const DType common = x.dtype() == n[1].dtype()                       ? x.dtype()
                       : is_float(x.dtype()) || is_float(n[1].dtype()) ? f32
                                                                       : i64;
  return cast(pow(cast(x, common), cast(second_operand(n), common)), x.dtype());
}

inline Value lower_clip(const Call& n) {
  Value y = n[0];
  if (n.has("min")) y = maximum(y, n.real("min"));
  if (n.optional_input(1)) y = maximum(y, n[1]);
  if (n.has("max")) y = minimum(y, n.real("max"));
  return n.optional_input(2) ? minimum(y, n[2]) : y;
}

inline Value lower_is_inf(const Call& n) {
  const Value never = n.graph().fill(boolean, n[0].shape(), 0);
  return logical_or(n.flag("detect_positive", true) ? equal(n[0], infinity) : never,
                    n.flag("detect_negative", true) ? equal(n[0], -infinity) : never);
}

inline Value lower_shrink(const Call& n) {
  const Value x = cast(n[0], f32);
  const float bound = n.real("lambd", 0.5F);
  const float bias = n.real("bias", 0);
  return cast(where(less(x, -bound), x + bias, where(greater(x, bound), x - bias, 0)), n[0].dtype());
}

inline Results lower_dropout(const Call& n) {
  if (n.number(2, 0).integer != 0 && n.number(1, 0.5).real != 0) n.unsupported("training mode");
  return {n[0], n.graph().fill(n.opset() < 10 ? n[0].dtype() : boolean, n[0].shape(), 1)};
}

inline constexpr Operator arithmetic_operators[] = {
    {"Abs", unary<Fn::abs>},
    {"Acos", unary<Fn::acos>},
    {"Acosh", unary<Fn::acosh>},
    {"Add", binary<Fn::add>},
    {"And", binary<Fn::bit_and>},
    {"Asin", unary<Fn::asin>},
    {"Asinh", unary<Fn::asinh>},
    {"Atan", unary<Fn::atan>},
    {"Atanh", unary<Fn::atanh>},
    {"BitShift",
     [](const Call& n) {
       return apply(n.choice("direction", {"LEFT", "RIGHT"}) == 0 ? Fn::shift_left : Fn::shift_right, {n[0], n[1]});
     }},
    {"BitwiseAnd", binary<Fn::bit_and>},
    {"BitwiseNot",
     [](const Call& n) {
       return apply(Fn::bit_xor, {n[0], n[0].dtype() == u8 ? 255 : -1});
     }},
    {"BitwiseOr", binary<Fn::bit_or>},
    {"BitwiseXor", binary<Fn::bit_xor>},
    {"Cast", [](const Call& n) { return cast(n[0], n.dtype("to")); }, "double is computed as f32"},
    {"CastLike", [](const Call& n) { return cast(n[0], n[1].dtype()); }},
    {"Ceil", unary<Fn::ceil>},
    {"Celu", [](const Call& n) { return elu(n[0] / n.real("alpha", 1)) * n.real("alpha", 1); }},
    {"Clip", lower_clip},
    {"Cos", unary<Fn::cos>},
    {"Cosh", unary<Fn::cosh>},
    {"Div", binary<Fn::div>},
    {"Dropout", lower_dropout, "not in training mode"},
    {"Elu", [](const Call& n) { return elu(n[0], n.real("alpha", 1)); }},
    {"Equal", binary<Fn::equal>},
    {"Erf", unary<Fn::erf>},
    {"Exp", unary<Fn::exp>},
    {"Floor", unary<Fn::floor>},
    {"Gelu",
     [](const Call& n) {
       return n.choice("approximate", {"none", "tanh"}) == 0 ? gelu(n[0]) : gelu_tanh(n[0]);
     }},
    {"Greater", [](const Call& n) { return greater(n[0], second_operand(n)); }},
    {"GreaterOrEqual", [](const Call& n) { return greater_equal(n[0], n[1]); }},
    {"HardSigmoid", [](const Call& n) { return hard_sigmoid(n[0], n.real("alpha", 0.2F), n.real("beta", 0.5F)); }},
    {"HardSwish", unary<Fn::hard_swish>},
    {"Identity", [](const Call& n) { return n[0]; }},
    {"IsInf", lower_is_inf},
    {"IsNaN", unary<Fn::is_nan>},
    {"LeakyRelu", [](const Call& n) { return leaky_relu(n[0], n.real("alpha", 0.01F)); }},
    {"Less", binary<Fn::less>},
    {"LessOrEqual", binary<Fn::less_equal>},
    {"Log", unary<Fn::log>},
    {"Max", variadic<Fn::max>},
    {"Mean", [](const Call& n) { return variadic<Fn::add>(n) / n.inputs().size(); }},
    {"Min", variadic<Fn::min>},
    {"Mish", [](const Call& n) { return n[0] * tanh(softplus(n[0])); }},
    {"Mod",
     [](const Call& n) {
       return apply(n.flag("fmod") ? Fn::remainder : Fn::floor_mod, {n[0], n[1]});
     }},
    {"Mul", binary<Fn::mul>},
    {"Neg", unary<Fn::neg>},
    {"Not", [](const Call& n) { return logical_not(n[0]); }},
    {"Or", binary<Fn::bit_or>},
    {"Pow", lower_pow},
    {"PRelu",
     [](const Call& n) {
       const bool by_channel = n.opset() < 7 && n[1].rank() == 1;
       return prelu(n[0], by_channel ? reshape(n[1], n[1].shape() + Shape::filled(n[0].rank() - 2, 1)) : n[1]);
     }},
    {"Reciprocal", [](const Call& n) { return 1 / n[0]; }},
    {"Relu", [](const Call& n) { return relu(n[0]); }},
    {"Round", unary<Fn::round>},
    {"Selu", [](const Call& n) { return elu(n[0], n.real("alpha", 1.6732632F)) * n.real("gamma", 1.050701F); }},
    {"Shrink", lower_shrink},
    {"Sigmoid", unary<Fn::sigmoid>},
    {"Sign", unary<Fn::sign>},
    {"Sin", unary<Fn::sin>},
    {"Sinh", unary<Fn::sinh>},
    {"Softplus", unary<Fn::softplus>},
    {"Softsign", [](const Call& n) { return n[0] / (abs(n[0]) + 1); }},
    {"Sqrt", unary<Fn::sqrt>},
    {"Sub", binary<Fn::sub>},
    {"Sum", variadic<Fn::add>},
    {"Swish",
     [](const Call& n) { return n.real("alpha", 1) == 1 ? silu(n[0]) : n[0] * sigmoid(n[0] * n.real("alpha")); }},
    {"Tan", unary<Fn::tan>},
    {"Tanh", unary<Fn::tanh>},
    {"ThresholdedRelu", [](const Call& n) { return where(greater(n[0], n.real("alpha", 1)), n[0], 0); }},
    {"Where", [](const Call& n) { return where(n[0], n[1], n[2]); }},
    {"Xor", binary<Fn::bit_xor>},
    {"com.microsoft.BiasGelu", [](const Call& n) { return gelu(n[0] + n[1]); }},
    {"com.microsoft.FastGelu", [](const Call& n) { return gelu_tanh(n.optional_input(1) ? n[0] + n[1] : n[0]); }},
    {"com.microsoft.Gelu", unary<Fn::gelu>},
    {"com.microsoft.QuickGelu", [](const Call& n) { return n[0] * sigmoid(n[0] * n.real("alpha", 1.702F)); }},
};

}  // namespace nnrt::detail::onnx
