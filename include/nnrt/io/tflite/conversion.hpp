#pragma once

// Lowers the TFLite operators that change a tensor's type: CAST, QUANTIZE and DEQUANTIZE.

#include "nnrt/io/tflite/call.hpp"

namespace nnrt::detail::tflite {

/// Weights beside a float input. A hybrid model quantises only its weights, and runs here in floats.
inline Value float_weights(const quantized::Operand& weights, DType dtype) {
  if (weights.quantization.scales.empty()) return weights.value ? cast(weights.value, dtype) : Value{};
  // Old converters labelled symmetric int8 weights as uint8.
  const bool relabelled = weights.value.dtype() == u8 && weights.quantization.zero_points[0] == 0;
  return cast(quantized::dequantize(relabelled ? weights.with(cast(weights.value, i8)) : weights), dtype);
}

/// In TFLite a float saturates when it is cast to any integer type, and NaN becomes the largest value. nnrt's own cast
/// saturates only to 32 or 64 bits, and wraps from there.
inline Value lower_cast(const TfliteCall& n) {
  const DType dtype = n.result().dtype();
  if (!is_float(n[0].dtype()) || is_float(dtype) || dtype == boolean) return cast(n[0], dtype);
  const Value wide = cast(n[0], compute_type(dtype));
  return cast(where(is_nan(n[0]), highest(dtype), wide.dtype() == dtype ? wide : saturate(wide, dtype)), dtype);
}

inline Value lower_quantize(const TfliteCall& n) {
  if (n.has_scale(0)) return quantized::requantize(n.operand(0), n.output()).value;
  if (n.result().quantization.scales.empty()) n.fail(n.result().title(), " has no scale");
  return quantized::quantize(n[0], n.result().dtype(), n.result().quantization).value;
}

inline constexpr OperatorRow conversion_operators[] = {
    {"CAST", kept, lower_cast, "floats saturate, and integers wrap"},
    {"DEQUANTIZE", computed, [](const TfliteCall& n) { return cast(n.has_scale(0) ? n.real(0) : n[0], f32); }},
    {"QUANTIZE", computed, lower_quantize},
};

}  // namespace nnrt::detail::tflite
