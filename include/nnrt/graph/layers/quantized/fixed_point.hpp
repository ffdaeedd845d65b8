#pragma once

// The fixed-point functions that define TFLite's integer LSTMs, normalisations and i16 softmax. Their errors are part
// of those definitions: the exact functions would give other bits. Values are held in i32.

#include <algorithm>

#include "nnrt/graph/layers/quantized/elementwise.hpp"
#include "nnrt/graph/layers/reductions.hpp"

namespace nnrt::detail::fixed {

/// The high half of a product of two numbers of `bits` bits, doubled and rounded.
constexpr Value multiply(Argument a, Argument b, int bits = 16) { return apply(Fn::requantize_up, {a, b, 32 - bits}); }

/// x / 2^n with ties away from zero, for x from -2^30 to 2^30.
constexpr Value shift_down(Value x, int n) {
  return n == 0 ? x : apply(Fn::shift_right, {x + (1 << n >> 1) - cast(less(x, 0), i32), n});
}

/// x * 2^n, saturated to 16 bits.
constexpr Value shift_up(Value x, int n) { return saturate(x * (1 << n), i16); }

/// A constant with `fraction` bits after its point.
constexpr std::int32_t constant(double real, int fraction = 15) {
  return static_cast<std::int32_t>(real * (1 << fraction) + (real < 0 ? -0.5 : 0.5));
}

inline constexpr std::int32_t one = 32767;

/// exp(x) with 15 fraction bits, for x <= 0 with `whole` integer bits. x is split into a part from -1/4 to 0, whose
/// exponential is a Taylor series, and a multiple of 1/4, each bit k of which multiplies the result by exp(-2^k).
constexpr Value exp_of_negative(Value x, int whole) {
  constexpr double powers[] = {0.778800783, 0.606530660, 0.367879441, 0.135335283,
                               0.018315639, 0.000335463, 0.000000113};
  const int quarter = 1 << (13 - whole);
  const Value part = apply(Fn::bit_and, {x, quarter - 1}) - quarter;
  const Value t = shift_up(part, whole) + constant(0.125);
  const Value t2 = multiply(t, t);
  const Value high_terms = multiply(shift_down(multiply(t2, t2), 2) + multiply(t2, t), constant(1.0 / 3));
  const std::int32_t base = constant(0.882496903);  // exp(-1/8)
  Value y = saturate(base + multiply(base, t + shift_down(high_terms + t2, 1)), i16);
  for (int bit = 0; bit < std::min(whole + 2, 7); ++bit) {
    y = where(equal(apply(Fn::bit_and, {part - x, quarter << bit}), 0), y, multiply(y, constant(powers[bit])));
  }
  if (whole > 5) y = where(less(x, -(1 << (20 - whole))), 0, y);
  return where(equal(x, 0), one, y);
}

/// 2 / (1 + x) with 13 fraction bits, for x from 0 to 1, by Newton's method.
constexpr Value two_over_one_plus(Value x) {
  const Value half = (x + one + 1) / 2;
  Value y = constant(48.0 / 17, 13) + multiply(half, constant(-32.0 / 17, 13));
  for (int step = 0; step < 3; ++step) y = y + shift_up(multiply(y, constant(1, 13) - multiply(half, y)), 2);
  return y;
}

/// Tables for `gather`, from i16 with 3 or `whole` integer bits to i16 with none.
constexpr Value sigmoid_table(Graph& graph) {
  const Value x = cast(all_values(graph, i16), i32);
  const Value y = shift_up(two_over_one_plus(exp_of_negative(-abs(x), 3)), 1);
  return cast(where(equal(x, 0), constant(0.5), where(less(x, 0), one - y, y)), i16);
}
constexpr Value tanh_table(Graph& graph, int whole) {
  const Value x = cast(all_values(graph, i16), i32);
  return cast(sign(x) * shift_up(two_over_one_plus(exp_of_negative(-abs(x), whole + 1)) - constant(1, 13), 2), i16);
}

/// Approximates `layer`, whose values lie from -1 to 1, by 512 straight pieces. The range of i16 in `x` stands for the
/// arguments from `low` to `high`. Each knot is moved by half of the error in the middle of its piece.
template <class Layer>
constexpr Value piecewise(Value x, float low, float high, Layer layer) {
  const Value knots = iota(*x.graph, 513, f32);
  const auto at = [&](float offset) { return layer((knots + offset) * ((high - low) / 512) + low) * 32768; };
  const auto whole = [](Value y) { return apply(Fn::round_away, {y}); };
  const Value bias = whole((whole((at(1) + whole(at(0))) / 2) - whole(at(0.5F))) / 2);
  const Value table = cast(saturate(whole(at(0)) - where(less(knots, 512), bias, 0), i16), i32);
  const Value piece = apply(Fn::shift_right, {x, 7}) + 256;
  const Value base = gather(table, piece);
  return base + apply(Fn::shift_right, {(gather(table, piece + 1) - base) * apply(Fn::bit_and, {x, 127}) + 64, 7});
}

/// The softmax of i16 with the given scale, with 15 fraction bits.
constexpr Value softmax(Value x, double scale, int axis) {
  const Value below = cast(x, i32) - cast(reduce(x, Reduction::max, {axis}, true), i32);
  const Value terms = piecewise(
      saturate(rescale(below, scale / (10.0 / 65535), quantized::Rounding::tflite, 65535) + one, i16), -10, 0, exp);
  const Value total = sum(terms, {axis}, true);
  Value scaled = total;  // into [2^30, 2^31)
  Value shift = x.graph->fill(i32, {}, 0);
  for (int bits = 16; bits > 0; bits /= 2) {
    const Value is_low = less(scaled, 1 << (31 - bits));
    scaled = where(is_low, scaled * (1 << bits), scaled);
    shift = shift + cast(is_low, i32) * bits;
  }
  const Value fraction = saturate(multiply(scaled, 2) - 3 * 32768, i16);
  const Value inverse = piecewise(fraction, 0, 1, [](Value t) { return 1 / (t + 1); });
  return apply(Fn::requantize_up, {terms, inverse, shift + 1});
}

/// x * 2^`gain` / sqrt(square), for `square` >= 0.
constexpr Value divide_by_root(Value x, Value square, int gain = 0) {
  // Brings the square into [2^27, 2^29) by powers of four.
  const Value large = greater_equal(square, 1 << 29);
  Value scaled = where(large, square / 4, square);
  Value shift = cast(large, i32) + 11;
  for (int pairs = 8; pairs > 0; pairs /= 2) {
    const Value is_low = less(scaled, 1 << (29 - 2 * pairs));
    scaled = where(is_low, scaled * (1 << 2 * pairs), scaled);
    shift = shift - cast(is_low, i32) * pairs;
  }
  const Value half = shift_down(scaled / 2, 1);
  Value y = square.graph->fill(i32, {}, 1 << 28);
  for (int step = 0; step < 5; ++step) {
    const Value cube = multiply(multiply(y, y, 32), y, 32) * 64;
    y = (multiply(3 << 27, y, 32) - multiply(half, cube, 32)) * 8;
  }
  y = apply(Fn::shift_left, {multiply(y, 1518500250, 32), maximum(-shift, 0)});  // times sqrt(1/2)
  return where(less_equal(square, 1), x * (1 << gain), apply(Fn::requantize, {x, y, minimum(-shift, 0) + gain}));
}

}  // namespace nnrt::detail::fixed
