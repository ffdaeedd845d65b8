#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "nnrt/graph/layers/quantized.hpp"
#include "nnrt/io/onnx/reductions.hpp"
#include "nnrt/io/onnx/windows.hpp"

// Lowers the operators that compute on quantised integers, and take their scales and zero points as inputs.

namespace nnrt::detail::onnx {

using quantized::Operand;
using quantized::Output;

/// `value` with the scale at input `index` and the zero point after it, which must be known at load.
inline Operand operand(const NodeLowering& n, Value value, std::size_t index, int axis = 0) {
  Quantization quantization{n.known_input(index).to<float>(), {0}, axis};
  auto& [scales, zero_points, unused] = quantization;
  if (n.optional_input(index + 1)) zero_points = n.known_input(index + 1).to<std::int32_t>();
  if (zero_points.size() == 1) zero_points.resize(scales.size(), zero_points[0]);
  if (scales.size() == 1) scales.resize(zero_points.size(), scales[0]);
  if (scales.empty() || scales.size() != zero_points.size()) n.fail("the scales and zero points differ in number");
  return {value, quantization};
}
inline Operand operand(const NodeLowering& n, std::size_t index) { return operand(n, n[index], index + 1); }

/// The result that the scale at input `index` and the zero point after it describe.
inline Output output(const NodeLowering& n, std::size_t index, DType fallback) {
  return {.dtype = n.optional_input(index + 1) ? n[index + 1].dtype() : fallback,
          .scale = n.number(index).as<float>(),
          .zero_point = n.number(index + 1, 0).as<std::int32_t>(),
          .rounding = quantized::Rounding::even};
}

inline Operand channels_last(const Operand& x) { return x.with(to_channels_last(x.value)); }

/// The i32 `bias` of a product, as i64 if adding it to the sums could overflow. `channels` is the axis of `weights`
/// that is not summed over.
inline Value bias_with_room(const NodeLowering& n, Value bias, const Operand& x, const Operand& weights, int channels) {
  if (!bias || !bias.is_constant()) return bias;
  const std::int64_t depth = weights.value.shape().with(resolve_axis(weights.value, channels), 1).elements();
  const double room = 0x1p31 - largest_sum(x, weights, depth);
  const auto fits = [&](std::int64_t value) { return std::abs(static_cast<double>(value)) < room; };
  return std::ranges::all_of(n.network().evaluate(bias).to<std::int64_t>(), fits) ? bias : cast(bias, i64);
}

inline Value convolve(const NodeLowering& n, const Operand& x, const Operand& filter, Value bias,
                      const Output& output) {
  ConvOptions options = conv_options(n);
  options.bias = bias_with_room(n, bias, x, filter, 0);
  return to_channels_first(quantized::conv(channels_last(x), channels_last(filter), output, options).value);
}

/// Applies a layer for [N, spatial..., C] to the input of one of Microsoft's pooling operators.
inline Value pool_quantized(const NodeLowering& n,
                            Operand (*layer)(const NodeLowering&, const Operand&, const Output&)) {
  const Output result = output(n, 3, n[0].dtype());
  if (n.flag("channels_last")) return layer(n, operand(n, 0), result).value;
  return to_channels_first(layer(n, channels_last(operand(n, 0)), result).value);
}
inline Operand average(const NodeLowering& n, const Operand& x, const Output& output) {
  return quantized::average_pool(x, output, pool_options(n, x.value));
}
inline Operand global_average(const NodeLowering&, const Operand& x, const Output& output) {
  return quantized::mean(x, Dims::iota(x.value.rank() - 1).slice(1), output, true);
}

/// Before `opset` 13, a softmax works on all the axes from `axis` to the last.
inline Value softmax_quantized(const Operand& x, int axis, std::int64_t opset, const Output& output) {
  if (opset >= 13) return quantized::softmax(x, output, axis).value;
  return reshape(quantized::softmax(x.with(flatten(x.value, axis)), output).value, x.value.shape());
}

/// The product of a Gemm or a MatMul, with the transposes that the node asks for.
inline Value multiply_matrices(const NodeLowering& n, const Operand& a, const Operand& b, Value bias,
                               const Output& output) {
  const Operand right = n.flag("transB") ? transposed(b) : b;
  return quantized::matmul(n.flag("transA") ? transposed(a) : a, right, output, bias_with_room(n, bias, a, right, -1))
      .value;
}

inline Value lower_qgemm(const NodeLowering& n) {
  if (!n.optional_input(7)) n.unsupported("a float result");
  const Operand a = operand(n, 0);
  Operand b = operand(n, n[3], 4, n.flag("transB") ? 0 : 1);
  for (float& scale : b.quantization.scales) scale *= n.real("alpha", 1);
  return multiply_matrices(n, a, b, n.optional_input(6), output(n, 7, n[0].dtype()));
}

inline Value lower_qlinear_concat(const NodeLowering& n) {
  std::vector<Operand> parts;
  for (std::size_t i = 2; i < n.inputs().size(); i += 3) parts.push_back(operand(n, i));
  return quantized::concat(parts, resolve_axis(n[2], n.integer("axis")), output(n, 0, n[2].dtype())).value;
}

/// Takes a zero point off an operand: into `zero` if it is one constant, and if not by arithmetic in `wide`.
inline Value take_zero_point(const NodeLowering& n, Value x, Value zero_point, std::int32_t& zero, DType wide) {
  if (!zero_point) return x;
  if (zero_point.is_constant() && zero_point.shape().elements() > 0) {
    const auto values = n.network().evaluate(zero_point).to<std::int32_t>();
    if (std::ranges::count(values, values[0]) == std::ssize(values)) {
      zero = values[0];
      return x;
    }
  }
  return cast(x, wide) - cast(zero_point, wide);
}

// After DynamicQuantizeLinear, the input's zero point z is only known as the model runs. The next two lowerings use
// (x - z) w = x w - z sum(w), so that the product's operands stay 8 bits wide.

/// The product of two integer operands less their zero points, which may be absent.
inline Value integer_product(const NodeLowering& n, Value a, Value a_zero, Value b, Value b_zero) {
  op::MatMul op;
  b = take_zero_point(n, b, b_zero, op.weight_zero, i16);
  if (!a_zero) return matmul(op, a, b);
  a_zero = a_zero.shape().elements() == 1 ? reshape(a_zero, {}) : a_zero.rank() == 1 ? unsqueeze(a_zero, 1) : a_zero;
  if (a_zero.is_constant() || b.rank() < 2 || a.rank() < 2) {
    const Value centred = take_zero_point(n, a, a_zero, op.input_zero, i32);
    return matmul(op, centred, b);
  }
  return matmul(op, a, b) - cast(a_zero, i32) * (sum(b, {-2}, true) - op.weight_zero * b.dim(-2));
}

/// The zero point at an input. DynamicQuantizeLinear also has it as i32, which spares two casts.
inline Value zero_point_at(const NodeLowering& n, std::size_t index) {
  const Value zero = n.optional_input(index);
  const auto source = n.producer(index);
  const bool has_wide = source && source->type() == "DynamicQuantizeLinear" && zero.dtype() == u8 && zero.rank() == 0 &&
                        n.graph().operands(zero.id).size() == 1 && zero.operand(0).dtype() == i32;
  return has_wide ? zero.operand(0) : zero;
}

inline Value lower_matmul_integer(const NodeLowering& n) {
  return integer_product(n, n[0], zero_point_at(n, 2), n[1], n.optional_input(3));
}

inline Value lower_conv_integer(const NodeLowering& n) {
  const Value x = to_channels_last(n[0]);
  op::Conv op = make_conv(x, to_channels_last(n[1]), conv_options(n));
  const Value filter_zero = n.optional_input(3) ? reshape(n[3], Shape::filled(x.rank(), 1).with(0, -1)) : Value{};
  const Value filter = take_zero_point(n, to_channels_last(n[1]), filter_zero, op.weight_zero, i16);
  const Value zero = n.optional_input(2);
  if (!zero || zero.is_constant()) {
    op.input_zero = n.number(2, 0).as<std::int32_t>();
    return to_channels_first(n.graph().add(op, {x, filter}));
  }
  const Value product = n.graph().add(op, {x, filter});
  const Value totals = sum(filter, {-1}, true) - op.weight_zero * filter.dim(-1);
  const Value ones = n.graph().fill(i32, x.shape().with(0, 1).with(-1, 1), 1);
  ConvOptions options = conv_options(n);
  options.groups = 1;
  return to_channels_first(product - cast(reshape(zero, {}), i32) * conv(ones, totals, options));
}

/// The bytes, the scale, and the zero point as i32, that just span the range of `x`.
inline std::array<Value, 3> quantize_dynamically(Value x) {
  const Dims all = Dims::iota(x.rank());
  const Value low = minimum(reduce(x, Reduction::min, all), 0);
  const Value range = maximum(reduce(x, Reduction::max, all), 0) - low;
  const Value scale = where(equal(range, 0), 1, range / 255);
  const Value zero = cast(round(saturate(-low / scale, u8)), i32);
  return {cast(saturate(cast(round(x / scale), i32) + zero, u8), u8), scale, zero};
}

inline Results lower_dynamic_quantize(const NodeLowering& n) {
  const auto [bytes, scale, zero] = quantize_dynamically(n[0]);
  return {bytes, scale, cast(zero, u8)};
}

inline constexpr Operator quantized_operators[] = {
    {"ConvInteger", lower_conv_integer},
    {"DynamicQuantizeLinear", lower_dynamic_quantize},
    {"MatMulInteger", lower_matmul_integer},
    {"QLinearConv",
     [](const NodeLowering& n) {
       return convolve(n, operand(n, 0), operand(n, 3), n.optional_input(8), output(n, 6, u8));
     }},
    {"QLinearMatMul",
     [](const NodeLowering& n) {
       return quantized::matmul(operand(n, 0), operand(n, n[3], 4, -1), output(n, 6, u8)).value;
     }},
    {"com.microsoft.QGemm", lower_qgemm, "with a quantised result"},
    {"com.microsoft.QLinearAdd",
     [](const NodeLowering& n) {
       return quantized::add(operand(n, 0), operand(n, 3), output(n, 6, n[0].dtype())).value;
     }},
    {"com.microsoft.QLinearAveragePool", [](const NodeLowering& n) { return pool_quantized(n, average); }},
    {"com.microsoft.QLinearConcat", lower_qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", [](const NodeLowering& n) { return pool_quantized(n, global_average); }},
    {"com.microsoft.QLinearLeakyRelu",
     [](const NodeLowering& n) {
       const auto layer = [&](Value x) { return leaky_relu(x, n.real("alpha", 0.01F)); };
       return quantized::map(operand(n, 0), output(n, 3, n[0].dtype()), layer).value;
     }},
    {"com.microsoft.QLinearMul",
     [](const NodeLowering& n) {
       return quantized::multiply(operand(n, 0), operand(n, 3), output(n, 6, n[0].dtype())).value;
     }},
    {"com.microsoft.QLinearSigmoid",
     [](const NodeLowering& n) { return quantized::map(operand(n, 0), output(n, 3, n[0].dtype()), sigmoid).value; }},
    {"com.microsoft.QLinearSoftmax",
     [](const NodeLowering& n) {
       return softmax_quantized(operand(n, 0), n.axis(-1), n.integer("opset"), output(n, 3, n[0].dtype()));
     }},
};

}  // namespace nnrt::detail::onnx
