#pragma once

// Convolutions and matrix products on quantised tensors: an integer primitive, and an epilogue that adds the bias and
// rescales the sums.
//
// Weights have one scale, or one for each output channel. A bias is an integer that counts the product of the input's
// scale and the weights'. Sums are i32 for 8-bit inputs, and i64 for wider ones or where the product is so deep that
// i32 could overflow. An i32 bias must leave room for the sums in i32; an i64 bias may have any size.

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/quantized/conversion.hpp"

namespace nnrt::detail {

/// Puts the zero points into `op`, and gives the weights to multiply by. `axis` is that of their output channels.
constexpr Value take_zero_points(op::Product& op, const quantized::Operand& x, const quantized::Operand& weights,
                                 int axis) {
  const auto& [scales, zeros, quantized_axis] = weights.quantization;
  const Value value = weights.value;
  if (scales.empty() || zeros.size() != scales.size() ||
      (scales.size() > 1 &&
       (std::ssize(scales) != value.dim(axis) || resolve_axis(value, quantized_axis) != resolve_axis(value, axis)))) {
    return value.graph->fail("the weights ", value.type(), " need one scale, or one for each output channel");
  }
  op.input_zero = x.zero_point();
  if (std::ranges::count(zeros, zeros[0]) != std::ssize(zeros))
    return cast(cast(value, i32) - along(value, zeros, axis), i16);
  op.weight_zero = zeros[0];
  return value;
}

/// A bound on the magnitude of a sum of `depth` products.
constexpr double largest_sum(const quantized::Operand& x, const quantized::Operand& weights, std::int64_t depth) {
  double weight = 0;
  for (const std::int32_t zero : weights.quantization.zero_points) {
    weight = std::max(weight, largest_offset(weights.value.dtype(), zero));
  }
  return largest_offset(x) * weight * static_cast<double>(depth);
}

/// The input of a product, in a type whose sums cannot overflow.
constexpr Value input_for_depth(const quantized::Operand& x, const quantized::Operand& weights, std::int64_t depth) {
  const bool fits = op::Product::result_type(x.value.dtype()) == i64 || largest_sum(x, weights, depth) < 0x1p31;
  return fits ? x.value : cast(x.value, size_of(x.value.dtype()) == 1 ? i16 : i64);
}

/// The sums of a matrix product, before any bias.
constexpr Value matmul_sums(const quantized::Operand& a, const quantized::Operand& b) {
  op::MatMul op;
  const Value right = take_zero_points(op, a, b, -1);
  return matmul(op, input_for_depth(a, b, a.value.rank() == 0 ? 1 : a.value.dim(-1)), right);
}

/// The epilogue of every quantised product.
constexpr quantized::Operand finish_product(Value sums, Value bias, const quantized::Operand& x,
                                            const quantized::Operand& weights, const quantized::Output& output) {
  using enum quantized::Rounding;
  if (bias && is_float(bias.dtype())) bias = bias.graph->fail("the bias of a quantised layer is ", bias.dtype());
  // ONNX Runtime works out the factor in f32, and TFLite in f64. Its last bits decide sums that lie close to a tie.
  const auto rounded = [&](double real) { return output.rounding == even ? rounded_to_f32(real) : real; };
  std::vector<double> factors;
  for (const float scale : weights.quantization.scales) {
    factors.push_back(rounded(scale_ratio(rounded(double{x.scale()} * scale), output.scale)));
  }
  // On 16 bits, TFLite sums in the type of the bias, and has a shorter mantissa for i64.
  const bool short_mantissa = output.rounding == tflite && x.value.dtype() == i16 && (!bias || bias.dtype() == i64);
  if (bias && bias.dtype() == i64) sums = cast(sums, i64);
  if (bias) sums = sums + cast(bias, sums.dtype());
  return finish(to_output_steps(sums, factors, output, any_magnitude, short_mantissa), output);
}

template <class Conv>
constexpr quantized::Operand convolve(Conv op, const quantized::Operand& x, const quantized::Operand& filter,
                                      Value bias, const quantized::Output& output) {
  const Value weights = take_zero_points(op, x, filter, 0);
  const Value input = input_for_depth(x, filter, weights.shape().product(1, weights.rank()));
  return finish_product(x.value.graph->add(op, {input, weights}), bias, x, filter, output);
}

}  // namespace nnrt::detail

namespace nnrt::quantized {

/// Convolution over one to three spatial axes.
constexpr Operand conv(const Operand& x, const Operand& filter, const Output& output, const ConvOptions& options = {}) {
  return detail::convolve(detail::make_conv(x.value, filter.value, options), x, filter, options.bias, output);
}

/// With one group for each input channel.
constexpr Operand depthwise_conv(const Operand& x, const Operand& filter, const Output& output,
                                 ConvOptions options = {}) {
  options.groups = x.value.dim(-1);
  return conv(x, filter, output, options);
}

/// The gradient of `conv`, which enlarges an image.
constexpr Operand conv_transpose(const Operand& x, const Operand& filter, const Output& output,
                                 const ConvOptions& options = {}) {
  const auto op = detail::make_conv<op::ConvTranspose>(x.value, filter.value, options);
  return detail::convolve(op, x, filter, options.bias, output);
}

/// [..., M, K] and [..., K, N] give [..., M, N].
constexpr Operand matmul(const Operand& a, const Operand& b, const Output& output, Value bias = {}) {
  return detail::finish_product(detail::matmul_sums(a, b), bias, a, b, output);
}

/// Exchanges the last two axes.
constexpr Operand transposed(Operand x) {
  const int rank = x.value.rank();
  int& axis = x.quantization.axis;
  if (x.quantization.scales.size() > 1) axis = detail::resolve_axis(x.value, axis);
  if (x.quantization.scales.size() > 1 && axis >= rank - 2) axis = 2 * rank - 3 - axis;
  return x.with(move_axis(x.value, -1, -2));
}

/// x [..., K] and weights [N, K] give [..., N].
constexpr Operand dense(const Operand& x, const Operand& weights, const Output& output, Value bias = {}) {
  return matmul(x, transposed(weights.with(detail::require_rank(weights.value, 2))), output, bias);
}

/// alpha A B + beta C, where C may be absent.
constexpr Operand gemm(const Operand& a, Operand b, const Operand& c, const Output& output,
                       const GemmOptions& options = {}) {
  for (float& scale : b.quantization.scales) scale *= options.alpha;
  const Operand left = options.transpose_a ? transposed(a) : a;
  const Operand right = options.transpose_b ? transposed(b) : b;
  if (!c.value) return matmul(left, right, output);

  // C becomes the bias if it fits beside the sums, and if rounding it to their unit does not show in the output.
  const double c_unit = double{c.scale()} * options.beta;
  const double largest = detail::largest_sum(left, right, left.value.dim(-1));
  const double room = 0x1p31 - largest;
  constexpr double fine = 256;  // parts of an output step
  std::vector<double> c_to_sums;
  std::vector<double> sums_to_fine;
  bool as_bias = true;
  for (const float scale : right.quantization.scales) {
    const double unit = double{a.scale()} * scale;
    c_to_sums.push_back(detail::scale_ratio(c_unit, unit));
    sums_to_fine.push_back(detail::scale_ratio(unit * fine, output.scale));
    as_bias = as_bias && unit != 0 && detail::magnitude_of(unit) <= output.scale / 4 &&
              detail::magnitude_of(c_to_sums.back()) * detail::largest_offset(c) < std::min(room, 0x1p28);
  }
  const Value c_steps = detail::centered(c);
  if (as_bias) {
    return matmul(left, right, output, detail::rescale(c_steps, c_to_sums, Rounding::even, detail::largest_offset(c)));
  }

  // Otherwise both terms are brought to fine parts of an output step, and added in i64. One of them may saturate there.
  // If both could, the sign of their sum would be lost, so they are added as floats.
  const detail::WideRescale wide{Rounding::even, 44};
  const auto could_saturate = [&](double factor, double bound) {
    return detail::magnitude_of(factor) * bound >= detail::two_to_the(wide.result_bits - 1);
  };
  const Value sums = detail::matmul_sums(left, right);
  const double c_to_fine = detail::scale_ratio(c_unit * fine, output.scale);
  if (could_saturate(c_to_fine, detail::largest_offset(c)) &&
      std::ranges::any_of(sums_to_fine, [&](double factor) { return could_saturate(factor, largest); })) {
    const Value products = cast(sums, f32) * a.scale() * detail::per_channel(*sums.graph, right.quantization.scales);
    return quantize(products + dequantize(c) * options.beta, output);
  }
  const Value total =
      detail::rescale_wide(sums, sums_to_fine, wide) + detail::rescale_wide(c_steps, {&c_to_fine, 1}, wide);
  return detail::finish(total, output.scale / fine, output);
}

}  // namespace nnrt::quantized
