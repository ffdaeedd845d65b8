#pragma once

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/passes/match.hpp"

// Folds batch norm, and any other constant scale or shift by channel, into the product before it:
//
//   (conv(x, w) + b) * s + t     becomes     conv(x, w * s) + (b * s + t)
//
// The rule handles one multiplication or addition at a time. It reads no weights: it only adds nodes on constants,
// which load evaluates. Products with f16 weights are left alone, since w * s could pass the range of that type.

namespace nnrt::detail {

constexpr bool is_by_channel(const Argument& constant) {
  return !constant.value || constant.value.rank() == 0 || constant.value.shape().elements() == constant.value.dim(-1);
}

/// Whether `value` is a product with constant weights, whose result only one node uses.
constexpr bool is_private_product(Value value) {
  const bool product =
      is<op::Conv>(value) || is<op::ConvTranspose>(value) || (is<op::MatMul>(value) && value.operand(1).rank() == 2);
  return product && has_one_use(value) && value.operand(1).is_constant() && value.operand(1).dtype() == f32;
}

constexpr Value with_scaled_weights(Value product, Argument scale) {
  const Value weights = product.operand(1);
  if (scale.value) {
    scale = reshape(scale.value, Shape::filled(weights.rank(), 1).with(is<op::MatMul>(product) ? 1 : 0, -1));
  }
  const Value scaled_product = with_operands(product, {product.operand(0), weights * scale}, product.shape());
  GraphEditor(*product.graph).set_label(scaled_product.id, node_of(product).label);
  return scaled_product;
}

constexpr Value fold_scale(Value value) {
  if (!is<op::Elementwise>(value) || value.dtype() != f32) return {};
  const WithConstant multiplied = with_constant(value, Fn::mul);
  const auto [x, constant] = multiplied.value ? multiplied : with_constant(value, Fn::add);
  if (!x || !is_by_channel(constant)) return {};
  // An infinite scale would turn a weight of zero, and with it the whole sum, into NaN.
  if (!constant.value && !(constant.number.real > -infinity && constant.number.real < infinity)) return {};
  if (is_private_product(x)) return multiplied.value ? with_scaled_weights(x, constant) : Value{};

  const auto [product, bias] = with_constant(x, Fn::add);
  if (!has_one_use(x) || !is_private_product(product) || !bias.value || !is_by_channel(bias)) return {};
  return multiplied.value ? with_scaled_weights(product, constant) + bias * constant : product + (bias + constant);
}

constexpr void fold_scales(Graph& graph) { GraphEditor(graph).rewrite(fold_scale); }

}  // namespace nnrt::detail
