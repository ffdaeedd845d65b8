#pragma once

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/quantized/conversion.hpp"

// Weights have one scale, or one for each output channel. A bias is i32, or i64 beside i16 inputs, and counts steps of
// the input's scale times the weights'.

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

/// The epilogue of every quantised product.
constexpr quantized::Operand finish_product(Value sums, Value bias, const quantized::Operand& x,
                                            const quantized::Operand& weights, const quantized::Output& output) {
  if (bias && is_float(bias.dtype())) bias = bias.graph->fail("the bias of a quantised layer is ", bias.dtype());
  std::vector<double> factors;
  for (const float scale : weights.quantization.scales) {
    // Each format's own arithmetic: a factor that differs in its last bits rounds a few sums the other way.
    const bool short_product = output.rounding == quantized::Rounding::tflite && x.value.dtype() == u8;
    factors.push_back(output.rounding == quantized::Rounding::even ? x.scale() * scale / output.scale
                      : short_product                              ? double{x.scale() * scale} / output.scale
                                                                   : double{x.scale()} * scale / output.scale);
  }
  return finish(rescale(bias ? sums + cast(bias, sums.dtype()) : sums, factors, output.rounding), output);
}

template <class Conv>
constexpr quantized::Operand convolve(Conv op, const quantized::Operand& x, const quantized::Operand& filter,
                                      Value bias, const quantized::Output& output) {
  const Value weights = take_zero_points(op, x, filter, 0);
  return finish_product(x.value.graph->add(op, {x.value, weights}), bias, x, filter, output);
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
  op::MatMul op;
  const Value right = detail::take_zero_points(op, a, b, -1);
  return detail::finish_product(detail::matmul(op, a.value, right), bias, a, b, output);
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
  std::vector<double> factors;
  for (float& scale : b.quantization.scales) {
    scale *= options.alpha;
    if (c.value) factors.push_back(double{c.scale()} * options.beta / a.scale() / scale);
  }
  const Value bias = c.value ? detail::rescale(detail::centered(c), factors, Rounding::even) : Value{};
  return matmul(options.transpose_a ? transposed(a) : a, options.transpose_b ? transposed(b) : b, output, bias);
}

}  // namespace nnrt::quantized
