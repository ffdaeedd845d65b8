#pragma once

// Multiplies integers by a real factor, in integer arithmetic. Every quantised layer ends with this step, which turns
// a count of one unit, such as the product of two scales, into a count of the output's steps.
//
// A rescale never wraps. A result that is too large to matter comes out with its right sign and a magnitude that is
// still far outside the output's type, so that the clamp after it gives the right end of the range.

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "nnrt/graph/layers/elementwise.hpp"

namespace nnrt::quantized {

/// How a wide sum or a float becomes a quantised integer.
enum class Rounding : std::uint8_t {
  tflite,  ///< as TFLite's reference kernels: twice in fixed point, and ties away from zero for floats
  away,    ///< once, with ties away from zero
  even,    ///< once, with ties to even, as ONNX asks
};

}  // namespace nnrt::quantized

namespace nnrt::detail {

/// 2^n. The functions of <cmath> are not `constexpr` in C++20.
constexpr double two_to_the(int n) {
  double power = 1;
  for (; n > 0; --n) power *= 2;
  for (; n < 0; ++n) power /= 2;
  return power;
}

constexpr double magnitude_of(double real) { return real < 0 ? -real : real; }

/// `real` rounded to f32, as arithmetic in floats would give it. Where f32 would overflow or underflow, it is kept.
constexpr double rounded_to_f32(double real) {
  using Range = std::numeric_limits<float>;
  return magnitude_of(real) >= Range::min() && magnitude_of(real) <= Range::max() ? static_cast<float>(real) : real;
}

/// The factor from counts of `unit` to counts of `scale`. With a scale of zero every integer stands for zero, and the
/// factor 0 picks the zero point.
constexpr double scale_ratio(double unit, double scale) { return scale == 0 ? 0 : unit / scale; }

/// A real factor as `mantissa` * 2^(`shift` - 31). One below 2^-32 becomes zero, and one above 2^30 becomes that.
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

/// One number, or one for each entry of the last axis, as a constant.
template <class T>
constexpr Value per_channel(Graph& graph, const std::vector<T>& numbers) {
  return numbers.size() == 1 ? graph.fill(dtype_of<T>, {}, numbers[0]) : graph.literal({std::ssize(numbers)}, numbers);
}

/// The bound on the magnitude of integers of which nothing is known.
inline constexpr double any_magnitude = 0x1p63;

/// The options of `rescale_wide`.
struct WideRescale {
  quantized::Rounding rounding = quantized::Rounding::tflite;
  int result_bits = 29;            ///< results are right up to 2^result_bits, and larger ones stay at least that large
  double largest = any_magnitude;  ///< a bound on the magnitude of the input
  bool short_mantissa = false;  ///< TFLite's rule for its 64-bit sums: a factor of 15 bits, and one rounding, ties up
};

/// The constants with which `rescale_wide` applies one factor:
///
///     x = clamp(x, -limit, limit) >> dropped
///     y = x * high + (x * low >> low_bits) + sign(x) * nudge
///
/// y is the result with `fraction` bits after its point. The factor is split in two so that neither product overflows.
struct WideMultiplier {
  static constexpr int low_bits = 16;
  static constexpr double input_room = 0x1p46;  // times `low`, this still fits 64 bits

  std::int64_t limit = 1;
  std::int64_t dropped = 0;
  std::int64_t high = 0;
  std::int64_t low = 0;
  std::int64_t nudge = 0;  ///< moves a tie, or with TFLite's two roundings what is close to one, away from zero

  constexpr WideMultiplier(double factor, const WideRescale& options, int fraction) {
    using enum quantized::Rounding;
    const std::int64_t sign = factor < 0 ? -1 : 1;
    const double ceiling = two_to_the(options.result_bits);
    double size = std::min(magnitude_of(factor), ceiling);
    if (!(size >= 0x1p-64)) return;
    double reach = std::min({ceiling / size + 1, options.largest, 0x1p62});
    limit = convert<std::int64_t>(reach);
    for (; reach > input_room; reach /= 2, size *= 2) ++dropped;
    if (const Multiplier fixed(size); options.rounding == tflite && size >= 0x1p-32 && size < 0x1p29) {
      const std::int64_t shortened = std::min<std::int64_t>((fixed.mantissa + 0x8000LL) >> 16, 0x7fff) << 16;
      size = static_cast<double>(options.short_mantissa ? shortened : fixed.mantissa) * two_to_the(fixed.shift - 31);
      // The first of the two roundings is to multiples of 2^shift, so it moves a result by up to half of that.
      if (!options.short_mantissa && fixed.shift < 0) {
        nudge = sign * convert<std::int64_t>(two_to_the(fraction + fixed.shift - 1));
      }
    }
    if (options.rounding == away) nudge = sign;
    const double scaled = size * two_to_the(fraction);
    const auto whole = convert<std::int64_t>(scaled);
    high = sign * whole;
    low = sign * convert<std::int64_t>((scaled - static_cast<double>(whole)) * (1 << low_bits) + 0.5);
  }
};

/// Integers of any width times one factor, or one for each entry of the last axis. The result is i64.
constexpr Value rescale_wide(Value x, std::span<const double> factors, const WideRescale& options) {
  const int fraction = 61 - options.result_bits;
  std::vector<WideMultiplier> multipliers;
  for (const double factor : factors) multipliers.emplace_back(factor, options, fraction);
  // Gives an empty value where the constant is zero for every channel, so that its step can be left out.
  const auto constant = [&](std::int64_t WideMultiplier::*member, bool needed = false) {
    std::vector<std::int64_t> numbers;
    for (const WideMultiplier& multiplier : multipliers) {
      numbers.push_back(multiplier.*member);
      needed = needed || numbers.back() != 0;
    }
    return needed ? per_channel(*x.graph, numbers) : Value{};
  };
  const Value limit = constant(&WideMultiplier::limit, true);
  x = clamp(cast(x, i64), -limit, limit);
  if (const Value dropped = constant(&WideMultiplier::dropped)) x = apply(Fn::shift_right, {x, dropped});
  Value y = x * constant(&WideMultiplier::high, true);
  if (const Value low = constant(&WideMultiplier::low)) {
    y = y + apply(Fn::shift_right, {x * low, WideMultiplier::low_bits});
  }
  if (const Value nudge = constant(&WideMultiplier::nudge)) y = y + sign(x) * nudge;
  return apply(options.rounding == quantized::Rounding::even ? Fn::requantize_even : Fn::requantize_up,
               {y, 1, 31 - fraction});
}

/// i32 or i64 times one factor, or one for each entry of the last axis. `largest` bounds the magnitude of `x`. Results
/// are right up to 2^28, and leave room to add a 16-bit number.
///
/// On i32 this is a single `requantize` term, which is what backends have fast paths for. Only if the result could
/// overflow is `x` clamped first.
constexpr Value rescale(Value x, std::span<const double> factors, quantized::Rounding rounding,
                        double largest = any_magnitude) {
  using enum quantized::Rounding;
  if (x.dtype() == i64) return rescale_wide(x, factors, {.rounding = rounding, .largest = largest});
  std::vector<std::int32_t> mantissas;
  std::vector<std::int32_t> shifts;
  std::vector<std::int32_t> limits;
  bool could_overflow = false;
  for (const double factor : factors) {
    Multiplier multiplier(std::clamp(factor, -0x1p28, 0x1p28));
    // Only a factor with few bits meets exact ties. Making it larger by its last bit sends them all away from zero.
    if (rounding == away && multiplier.mantissa % 256 == 0 && multiplier.mantissa > 0) ++multiplier.mantissa;
    mantissas.push_back(multiplier.mantissa);
    shifts.push_back(multiplier.shift);
    const double size = std::min(magnitude_of(factor), 0x1p28);
    const bool overflows = size > 0.999 && size * largest >= 0x1p30;
    limits.push_back(overflows ? convert<std::int32_t>(0x1p29 / size) : std::numeric_limits<std::int32_t>::max());
    could_overflow = could_overflow || overflows;
  }
  Graph& graph = *x.graph;
  if (could_overflow) {
    const Value high = per_channel(graph, limits);
    for (std::int32_t& limit : limits) limit = -limit;
    x = clamp(x, per_channel(graph, limits), high);
  }
  const Fn fn = rounding == even ? Fn::requantize_even : rounding == tflite ? Fn::requantize : Fn::requantize_up;
  if (factors.size() == 1) return apply(fn, {x, mantissas[0], shifts[0]});
  return apply(fn, {x, per_channel(graph, mantissas), per_channel(graph, shifts)});
}
constexpr Value rescale(Value x, double factor, quantized::Rounding rounding = quantized::Rounding::tflite,
                        double largest = any_magnitude) {
  return rescale(x, {&factor, 1}, rounding, largest);
}

}  // namespace nnrt::detail
