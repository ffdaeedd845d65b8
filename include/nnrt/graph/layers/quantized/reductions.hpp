#pragma once

// Reductions, pooling and normalisations on quantised tensors. Maximum, minimum, arg-max, arg-min and resizing keep a
// tensor's quantisation, so the plain layers serve for those.

#include <algorithm>
#include <bit>
#include <cmath>

#include "nnrt/graph/layers/quantized/fixed_point.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/graph/layers/windows.hpp"

namespace nnrt::detail {

/// The sum of a reduction less its zero points, and the number of its terms.
struct CenteredSum {
  Value total;
  std::int64_t count;
  double largest;  ///< bounds the magnitude of `total`

  constexpr CenteredSum(const quantized::Operand& x, const Dims& axes, bool keep) : total(sum(x.value, axes, keep)) {
    count = std::max<std::int64_t>(x.value.shape().elements() / std::max<std::int64_t>(total.shape().elements(), 1), 1);
    largest = largest_offset(x) * static_cast<double>(count);
    if (largest >= 0x1p31) total = sum(cast(x.value, i64), axes, keep);
    total = total - x.zero_point() * count;
  }
};

/// The exponentials and their sum, from which softmax and its logarithm both start.
struct Exponentials {
  static constexpr int bits = 24;
  Value below;  ///< how many steps each entry lies from the one with the largest exponential
  Value terms;  ///< exp of that in i64, with `bits` fraction bits
  Value total;

  constexpr Exponentials(const quantized::Operand& x, int axis, float beta) {
    Graph& graph = graph_of(x.value);
    const Value distances = iota(graph, all_values(graph, x.value.dtype()).dim(0), f32);
    const auto step =
        static_cast<float>(std::min(magnitude_of(double{beta} * x.scale()), 100.0));  // exp(-100) is 0 here
    const Value table = cast(round(exp(distances * -step) * (1 << bits)), i32);
    const Value best = cast(reduce(x.value, beta < 0 ? Reduction::min : Reduction::max, {axis}, true), i32);
    below = beta < 0 ? cast(x.value, i32) - best : best - cast(x.value, i32);
    terms = cast(gather(table, below), i64);
    total = sum(terms, {axis}, true);
  }
};

}  // namespace nnrt::detail

namespace nnrt::quantized {

/// The sum or the mean along `axes`, which stay with size one if `keep` is set.
constexpr Operand sum(const Operand& x, const Dims& axes, const Output& output, bool keep = false) {
  const auto [total, count, largest] = detail::CenteredSum(x, axes, keep);
  return detail::finish(total, x.scale(), output, largest);
}

constexpr Operand mean(const Operand& x, const Dims& axes, const Output& output, bool keep = false) {
  const auto [total, count, largest] = detail::CenteredSum(x, axes, keep);
  const double factor = detail::scale_ratio(x.scale(), output.scale);
  const bool could_overflow = total.dtype() == i64 || factor * detail::largest_offset(x) >= 0x1p28;
  if (output.rounding != Rounding::tflite || could_overflow) {
    return detail::finish(total, x.scale() / static_cast<double>(count), output, largest);
  }
  // TFLite divides the mantissa by the count, after moving it up by as many bits as that division takes away.
  const detail::Multiplier ratio(factor);
  const int spare =
      std::min<int>(std::bit_width(static_cast<std::uint64_t>(count)) - 1, std::min(32, 31 + ratio.shift));
  const std::int64_t mantissa = ratio.mantissa * (std::int64_t{1} << spare) / count;
  return detail::finish(apply(Fn::requantize, {total, mantissa, ratio.shift - spare}), output);
}

/// The product along `axes`. Each factor takes an equal share of the change of scale, which keeps the integers small.
inline Operand product(const Operand& x, const Dims& axes, const Output& output, bool keep = false) {
  const Shape kept = reduce(x.value, Reduction::max, axes, true).shape();
  Dims outer;
  Dims inner;
  for (int axis = 0; axis < kept.rank(); ++axis) (kept[axis] == x.value.dim(axis) ? outer : inner).push_back(axis);
  const Value rows = cast(flatten(transpose(detail::centered(x), outer + inner), outer.rank()), i64);
  const double factor =
      detail::scale_ratio(x.scale(), std::pow(double{output.scale}, 1 / static_cast<double>(rows.dim(1))));
  const detail::WideRescale as_tflite{.short_mantissa = true};
  Value y = select(rows, 1, 0);
  for (std::int64_t i = 1; i < rows.dim(1); ++i)
    y = detail::rescale_wide(y * select(rows, 1, i), {&factor, 1}, as_tflite);
  const Shape shape = reduce(x.value, Reduction::max, axes, keep).shape();
  return detail::finish(reshape(detail::rescale_wide(y, {&factor, 1}, as_tflite), shape), output);
}

/// Pooling of images [N, spatial..., C].
constexpr Operand max_pool(const Operand& x, const Output& output, const PoolOptions& options = {}) {
  return requantize(x.with(nnrt::max_pool(x.value, options)), output);
}

constexpr Operand average_pool(const Operand& x, const Output& output, const PoolOptions& options = {}) {
  if (output.rounding == Rounding::tflite && !options.count_padding && x.scale() <= output.scale) {
    return requantize(x.with(nnrt::average_pool(x.value, options)), output);
  }
  // The mean keeps 14 bits after its point, or more if the output's steps are so fine that they would show the rest.
  const bool narrow = size_of(x.value.dtype()) <= 2;
  const bool fits_i32 = narrow && x.scale() <= 256.0 * output.scale;
  const std::int64_t one = std::int64_t{1} << (narrow && !fits_i32 ? 28 : 14);
  const Value fine = nnrt::average_pool(cast(detail::centered(x), i64) * one, options);
  return detail::finish(fits_i32 ? cast(fine, i32) : fine, x.scale() / static_cast<double>(one), output,
                        detail::largest_offset(x) * static_cast<double>(one));
}

/// The root of the mean square, on 8 bits.
constexpr Operand l2_pool(const Operand& x, const Output& output, const PoolOptions& options = {}) {
  constexpr int resolution = 4;
  Graph& graph = *detail::require_bytes(x.value).graph;
  const Value table = quantize(sqrt(iota(graph, resolution << 16, f32) / resolution) * x.scale(), output).value;
  return output.holding(gather(table, nnrt::average_pool(square(detail::centered(x)) * resolution, options)));
}

/// The softmax of `beta` times x along one axis, or its logarithm.
constexpr Operand softmax(const Operand& x, Output output, int axis = -1, float beta = 1) {
  constexpr int bits = detail::Exponentials::bits;
  if (x.value.dtype() == i16 && output.rounding == Rounding::tflite && beta >= 0) {
    return detail::finish(detail::fixed::softmax(x.value, double{x.scale()} * beta, axis), 0x1p-15, output, 0x1p16);
  }
  const detail::Exponentials parts(x, axis, beta);
  if (output.rounding == Rounding::tflite) output.rounding = Rounding::away;
  // Dividing is slow, so each row's total is inverted once, and its entries are multiplied by that.
  const Value inverse = (std::int64_t{1} << (bits + 36)) / parts.total;
  return detail::finish(cast(apply(Fn::shift_right, {parts.terms * inverse, 36}), i32), 1.0 / (1 << bits), output,
                        1 << bits);
}

constexpr Operand log_softmax(const Operand& x, const Output& output, int axis = -1, float beta = 1) {
  constexpr int bits = detail::Exponentials::bits;
  constexpr int fine = 256;  // parts of an output step
  const detail::Exponentials parts(x.with(detail::require_bytes(x.value)), axis, beta);
  // Entry i of the table is log(i / 256). A total below 256 is looked up with 8 bits after its point. A larger one is
  // looked up by its whole part, and log(256), which is twice the entry for 16, is added.
  const Value logs = log(maximum(iota(*x.value.graph, 1 << 16, f32), 1) / 256);
  const Value table =
      cast(round(logs * static_cast<float>(std::min(detail::scale_ratio(fine, output.scale), 0x1p26))), i32);
  const auto entry = [&](int shift) { return apply(Fn::shift_right, {parts.total + (1 << shift >> 1), shift}); };
  const Value of_large = gather(table, entry(bits)) + select(table, 0, 256 * 16) * 2;
  const Value total = where(less(entry(bits - 8), 1 << 16), gather(table, entry(bits - 8)), of_large);
  const double step = detail::magnitude_of(double{x.scale()} * beta);
  const Value below =
      detail::rescale(cast(parts.below, i64), detail::scale_ratio(step * fine, output.scale), Rounding::even);
  const Operand y = detail::finish(-below - cast(total, i64), double{output.scale} / fine, output);
  if (output.rounding != Rounding::tflite) return y;
  // TFLite holds the distance from the largest entry with 5 whole bits. What lies further away gets the lowest value.
  const int reach = (31 << 26) >> std::max(detail::Multiplier(step * 0x1p26).shift, 0);
  return y.with(where(greater(parts.below, reach), detail::lowest(output.dtype), y.value));
}

/// Divides by the Euclidean length along the last axis. The result has the scale 1/128, and the input's 8-bit type.
constexpr Operand l2_normalize(const Operand& x) {
  const DType dtype = detail::require_bytes(x.value).dtype();
  const Value steps = detail::centered(x);
  const int late = dtype == u8 ? 0 : 7;  // TFLite scales the two types up at different points
  const Value unit = detail::fixed::divide_by_root(steps * (128 >> late), nnrt::sum(square(steps), {-1}, true), late);
  return detail::finish(unit, {dtype, 1.0F / 128, dtype == u8 ? 128 : 0});
}

}  // namespace nnrt::quantized
