#pragma once

// Elementwise layers on quantised tensors. Arithmetic is done on the integers; any other function is a table, which
// load computes in floats for every possible input.

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/quantized/conversion.hpp"

namespace nnrt::detail {

/// Every value of a type of up to 16 bits, in the order in which `gather` finds them: the negative ones last.
constexpr Value all_values(Graph& graph, DType dtype) {
  if (is_float(dtype) || size_of(dtype) > 2) return graph.fail("a table cannot cover the type ", dtype);
  return cast(iota(graph, 1 << 8 * size_of(dtype)), dtype);
}

constexpr Value require_bytes(Value x) {
  return size_of(x.dtype()) == 1 ? x : x.graph->fail("the input is ", x.dtype(), ", but the layer needs 8 bits");
}

constexpr bool are_bytes(const quantized::Operand& a, const quantized::Operand& b) {
  return size_of(a.value.dtype()) == 1 && size_of(b.value.dtype()) == 1;
}

/// Two operands as counts of one common unit, so that they can be added or compared.
struct Aligned {
  Value a;
  Value b;
  double unit;
  double largest;  ///< bounds the magnitude of their sum and of their difference
};

/// The unit of `align_in_i32`: TFLite's, which lies `bits` bits below twice the coarser scale.
constexpr double unit_in_i32(const quantized::Operand& a, const quantized::Operand& b, int bits) {
  return 2.0 * std::max(a.scale(), b.scale()) / (1 << bits);
}

/// Aligns operands of up to 16 bits. The one with the finer scale is rounded to the unit.
constexpr Aligned align_in_i32(const quantized::Operand& a, const quantized::Operand& b, int bits) {
  const double unit = unit_in_i32(a, b, bits);
  const auto counts = [&](const quantized::Operand& x) {
    return rescale(centered(x) * (1 << bits), scale_ratio(x.scale(), unit * (1 << bits)));
  };
  return {counts(a), counts(b), unit, std::max(largest_offset(a), largest_offset(b)) * (1 << bits)};
}

/// Aligns operands whose scales are too unlike for i32, for a result that is wanted to within `resolution`.
///
/// A scale may be so coarse that a single step of it outweighs the whole other operand and saturates the result. How
/// much coarser it is then makes no difference, so it is capped, and that leaves enough bits for the finer operand.
constexpr Aligned align_in_i64(const quantized::Operand& a, const quantized::Operand& b, double resolution) {
  const auto bits = static_cast<int>(
      8 * std::clamp<std::int64_t>(std::max(size_of(a.value.dtype()), size_of(b.value.dtype())), 2, 4));
  const double cap = std::max<double>(std::min(a.scale(), b.scale()), resolution) * two_to_the(bits + 2);
  const auto capped = [&](const quantized::Operand& x) {
    return cap > 0 ? std::min<double>(x.scale(), cap) : x.scale();
  };
  // A power of two as the unit makes the multipliers exact, as far as their bits reach.
  double unit = 0x1p-149;
  while (unit * two_to_the(61 - bits) < std::max(capped(a), capped(b)) && unit < 0x1p128) unit *= 2;
  const auto counts = [&](const quantized::Operand& x) {
    return cast(centered(x), i64) * convert<std::int64_t>(capped(x) / unit + 0.5);
  };
  return {counts(a), counts(b), unit, 0x1p62};
}

/// Aligns the operands of a sum or a difference: in i32, unless that would lose steps of the output.
constexpr Aligned align_for_sum(const quantized::Operand& a, const quantized::Operand& b,
                                const quantized::Output& output) {
  const int bits = are_bytes(a, b) ? 20 : 15;
  // TFLite's arithmetic is kept wherever its own kernels accept the scales.
  const double coarsest_unit = output.scale / (output.rounding == quantized::Rounding::tflite ? 1.0 : 64.0);
  const bool narrow = size_of(a.value.dtype()) <= 2 && size_of(b.value.dtype()) <= 2;
  return narrow && unit_in_i32(a, b, bits) < coarsest_unit ? align_in_i32(a, b, bits)
                                                           : align_in_i64(a, b, output.scale);
}

/// A table for `gather` that says where each value of the 8-bit `x` lies among the multiples of `scale`. The entry is
/// 2 n for a value of exactly n times the scale, and 2 n + 1 for one between n and n + 1 times the scale. Comparing it
/// with twice the other operand's integer orders the two exactly, and needs no i64.
constexpr Value positions_among_steps(const quantized::Operand& x, float scale) {
  std::vector<std::int32_t> positions;
  for (int entry = 0; entry < 256; ++entry) {
    const int integer = x.value.dtype() == i8 && entry >= 128 ? entry - 256 : entry;
    const double real = (static_cast<double>(integer) - x.zero_point()) * x.scale();
    const double steps = std::clamp(real / (scale == 0 ? 1 : scale), -0x1p20, 0x1p20);
    const auto whole = convert<std::int32_t>(steps);
    positions.push_back(2 * whole + (steps > whole ? 1 : steps < whole ? -1 : 0));
  }
  return x.value.graph->literal({256}, positions);
}

/// The product of two operands less their zero points: in i32, or in i64 where that could overflow.
constexpr Value centered_product(const quantized::Operand& a, const quantized::Operand& b) {
  const DType dtype = largest_offset(a) * largest_offset(b) < 0x1p31 ? i32 : i64;
  return cast(centered(a), dtype) * cast(centered(b), dtype);
}

}  // namespace nnrt::detail

namespace nnrt::quantized {

/// Any elementwise float layer on 8 or 16 bits, by a table that is made at load: `map(x, output, sigmoid)`.
template <class Layer>
constexpr Operand map(const Operand& x, const Output& output, Layer layer) {
  const Value inputs = dequantize(x.with(detail::all_values(detail::graph_of(x.value), x.value.dtype())));
  return output.holding(gather(quantize(layer(inputs), output).value, x.value));
}

/// The same for two operands of 8 bits: power, floor division and the like.
template <class Layer>
constexpr Operand map(const Operand& a, const Operand& b, const Output& output, Layer layer) {
  Graph& graph = detail::graph_of(a.value);
  const auto inputs = [&](const Operand& x) {
    return dequantize(x.with(detail::all_values(graph, detail::require_bytes(x.value).dtype())));
  };
  const auto entry = [](const Operand& x) { return cast(cast(x.value, u8), i32); };
  const Value table = quantize(layer(unsqueeze(inputs(a), 1), inputs(b)), output).value;
  return output.holding(gather(reshape(table, {-1}), entry(a) * 256 + entry(b)));
}

/// Arithmetic on operands that broadcast together, each with its own scale.
constexpr Operand add(const Operand& a, const Operand& b, const Output& output) {
  const detail::Aligned both = detail::align_for_sum(a, b, output);
  return detail::finish(both.a + both.b, both.unit, output, both.largest);
}

constexpr Operand subtract(const Operand& a, const Operand& b, const Output& output) {
  const detail::Aligned both = detail::align_for_sum(a, b, output);
  return detail::finish(both.a - both.b, both.unit, output, both.largest);
}

constexpr Operand multiply(const Operand& a, const Operand& b, const Output& output) {
  return detail::finish(detail::centered_product(a, b), double{a.scale()} * b.scale(), output,
                        detail::largest_offset(a) * detail::largest_offset(b));
}

/// Division by zero gives zero.
constexpr Operand divide(const Operand& a, const Operand& b, const Output& output) {
  const bool bytes = detail::are_bytes(a, b) && size_of(output.dtype) == 1;
  const DType dtype = bytes ? i32 : i64;
  const std::int64_t one = std::int64_t{1} << (bytes ? 23 : size_of(a.value.dtype()) <= 2 ? 45 : 29);
  const Value quotient = cast(detail::centered(a), dtype) * one / cast(detail::centered(b), dtype);
  return detail::finish(quotient, detail::scale_ratio(a.scale(), b.scale()) / static_cast<double>(one), output);
}

constexpr Operand squared_difference(const Operand& a, const Operand& b, const Output& output) {
  // TFLite keeps 7 bits below the coarser scale. That is enough while the rounding, which the square magnifies by up
  // to twice the root of 255 steps, stays below one step of the output.
  constexpr int bits = 7;
  const double error = 2 * 16 * detail::unit_in_i32(a, b, bits);
  if (detail::are_bytes(a, b) && size_of(output.dtype) == 1 && error * error < output.scale) {
    const detail::Aligned both = detail::align_in_i32(a, b, bits);
    return detail::finish(square(both.a - both.b), both.unit * both.unit, output, both.largest * both.largest);
  }
  double root = 0x1p-75;  // the least power of two whose square reaches the output's scale
  while (root * root < output.scale && root < 0x1p64) root *= 2;
  const detail::Aligned both = detail::align_in_i64(a, b, root);
  const double unit = root * (size_of(output.dtype) <= 2 ? 0x1p-20 : 0x1p-13);
  const Value difference = detail::rescale(both.a - both.b, both.unit / unit, Rounding::even);
  return detail::finish(square(difference), unit * unit, output);
}

constexpr Operand maximum(const Operand& a, const Operand& b, const Output& output) {
  return output.holding(nnrt::maximum(requantize(a, output).value, requantize(b, output).value));
}
constexpr Operand minimum(const Operand& a, const Operand& b, const Output& output) {
  return output.holding(nnrt::minimum(requantize(a, output).value, requantize(b, output).value));
}

/// Compares the real numbers by one of the comparing layers: `compare(a, b, less)`.
constexpr Value compare(const Operand& a, const Operand& b, Value (*comparison)(Argument, Argument)) {
  const bool alike = a.quantization == b.quantization && a.value.dtype() == b.value.dtype();
  if (alike && std::ranges::count(a.quantization.scales, 0.0F) == 0) return comparison(a.value, b.value);
  if (detail::are_bytes(a, b)) {
    const Value positions = detail::positions_among_steps(a, b.scale());
    return comparison(gather(positions, a.value), detail::centered(b) * (b.scale() == 0 ? 0 : 2));
  }
  const detail::Aligned both = detail::align_in_i64(a, b, 0);
  return comparison(both.a, both.b);
}

/// x where it is positive, and `slope` times x elsewhere.
constexpr Operand leaky_relu(const Operand& x, float slope, const Output& output) {
  const Value steps = detail::centered(x);
  const auto times = [&](double factor) {
    const double ratio = detail::scale_ratio(x.scale() * factor, output.scale);
    return detail::to_output_steps(steps, ratio, output, detail::largest_offset(x));
  };
  const Value above = times(1);
  return detail::finish(where(less(steps, 0), times(slope), above), output);
}

constexpr Operand prelu(const Operand& x, const Operand& slope, const Output& output) {
  const auto factor = [&](double unit) {  // TFLite works these out in f32
    return detail::rounded_to_f32(detail::scale_ratio(detail::rounded_to_f32(unit), output.scale));
  };
  const Value steps = detail::centered(x);
  const double largest = detail::largest_offset(x);
  const Value above = detail::to_output_steps(steps, factor(x.scale()), output, largest);
  const Value below =
      detail::to_output_steps(detail::centered_product(x, slope), factor(double{x.scale()} * slope.scale()), output,
                              largest * detail::largest_offset(slope));
  return detail::finish(where(less(steps, 0), below, cast(above, below.dtype())), output);
}

/// (x - mean) / deviation, with a constant f32 of each for every plane along `axis`.
constexpr Operand normalize_planes(const Operand& x, Value mean, Value deviation, const Output& output, int axis = -1) {
  Graph& graph = detail::graph_of(x.value);
  const Value inputs = dequantize(x.with(detail::all_values(graph, x.value.dtype())));
  const Value tables = quantize((inputs - reshape(mean, {-1, 1})) / reshape(deviation, {-1, 1}), output).value;
  const Value plane = iota(graph, x.value.dim(axis), i32, x.value.rank() - 1 - detail::resolve_axis(x.value, axis));
  const Value entry = floor_mod(cast(x.value, i32), inputs.dim(0));
  return output.holding(gather(reshape(tables, {-1}), entry + plane * inputs.dim(0)));
}

}  // namespace nnrt::quantized
