#pragma once

#include <cmath>
#include <limits>

#include "nnrt/graph/layers/blocks.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers ONNX's elementwise operators: arithmetic, comparisons, activations and casts.

namespace nnrt::detail::onnx {

template <Fn fn>
Value unary(const NodeLowering& n) {
  return apply(fn, {n[0]});
}

/// Before opset 7, an attribute said where the second operand lines up with the first.
inline Value second_operand(const NodeLowering& n) {
  if (!n.has("axis") || (n.opset() >= 7 && !n.has("broadcast"))) return n[1];
  const std::int64_t axis = n.integer("axis");
  if (!n.flag("broadcast")) return n[1];
  return reshape(n[1], n[1].shape() + Shape::filled(n[0].rank() - resolve_axis(n[0], axis) - n[1].rank(), 1));
}

template <Fn fn>
Value binary(const NodeLowering& n) {
  return apply(fn, {n[0], second_operand(n)});
}

template <Fn fn>
Value variadic(const NodeLowering& n) {
  Value y = n[0];
  for (std::size_t i = 1; i < n.inputs().size(); ++i) y = apply(fn, {y, n[i]});
  return y;
}

/// The sum is taken in f32, since it may pass the range of f16 when the mean does not.
inline Value lower_mean(const NodeLowering& n) {
  Value total = cast(require_float(n[0]), f32);
  for (std::size_t i = 1; i < n.inputs().size(); ++i) total = total + cast(n[i], f32);
  return cast(total / n.inputs().size(), n[0].dtype());
}

inline Value lower_pow(const NodeLowering& n) {
  const Value x = n[0];
  const Value y = second_operand(n);
  if (const auto exponent = y.scalar(); exponent && y.rank() <= x.rank() && y.shape().elements() == 1) {
    if (exponent->real == 2) return square(x);
    if (exponent->real == 3) return square(x) * x;
  }
  if (x.dtype() == y.dtype()) return pow(x, y);
  const auto power_in = [&](DType common) { return cast(pow(cast(x, common), cast(y, common)), x.dtype()); };
  if (is_float(x.dtype())) return power_in(f32);
  if (!is_float(y.dtype())) return power_in(i64);
  // A whole exponent keeps every bit of an integer base; f32 would keep 24.
  return where(equal(floor(y), y), power_in(i64), power_in(f32));
}

inline Value lower_clip(const NodeLowering& n) {
  Value y = n[0];
  if (n.has("min")) y = maximum(y, n.real("min"));
  if (n.optional_input(1)) y = maximum(y, n[1]);
  if (n.has("max")) y = minimum(y, n.real("max"));
  return n.optional_input(2) ? minimum(y, n[2]) : y;
}

inline Value lower_is_inf(const NodeLowering& n) {
  const Value never = n.graph().fill(boolean, n[0].shape(), 0);
  return logical_or(n.flag("detect_positive", true) ? equal(n[0], infinity) : never,
                    n.flag("detect_negative", true) ? equal(n[0], -infinity) : never);
}

inline Value lower_shrink(const NodeLowering& n) {
  const float bound = n.real("lambd", 0.5F);
  const float bias = n.real("bias", 0);
  // Integers are compared with the whole part of the bound, and so keep all their bits.
  const bool whole = !is_float(n[0].dtype()) && bias == std::floor(bias);
  const Value x = cast(n[0], whole ? i64 : f32);
  const float edge = whole ? std::floor(bound) : bound;
  return cast(where(less(x, -edge), x + bias, where(greater(x, edge), x - bias, 0)), n[0].dtype());
}

/// Unlike Elu, the exponent is divided by alpha. The formula holds for either sign of alpha.
inline Value lower_celu(const NodeLowering& n) {
  const float alpha = n.real("alpha", 1);
  return where(less(n[0], 0), (exp(n[0] / alpha) - 1) * alpha, n[0]);
}

inline Value lower_bit_cast(const NodeLowering& n) {
  const Value x = n[0];
  const DType to = n.dtype("to");
  if (n.integer("to") == double_type || size_of(to) != size_of(x.dtype()))
    n.unsupported("a bit cast of doubles, or between sizes,");
  if (to == x.dtype()) return x;
  if (to == f16 || x.dtype() == f16) n.unsupported("a bit cast of FLOAT16");
  // Between integers of one size, a cast keeps the bits.
  if (to == f32) return apply(Fn::bit_cast, {cast(x, i32)});
  return cast(x.dtype() == f32 ? apply(Fn::bit_cast, {x}) : x, to);
}

inline Results lower_dropout(const NodeLowering& n) {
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
    {"BitCast", lower_bit_cast, "not of doubles or halves"},
    {"BitShift",
     [](const NodeLowering& n) {
       return apply(n.choice("direction", {"LEFT", "RIGHT"}) == 0 ? Fn::shift_left : Fn::shift_right, {n[0], n[1]});
     }},
    {"BitwiseAnd", binary<Fn::bit_and>},
    {"BitwiseNot",
     [](const NodeLowering& n) {
       return apply(Fn::bit_xor, {n[0], traits_of(n[0].dtype()).is_signed ? Scalar(-1) : highest(n[0].dtype())});
     }},
    {"BitwiseOr", binary<Fn::bit_or>},
    {"BitwiseXor", binary<Fn::bit_xor>},
    {"Cast", [](const NodeLowering& n) { return cast(n[0], n.dtype("to")); }, "double is computed as f32"},
    {"CastLike", [](const NodeLowering& n) { return cast(n[0], n[1].dtype()); }},
    {"Ceil", unary<Fn::ceil>},
    {"Celu", lower_celu},
    {"Clip", lower_clip},
    {"Cos", unary<Fn::cos>},
    {"Cosh", unary<Fn::cosh>},
    {"Div", binary<Fn::div>},
    {"Dropout", lower_dropout, "not in training mode"},
    {"Elu", [](const NodeLowering& n) { return elu(n[0], n.real("alpha", 1)); }},
    {"Equal", binary<Fn::equal>},
    {"Erf", unary<Fn::erf>},
    {"Exp", unary<Fn::exp>},
    {"Floor", unary<Fn::floor>},
    {"Gelu",
     [](const NodeLowering& n) {
       return n.choice("approximate", {"none", "tanh"}) == 0 ? gelu(n[0]) : gelu_tanh(n[0]);
     }},
    {"Greater", [](const NodeLowering& n) { return greater(n[0], second_operand(n)); }},
    {"GreaterOrEqual", [](const NodeLowering& n) { return greater_equal(n[0], n[1]); }},
    {"HardSigmoid",
     [](const NodeLowering& n) { return hard_sigmoid(n[0], n.real("alpha", 0.2F), n.real("beta", 0.5F)); }},
    {"HardSwish", unary<Fn::hard_swish>},
    {"Identity", [](const NodeLowering& n) { return n[0]; }},
    {"IsInf", lower_is_inf},
    {"IsNaN", unary<Fn::is_nan>},
    {"LeakyRelu", [](const NodeLowering& n) { return leaky_relu(n[0], n.real("alpha", 0.01F)); }},
    {"Less", binary<Fn::less>},
    {"LessOrEqual", binary<Fn::less_equal>},
    {"Log", unary<Fn::log>},
    {"Max", variadic<Fn::max>},
    {"Mean", lower_mean},
    {"Min", variadic<Fn::min>},
    {"Mish", [](const NodeLowering& n) { return n[0] * tanh(softplus(n[0])); }},
    {"Mod",
     [](const NodeLowering& n) {
       return apply(n.flag("fmod") ? Fn::remainder : Fn::floor_mod, {n[0], n[1]});
     }},
    {"Mul", binary<Fn::mul>},
    {"Neg", unary<Fn::neg>},
    {"Not", [](const NodeLowering& n) { return logical_not(n[0]); }},
    {"Or", binary<Fn::bit_or>},
    {"Pow", lower_pow, "an integer to a fractional power is computed in f32"},
    {"PRelu",
     [](const NodeLowering& n) {
       const bool by_channel = n.opset() < 7 && n[1].rank() == 1;
       return prelu(n[0], by_channel ? reshape(n[1], n[1].shape() + Shape::filled(n[0].rank() - 2, 1)) : n[1]);
     }},
    {"Reciprocal", [](const NodeLowering& n) { return 1 / n[0]; }},
    {"Relu", [](const NodeLowering& n) { return relu(n[0]); }},
    {"Round", unary<Fn::round>},
    {"Selu", [](const NodeLowering& n) { return elu(n[0], n.real("alpha", 1.6732632F)) * n.real("gamma", 1.050701F); }},
    {"Shrink", lower_shrink},
    {"Sigmoid", unary<Fn::sigmoid>},
    {"Sign", unary<Fn::sign>},
    {"Sin", unary<Fn::sin>},
    {"Sinh", unary<Fn::sinh>},
    {"Softplus", unary<Fn::softplus>},
    {"Softsign", [](const NodeLowering& n) { return n[0] / (abs(n[0]) + 1); }},
    {"Sqrt", unary<Fn::sqrt>},
    {"Sub", binary<Fn::sub>},
    {"Sum", variadic<Fn::add>},
    {"Swish",
     [](const NodeLowering& n) {
       return n.real("alpha", 1) == 1 ? silu(n[0]) : n[0] * sigmoid(n[0] * n.real("alpha"));
     }},
    {"Tan", unary<Fn::tan>},
    {"Tanh", unary<Fn::tanh>},
    {"ThresholdedRelu", [](const NodeLowering& n) { return where(greater(n[0], n.real("alpha", 1)), n[0], 0); }},
    {"Where", [](const NodeLowering& n) { return where(n[0], n[1], n[2]); }},
    {"Xor", binary<Fn::bit_xor>},
    {"com.microsoft.BiasGelu", [](const NodeLowering& n) { return gelu(n[0] + n[1]); }},
    {"com.microsoft.FastGelu",
     [](const NodeLowering& n) { return gelu_tanh(n.optional_input(1) ? n[0] + n[1] : n[0]); }},
    {"com.microsoft.Gelu", unary<Fn::gelu>},
    {"com.microsoft.QuickGelu", [](const NodeLowering& n) { return n[0] * sigmoid(n[0] * n.real("alpha", 1.702F)); }},
};

}  // namespace nnrt::detail::onnx
