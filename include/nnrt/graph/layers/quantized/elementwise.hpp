#pragma once

#include <algorithm>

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

/// Two operands in one finer unit.
struct Aligned {
  Value a;
  Value b;
  double unit;

  constexpr Aligned(const quantized::Operand& first, const quantized::Operand& second, int bits) {
    const double coarse = 2.0 * std::max(first.scale(), second.scale());
    a = rescale(centered(first) * (1 << bits), first.scale() / coarse);
    b = rescale(centered(second) * (1 << bits), second.scale() / coarse);
    unit = coarse / (1 << bits);
  }
  constexpr Aligned(const quantized::Operand& first, const quantized::Operand& second)
      : Aligned(first, second, size_of(first.value.dtype()) == 1 && size_of(second.value.dtype()) == 1 ? 20 : 15) {}
};

constexpr quantized::Operand finish(Value x, double unit, const quantized::Output& output) {
  return finish(rescale(x, unit / output.scale, output.rounding), output);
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
  const detail::Aligned both(a, b);
  return detail::finish(both.a + both.b, both.unit, output);
}

constexpr Operand subtract(const Operand& a, const Operand& b, const Output& output) {
  const detail::Aligned both(a, b);
  return detail::finish(both.a - both.b, both.unit, output);
}

constexpr Operand multiply(const Operand& a, const Operand& b, const Output& output) {
  return detail::finish(detail::centered(a) * detail::centered(b), double{a.scale()} * b.scale(), output);
}

/// Division by zero gives zero.
constexpr Operand divide(const Operand& a, const Operand& b, const Output& output) {
  constexpr int bits = 23;
  const DType wide = size_of(a.value.dtype()) == 1 ? i32 : i64;
  const Value quotient = cast(detail::centered(a), wide) * (1 << bits) / cast(detail::centered(b), wide);
  return detail::finish(quotient, double{a.scale()} / b.scale() / (1 << bits), output);
}

constexpr Operand squared_difference(const Operand& a, const Operand& b, const Output& output) {
  const detail::Aligned both(a, b, size_of(a.value.dtype()) == 1 ? 7 : 0);
  return detail::finish(square(both.a - both.b), both.unit * both.unit, output);
}

constexpr Operand maximum(const Operand& a, const Operand& b, const Output& output) {
  return output.holding(nnrt::maximum(requantize(a, output).value, requantize(b, output).value));
}
constexpr Operand minimum(const Operand& a, const Operand& b, const Output& output) {
  return output.holding(nnrt::minimum(requantize(a, output).value, requantize(b, output).value));
}

/// Compares the real numbers by one of the comparing layers: `compare(a, b, less)`.
constexpr Value compare(const Operand& a, const Operand& b, Value (*comparison)(Argument, Argument)) {
  if (a.quantization == b.quantization && a.value.dtype() == b.value.dtype()) return comparison(a.value, b.value);
  const detail::Aligned both(a, b);
  return comparison(both.a, both.b);
}

/// x where it is positive, and `slope` times x elsewhere.
constexpr Operand leaky_relu(const Operand& x, float slope, const Output& output) {
  const Value steps = detail::centered(x);
  const Value above = detail::rescale(steps, double{x.scale()} / output.scale, output.rounding);
  const Value below = detail::rescale(steps, double{x.scale()} * slope / output.scale, output.rounding);
  return detail::finish(where(less(steps, 0), below, above), output);
}

constexpr Operand prelu(const Operand& x, const Operand& slope, const Output& output) {
  const Value steps = detail::centered(x);
  const Value above = detail::rescale(steps, x.scale() / output.scale, output.rounding);
  const Value below =
      detail::rescale(steps * detail::centered(slope), x.scale() * slope.scale() / output.scale, output.rounding);
  return detail::finish(where(less(steps, 0), below, above), output);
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
