#pragma once

// The `requantize` functions of ops/functions.hpp on vectors. They scale an i32 by multiplier * 2^(shift - 31), and
// differ in how they round.
//
// The products need 64 bits, and so fill two vectors: one for the even lanes and one for the odd. Each is rounded and
// shifted, and `halves` then interleaves them into one vector of i32 again.

#include <utility>

#include "nnrt/backends/cpu/simd/intrinsics.hpp"
#include "nnrt/ops/functions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// One of the `requantize` functions. The constructor does the work that depends only on the multiplier and the shift.
///
/// With `Shrinks`, the caller promises that `shrinks(multiplier, shift)` holds in every lane, which allows a shorter
/// sequence of operations.
template <Fn Rounding, bool Shrinks = false>
class Requantizer {
 public:
  NNRT_INLINE Requantizer(Ints multiplier, Ints shift) : even_(multiplier), odd_(odd_lanes(multiplier)) {
    if constexpr (Rounding == Fn::requantize) {
      left_ = larger(shift, Ints{}) & 31;
      right_ = minus(left_, shift) & 31;
    } else {
      right_ = minus(splat(31), shift) & 63;
    }
  }

  NNRT_INLINE Ints operator()(Ints x) const {
    if constexpr (Rounding == Fn::requantize && !Shrinks) x = Ints(Words(x) << Words(left_));
    const Longs even = multiply_even(x, even_);
    const Longs odd = multiply_even(odd_lanes(x), odd_);
    [[maybe_unused]] const Longs even_right = Longs(right_) & 63;
    [[maybe_unused]] const Longs odd_right = Longs(odd_lanes(right_));
    if constexpr (Rounding == Fn::requantize && Shrinks) {
      // Adding `x >> 31` subtracts one from negative values, so that their ties round away from zero. The shift is made
      // in two steps, so that adding the half cannot overflow.
      const Ints high = plus(halves<1>((even + (1 << 30)) << 1, (odd + (1 << 30)) << 1), x >> 31);
      return plus(high >> (right_ - 1), splat(1)) >> 1;
    } else if constexpr (Rounding == Fn::requantize) {
      const Ints high = halves<1>((even + (1 << 30)) << 1, (odd + (1 << 30)) << 1);
      // The magnitude is rounded as an unsigned number, so that adding the half cannot overflow.
      const Words half = Words(splat(1)) << Words(right_) >> 1;
      const Ints rounded = Ints(((high < 0 ? -Words(high) : Words(high)) + half) >> Words(right_));
      return high < 0 ? minus(Ints{}, rounded) : rounded;
    } else if constexpr (Shrinks) {
      return halves<1>(nudge(even, even_right), nudge(odd, odd_right)) >> (right_ - 32);
    } else {
      return halves<0>(nudge(even, even_right) >> even_right, nudge(odd, odd_right) >> odd_right);
    }
  }

 private:
  static NNRT_INLINE Ints odd_lanes(Ints x) { return Ints(LongWords(x) >> 32); }
  static NNRT_INLINE Longs half_of(Longs bits) { return Longs((LongWords{} + 1) << LongWords(bits) >> 1); }

  /// Interleaves the low 32 bits of the lanes of `even` and `odd`, or with `High` their high 32 bits.
  template <int High>
  static NNRT_INLINE Ints halves(Longs even, Longs odd) {
    return [=]<int... I>(std::integer_sequence<int, I...>) {
      return __builtin_shufflevector(Ints(even), Ints(odd), (I / 2 * 2 + High + I % 2 * lanes)...);
    }(std::make_integer_sequence<int, lanes>{});
  }

  /// Adds the amount that makes a following right shift by `bits` round to nearest: with ties upwards, or to even.
  static NNRT_INLINE Longs nudge(Longs product, Longs bits) {
    if constexpr (Rounding == Fn::requantize_up) return product + half_of(bits);
    return product + (Longs(LongWords(product) >> LongWords(bits) & 1) + (half_of(bits) - 1));
  }

  Ints even_;
  Ints odd_;
  Ints left_ = {};
  Ints right_ = {};
};

/// Whether the scale is not negative and has a shift to the right. That holds for nearly all quantised products.
constexpr bool shrinks(std::int32_t multiplier, std::int32_t shift) {
  return multiplier >= 0 && shift < 0 && shift >= -31;
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
