#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "nnrt/core/quantization.hpp"
#include "nnrt/graph/layers/indexing.hpp"

/// Layers on quantised tensors. They compute in integers, and so give the same bits on every backend.
namespace nnrt::quantized {

/// Integers, and the real numbers that they stand for.
struct Operand {
  Value value;
  Quantization quantization;

  /// For a tensor with one scale.
  constexpr float scale() const { return is_uniform() ? quantization.scales[0] : 1; }
  constexpr std::int32_t zero_point() const { return is_uniform() ? quantization.zero_points[0] : 0; }

  /// Other integers with the same meaning: `x.with(reshape(x.value, shape))`.
  constexpr Operand with(Value other) const { return {other, quantization}; }

 private:
  constexpr bool is_uniform() const {
    if (quantization.scales.size() == 1 && quantization.zero_points.size() == 1) return true;
    detail::graph_of(value).fail("the tensor ", value.type(), " needs one scale and one zero point");
    return false;
  }
};

/// How a wide sum or a float becomes a quantised integer.
enum class Rounding : std::uint8_t {
  tflite,  ///< as its reference kernels: twice in fixed point, and ties away from zero for floats
  away,    ///< once, with ties away from zero
  even,    ///< once, with ties to even, as ONNX asks
};

/// What a layer's result is to be.
struct Output {
  DType dtype = i8;
  float scale = 1;
  std::int32_t zero_point = 0;
  float low = -detail::infinity;  ///< real bounds, for an activation such as ReLU
  float high = detail::infinity;
  Rounding rounding = Rounding::tflite;

  constexpr Operand holding(Value value) const { return {value, {{scale}, {zero_point}}}; }

  /// The integer that is nearest to a real number.
  constexpr std::int64_t nearest(float real) const {
    const double steps = std::clamp<double>(real / scale, -0x1p40, 0x1p40);
    return std::clamp(convert<std::int64_t>(steps + (steps < 0 ? -0.5 : 0.5)) + zero_point,
                      detail::lowest(dtype).integer, detail::highest(dtype).integer);
  }
};

}  // namespace nnrt::quantized

namespace nnrt::detail {

/// A real factor as `mantissa` * 2^(`shift` - 31).
struct Multiplier {
  std::int32_t mantissa = 0;
  std::int32_t shift = 0;

  constexpr explicit Multiplier(double real) {
    const double sign = real < 0 ? -1 : 1;
    real *= sign;
    if (!(real >= 0x1p-32)) return;
    for (; real < 0.5; real *= 2) --shift;
    for (; real >= 1 - 0x1p-32 && shift < 30; real /= 2) ++shift;
    mantissa = convert<std::int32_t>(sign * std::min(real * 0x1p31 + 0.5, 0x1p31 - 1));
  }
};

/// i32 or i64 times one factor, or one for each entry of the last axis.
constexpr Value rescale(Value x, std::span<const double> factors, quantized::Rounding rounding) {
  using enum quantized::Rounding;
  const bool wide = x.dtype() == i64;
  std::vector<std::int32_t> mantissas;
  std::vector<std::int32_t> shifts;
  for (const double factor : factors) {
    Multiplier multiplier(factor);
    if (wide) {  // A long sum leaves room for a short mantissa only; TFLite's has 15 bits.
      const int dropped = std::min(rounding == tflite ? 16 : 8, 30 - multiplier.shift);
      const std::int64_t rounded = (std::int64_t{multiplier.mantissa} + (1 << dropped >> 1)) >> dropped;
      multiplier.mantissa = static_cast<std::int32_t>(std::min<std::int64_t>(rounded, 0x7fff'ffff >> dropped));
      multiplier.shift += dropped;
    } else if (rounding == away && multiplier.mantissa % 256 == 0 && multiplier.mantissa > 0) {
      ++multiplier.mantissa;  // Only a round factor meets ties, and a hair more sends them all outwards.
    }
    mantissas.push_back(multiplier.mantissa);
    shifts.push_back(multiplier.shift);
  }
  const Fn fn = rounding == even              ? Fn::requantize_even
                : rounding == tflite && !wide ? Fn::requantize
                                              : Fn::requantize_up;
  if (factors.size() == 1) return apply(fn, {x, mantissas[0], shifts[0]});
  const auto table = [&](const auto& values) {
    return cast(x.graph->literal({std::ssize(values)}, values), x.dtype());
  };
  return apply(fn, {x, table(mantissas), table(shifts)});
}
constexpr Value rescale(Value x, double factor, quantized::Rounding rounding = quantized::Rounding::tflite) {
  return rescale(x, {&factor, 1}, rounding);
}

/// The integers less their zero point, in i32.
constexpr Value centered(const quantized::Operand& x) {
  return x.zero_point() == 0 ? cast(x.value, i32) : cast(x.value, i32) - x.zero_point();
}

constexpr Value saturate(Value x, DType dtype) { return clamp(x, lowest(dtype), highest(dtype)); }

/// From a count of the output's steps to its integers: backends know this tail by its order.
constexpr quantized::Operand finish(Value steps, const quantized::Output& output) {
  const Value clamped = clamp(steps + output.zero_point, output.nearest(output.low), output.nearest(output.high));
  return output.holding(cast(clamped, output.dtype));
}

/// One number for a whole tensor, or one for each entry of the quantised axis, as a value that broadcasts to `x`.
template <class T>
constexpr Value along(Value x, const std::vector<T>& numbers, int axis) {
  if (numbers.size() == 1) return x.graph->fill(dtype_of<T>, {}, numbers[0]);
  return x.graph->literal(Shape{x.dim(axis)} + Shape::filled(x.rank() - 1 - resolve_axis(x, axis), 1), numbers);
}

}  // namespace nnrt::detail

namespace nnrt::quantized {

/// From floats, with one scale or one for each entry of an axis.
constexpr Operand quantize(Value x, DType dtype, const Quantization& quantization,
                           Rounding rounding = Rounding::tflite) {
  const Value steps = cast(x, f32) / detail::along(x, quantization.scales, quantization.axis);
  const Value whole = apply(rounding == Rounding::even ? Fn::round : Fn::round_away, {steps});
  const Value shifted = whole + cast(detail::along(x, quantization.zero_points, quantization.axis), f32);
  return {cast(detail::saturate(shifted, dtype), dtype), quantization};
}
/// The same, within the bounds of `output`.
constexpr Operand quantize(Value x, const Output& output) {
  if (output.low > -detail::infinity) x = maximum(x, output.low);
  if (output.high < detail::infinity) x = minimum(x, output.high);
  return quantize(x, output.dtype, {{output.scale}, {output.zero_point}}, output.rounding);
}

/// To f32.
constexpr Value dequantize(const Operand& x) {
  const auto& [scales, zero_points, axis] = x.quantization;
  const DType wide = compute_type(x.value.dtype());
  const Value steps = cast(x.value, wide) - cast(detail::along(x.value, zero_points, axis), wide);
  return cast(steps, f32) * detail::along(x.value, scales, axis);
}

/// The same real numbers as other integers. With bounds on the output, this is ReLU and its bounded kin.
constexpr Operand requantize(const Operand& x, const Output& output) {
  const Value steps = detail::centered(x);
  if (x.scale() != output.scale) {
    return detail::finish(detail::rescale(steps, double{x.scale()} / output.scale, output.rounding), output);
  }
  if (x.value.dtype() != output.dtype || x.zero_point() != output.zero_point) return detail::finish(steps, output);
  const std::int64_t low = output.nearest(output.low);
  const std::int64_t high = output.nearest(output.high);
  const bool open = low == detail::lowest(output.dtype).integer && high == detail::highest(output.dtype).integer;
  return open ? x : x.with(clamp(x.value, low, high));
}

/// Joins tensors, after bringing each to the output's scale.
constexpr Operand concat(std::span<const Operand> parts, int axis, Output output) {
  if (output.rounding == Rounding::tflite) output.rounding = Rounding::away;
  std::vector<Value> values;
  for (const Operand& part : parts) values.push_back(requantize(part, output).value);
  return output.holding(nnrt::concat(values, axis));
}

}  // namespace nnrt::quantized
