#pragma once

#include <utility>

#include "nnrt/backends/cpu/simd/intrinsics.hpp"
#include "nnrt/ops/functions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// One of the `requantize` functions, with all that depends only on the multiplier and the shift worked out.
///
/// `Shrinks` promises that `shrinks(multiplier, shift)`. That takes fewer operations.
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
      // One less makes a negative tie go away from zero. Shifting in two steps leaves room for the half.
      const Ints high = plus(halves<1>((even + (1 << 30)) << 1, (odd + (1 << 30)) << 1), x >> 31);
      return plus(high >> (right_ - 1), splat(1)) >> 1;
    } else if constexpr (Rounding == Fn::requantize) {
      const Ints high = halves<1>((even + (1 << 30)) << 1, (odd + (1 << 30)) << 1);
      // Without its sign, the magnitude has a bit to spare for the half.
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

  /// The low or the high halves of both, in turn.
  template <int High>
  static NNRT_INLINE Ints halves(Longs even, Longs odd) {
    return [=]<int... I>(std::integer_sequence<int, I...>) {
      return __builtin_shufflevector(Ints(even), Ints(odd), (I / 2 * 2 + High + I % 2 * lanes)...);
    }(std::make_integer_sequence<int, lanes>{});
  }

  /// Adds what makes a shift by `bits` round.
  static NNRT_INLINE Longs nudge(Longs product, Longs bits) {
    if constexpr (Rounding == Fn::requantize_up) return product + half_of(bits);
    return product + (Longs(LongWords(product) >> LongWords(bits) & 1) + (half_of(bits) - 1));
  }

  Ints even_;
  Ints odd_;
  Ints left_ = {};
  Ints right_ = {};
};

/// Whether the scale is not negative, and small enough to have a shift to the right, as nearly all products' are.
constexpr bool shrinks(std::int32_t multiplier, std::int32_t shift) {
  return multiplier >= 0 && shift < 0 && shift >= -31;
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
