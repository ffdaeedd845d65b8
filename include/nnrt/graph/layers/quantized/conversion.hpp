#pragma once

// The types that all quantised layers share, and the layers that convert: from floats, to floats, and from one scale
// to another.

#include <algorithm>
#include <span>
#include <vector>

#include "nnrt/core/quantization.hpp"
#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/quantized/rescale.hpp"

/// Layers on quantised tensors. They compute in integers, and so give the same bits on every backend.
namespace nnrt::quantized {

/// Integers, and the real numbers that they stand for.
struct Operand {
  Value value;
  Quantization quantization;

  /// The scale and the zero point of a tensor that has just one of each. Any other tensor is refused.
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

/// The type, quantisation, bounds and rounding that a layer's result is to have.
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
    const bool unbounded = real == detail::infinity || real == -detail::infinity;
    const double exact = unbounded ? real : detail::rounded_to_f32(detail::scale_ratio(real, scale));
    const double steps = std::clamp(exact, -0x1p40, 0x1p40);
    return std::clamp(convert<std::int64_t>(steps + (steps < 0 ? -0.5 : 0.5)) + zero_point,
                      detail::lowest(dtype).integer, detail::highest(dtype).integer);
  }
};

}  // namespace nnrt::quantized

namespace nnrt::detail {

/// The greatest distance of any integer of a type from `zero_point`.
constexpr double largest_offset(DType dtype, std::int32_t zero_point) {
  return std::max(highest(dtype).real - zero_point, zero_point - lowest(dtype).real);
}
constexpr double largest_offset(const quantized::Operand& x) { return largest_offset(x.value.dtype(), x.zero_point()); }

/// The integers less their zero point: in i32, or in i64 where that could overflow.
constexpr Value centered(const quantized::Operand& x) {
  const bool fits = size_of(x.value.dtype()) <= 2 || (x.value.dtype() == i32 && x.zero_point() == 0);
  const Value steps = cast(x.value, fits ? i32 : i64);
  return x.zero_point() == 0 ? steps : steps - x.zero_point();
}

constexpr Value saturate(Value x, DType dtype) { return clamp(x, lowest(dtype), highest(dtype)); }

/// Turns a count of the output's steps into its integers. Backends recognise this end of an epilogue by the order of
/// its terms: add, max, min, cast.
constexpr quantized::Operand finish(Value steps, const quantized::Output& output) {
  const Value clamped = clamp(steps + output.zero_point, output.nearest(output.low), output.nearest(output.high));
  return output.holding(cast(clamped, output.dtype));
}

/// Multiplies `x` by `factors` to give a count of the output's steps, for `finish`. `largest` bounds its magnitude.
constexpr Value to_output_steps(Value x, std::span<const double> factors, const quantized::Output& output,
                                double largest = any_magnitude, bool short_mantissa = false) {
  const bool narrow_output = size_of(output.dtype) <= 2;
  if (x.dtype() == i32 && narrow_output) return rescale(x, factors, output.rounding, largest);
  if (x.dtype() == i32) largest = std::min(largest, 0x1p31);
  return rescale_wide(x, factors, {output.rounding, narrow_output ? 17 : 33, largest, short_mantissa});
}
constexpr Value to_output_steps(Value x, double factor, const quantized::Output& output, double largest) {
  return to_output_steps(x, {&factor, 1}, output, largest);
}

/// Turns `x`, which stands for the real number x * `unit`, into the output's integers.
constexpr quantized::Operand finish(Value x, double unit, const quantized::Output& output,
                                    double largest = any_magnitude) {
  return finish(to_output_steps(x, scale_ratio(unit, output.scale), output, largest), output);
}

/// One number for a whole tensor, or one for each entry of the quantised axis, as a value that broadcasts to `x`.
template <class T>
constexpr Value along(Value x, const std::vector<T>& numbers, int axis) {
  if (numbers.size() == 1) return x.graph->fill(dtype_of<T>, {}, numbers[0]);
  return x.graph->literal(Shape{x.dim(axis)} + Shape::filled(x.rank() - 1 - resolve_axis(x, axis), 1), numbers);
}

}  // namespace nnrt::detail

namespace nnrt::quantized {

/// Quantises floats, with one scale or one for each entry of an axis.
constexpr Operand quantize(Value x, DType dtype, const Quantization& quantization,
                           Rounding rounding = Rounding::tflite) {
  const Value steps = cast(x, f32) / detail::along(x, quantization.scales, quantization.axis);
  const Value whole = apply(rounding == Rounding::even ? Fn::round : Fn::round_away, {steps});
  const Value shifted = whole + cast(detail::along(x, quantization.zero_points, quantization.axis), f32);
  return {cast(detail::saturate(shifted, dtype), dtype), quantization};
}
/// Quantises floats, and keeps them within the bounds of `output`.
constexpr Operand quantize(Value x, const Output& output) {
  if (output.low > -detail::infinity) x = maximum(x, output.low);
  if (output.high < detail::infinity) x = minimum(x, output.high);
  return quantize(x, output.dtype, {{output.scale}, {output.zero_point}}, output.rounding);
}

/// The real numbers that `x` stands for, as f32.
constexpr Value dequantize(const Operand& x) {
  const auto& [scales, zero_points, axis] = x.quantization;
  const bool symmetric = std::ranges::count(zero_points, 0) == std::ssize(zero_points);
  const DType wide = size_of(x.value.dtype()) > 2 && !symmetric ? i64 : compute_type(x.value.dtype());
  const Value steps = cast(x.value, wide) - cast(detail::along(x.value, zero_points, axis), wide);
  return cast(steps, f32) * detail::along(x.value, scales, axis);
}

/// Expresses the same real numbers with another type, scale or zero point. With bounds on the output, this is ReLU,
/// ReLU6 and the like.
constexpr Operand requantize(const Operand& x, const Output& output) {
  const Value steps = detail::centered(x);
  const bool same = x.value.dtype() == output.dtype && x.zero_point() == output.zero_point;
  const bool narrow = size_of(x.value.dtype()) <= 2 && size_of(output.dtype) <= 2;
  if (x.scale() != output.scale || (!same && !narrow)) {
    return detail::finish(steps, x.scale(), output, detail::largest_offset(x));
  }
  if (!same) return detail::finish(steps, output);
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
