// Lowers the products that ONNX Runtime's optimiser and quantiser join with their neighbours, in the domain
// com.microsoft.

#pragma once

#include <span>

#include "nnrt/io/onnx/quantized.hpp"

namespace nnrt::detail::onnx {

inline Value lower_fused_matmul(const NodeLowering& n) {
  const auto side = [&](std::size_t i, std::string_view batch_flag, std::string_view flag) {
    const Value x = n.flag(batch_flag) ? move_axis(n[i], 0, -2) : n[i];
    return n.flag(flag) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  const Value y = nnrt::matmul(side(0, "transBatchA", "transA"), side(1, "transBatchB", "transB"));
  return n.real("alpha", 1) != 1 ? y * n.real("alpha") : y;
}

inline Value lower_fused_conv(const NodeLowering& n) {
  const Value y = add_bias(lower_conv(n), n.optional_input(3));
  const std::span<const float> given = n.reals("activation_params");
  const auto parameter = [&](std::size_t i) {
    if (i >= given.size()) n.fail("activation_params has too few numbers");
    return given[i];
  };
  switch (n.choice("activation", {"", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"})) {
    case 1: return relu(y);
    case 2: return tanh(y);
    case 3: return sigmoid(y);
    case 4: return leaky_relu(y, parameter(0));
    case 5: return clamp(y, parameter(0), parameter(1));
    case 6: return hard_sigmoid(y, parameter(0), parameter(1));
    default: return y;
  }
}

inline Value lower_dynamic_quantize_matmul(const NodeLowering& n) {
  const auto [bytes, scale, zero] = quantize_dynamically(n[0]);
  const Value sums = integer_product(n, bytes, zero, n[1], n.optional_input(3));
  return add_bias(cast(sums, f32) * (scale * n[2]), n.optional_input(4));
}

inline Value lower_matmul_integer_to_float(const NodeLowering& n) {
  const Value sums = integer_product(n, n[0], zero_point_at(n, 4), n[1], n.optional_input(5));
  return add_bias(cast(cast(sums, f32) * (cast(n[2], f32) * cast(n[3], f32)), n[2].dtype()), n.optional_input(6));
}

inline constexpr Operator fused_operators[] = {
    {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul},
    {"com.microsoft.FusedConv", lower_fused_conv},
    {"com.microsoft.FusedMatMul", lower_fused_matmul},
    {"com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float},
};

}  // namespace nnrt::detail::onnx
