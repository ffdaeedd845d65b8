#pragma once

// The `requantize` functions of ops/functions.hpp on vectors. They scale an i32 by multiplier * 2^(shift - 31), and
// differ in how they round.
//
// The products need 64 bits, and so fill two vectors: one for the even lanes and one for the odd. Each is rounded and
// shifted, and `halves` then interleaves them into one vector of i32 again.
//
// `Requantizer` takes any scale. Nearly all scales are below one half, and `Shrinker` does those in half the
// operations. `Rescaling` chooses between them.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>
#include <type_traits>
#include <utility>

#include "nnrt/backends/cpu/simd/intrinsics.hpp"
#include "nnrt/ops/functions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Interleaves the low 32 bits of the lanes of `even` and `odd`, or with `High` their high 32 bits.
template <int High>
NNRT_INLINE Ints halves(Longs even, Longs odd) {
  return [=]<int... I>(std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(Ints(even), Ints(odd), (I / 2 * 2 + High + I % 2 * lanes)...);
  }(std::make_integer_sequence<int, lanes>{});
}

/// Half of 2^`bits`.
NNRT_INLINE Longs half_of(Longs bits) { return Longs((LongWords{} + 1) << LongWords(bits) >> 1); }

/// One of the `requantize` functions. The constructor does the work that depends only on the multiplier and the shift.
template <Fn Rounding>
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
    if constexpr (Rounding == Fn::requantize) x = Ints(Words(x) << Words(left_));
    const Longs even = multiply_even(x, even_);
    const Longs odd = multiply_even(odd_lanes(x), odd_);
    if constexpr (Rounding == Fn::requantize) {
      const Ints high = halves<1>((even + (1 << 30)) << 1, (odd + (1 << 30)) << 1);
      // The magnitude is rounded as an unsigned number, so that adding the half cannot overflow.
      const Words half = Words(splat(1)) << Words(right_) >> 1;
      const Ints rounded = Ints(((high < 0 ? -Words(high) : Words(high)) + half) >> Words(right_));
      return high < 0 ? minus(Ints{}, rounded) : rounded;
    } else {
      return halves<0>(shifted(even, Longs(right_) & 63), shifted(odd, Longs(odd_lanes(right_))));
    }
  }

 private:
  /// A right shift that rounds to nearest: with ties upwards, or to even.
  static NNRT_INLINE Longs shifted(Longs product, Longs bits) {
    if constexpr (Rounding == Fn::requantize_up) return (product + half_of(bits)) >> bits;
    return (product + (Longs(LongWords(product) >> LongWords(bits) & 1) + (half_of(bits) - 1))) >> bits;
  }

  Ints even_;
  Ints odd_;
  Ints left_ = {};
  Ints right_ = {};
};

/// The constants of a `requantize` function, for a scale from 0 up to one half. The product is then shifted by 32 bits
/// or more, so one addition does all the rounding, and only the high half of the sum is needed. TFLite's two roundings
/// are one addition too, since an integer may be added before a shift as well as after it.
///
/// Without `Ties`, every tie goes upwards, which saves the operations that tell ties apart.
class SmallScale {
 public:
  NNRT_INLINE SmallScale(Ints multiplier, Ints shift, Fn rounding, bool ties)
      : even_(multiplier), odd_(odd_lanes(multiplier)), right_(larger(~shift, Ints{})) {
    const std::int64_t more = rounding == Fn::requantize ? 1 << 30 : rounding == Fn::requantize_even && ties ? -1 : 0;
    even_nudge_ = half_of(even_bits()) + more;
    odd_nudge_ = half_of(odd_bits()) + more;
  }

  /// `Ties` must be as in the constructor, and if it is set, so must `Rounding`.
  template <Fn Rounding, bool Ties>
  NNRT_INLINE Ints apply(Ints x) const {
    // x86 can do this shuffle of floats as part of a load. The even lanes of its result are all that count.
    const Ints odd = [x]<int... I>(std::integer_sequence<int, I...>) {
      return Ints(__builtin_shufflevector(Floats(x), Floats(x), (I | 1)...));
    }(std::make_integer_sequence<int, lanes>{});
    return halves<1>(nudged<Rounding, Ties>(x, even_, even_nudge_, even_bits()),
                     nudged<Rounding, Ties>(odd, odd_, odd_nudge_, odd_bits())) >>
           right_;
  }

 private:
  NNRT_INLINE Longs even_bits() const { return (Longs(right_) & 31) + 32; }
  NNRT_INLINE Longs odd_bits() const { return Longs(odd_lanes(right_)) + 32; }

  template <Fn Rounding, bool Ties>
  static NNRT_INLINE Longs nudged(Ints x, Ints multiplier, Longs nudge, [[maybe_unused]] Longs bits) {
    const Longs product = multiply_even(x, multiplier);
    // Taking one unit of the first rounding from a negative number sends its ties away from zero. That unit is 2^31,
    // which is what the sign bit of x is worth in a lane of 64 bits.
    if constexpr (Ties && Rounding == Fn::requantize) nudge -= Longs(x) & 0x8000'0000LL;
    if constexpr (Ties && Rounding == Fn::requantize_even) nudge += Longs(LongWords(product) >> LongWords(bits) & 1);
    return product + nudge;
  }

  Ints even_;
  Ints odd_;
  Ints right_;  ///< the shift that is left once the low halves are dropped
  Longs even_nudge_;
  Longs odd_nudge_;
};

/// A `SmallScale` with the interface of `Requantizer`.
template <Fn Rounding, bool Ties>
class Shrinker {
 public:
  NNRT_INLINE Shrinker(Ints multiplier, Ints shift) : scale_(multiplier, shift, Rounding, Ties) {}
  NNRT_INLINE Ints operator()(Ints x) const { return scale_.apply<Rounding, Ties>(x); }

 private:
  SmallScale scale_;
};

/// The least and the greatest value that an i32 can have.
struct Bounds {
  Index low = INT32_MIN;
  Index high = INT32_MAX;

  /// Whether a cast to `type`, an integer that is computed as i32, changes no value.
  bool fit(DType type) const {
    return compute_type(type) == i32 && std::min(low, high) >= lowest(type).integer &&
           std::max(low, high) <= highest(type).integer;
  }

  /// The bounds on a value that give these once `zero_point` is added. There are none if that sum could wrap.
  Bounds before_adding(Index zero_point) const {
    return std::abs(zero_point) < 1 << 29 ? Bounds{low - zero_point, high - zero_point} : Bounds{};
  }
};

/// Chooses the quickest class that gives a `requantize` function's exact results.
struct Rescaling {
  Fn rounding = Fn::requantize;
  bool shrinks = false;
  bool ties = true;  ///< whether a result could differ if all ties went upwards

  /// For scales that are known at load; a single multiplier or shift serves all. The results are to be clamped to
  /// `wanted`, so those outside need not be exact.
  static Rescaling of(Fn rounding, std::span<const std::int32_t> multipliers, std::span<const std::int32_t> shifts,
                      Bounds wanted) {
    Rescaling found{rounding, true, rounding == Fn::requantize && wanted.low < 0};
    for (std::size_t i = 0; i < std::max(multipliers.size(), shifts.size()); ++i) {
      const std::int32_t multiplier = multipliers[i % multipliers.size()];
      const std::int32_t shift = shifts[i % shifts.size()];
      if (multiplier < 0 || shift < -31 || shift > (multiplier == 0 ? 0 : -1)) return {rounding};
      if (rounding != Fn::requantize_even || multiplier == 0) continue;
      // An exact tie is an odd multiple of half the multiplier's odd factor, so most multipliers have none in range.
      const Index nearest_tie = (multiplier >> std::countr_zero(static_cast<std::uint32_t>(multiplier))) / 2;
      if (nearest_tie <= std::max(std::abs(wanted.low), std::abs(wanted.high))) found.ties = true;
    }
    return found;
  }

  /// Gives `f(std::type_identity<Class>())`.
  template <class F>
  auto choose(F f) const {
    const auto among = [&]<Fn Rounding>(std::integral_constant<Fn, Rounding>) {
      if (!shrinks) return f(std::type_identity<Requantizer<Rounding>>());
      if (ties) return f(std::type_identity<Shrinker<Rounding, Rounding != Fn::requantize_up>>());
      return f(std::type_identity<Shrinker<Rounding == Fn::requantize ? Rounding : Fn::requantize_up, false>>());
    };
    return rounding == Fn::requantize      ? among(std::integral_constant<Fn, Fn::requantize>())
           : rounding == Fn::requantize_up ? among(std::integral_constant<Fn, Fn::requantize_up>())
                                           : among(std::integral_constant<Fn, Fn::requantize_even>());
  }
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
