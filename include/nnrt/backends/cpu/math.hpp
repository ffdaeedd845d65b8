#pragma once

#include "nnrt/backends/cpu/intrinsics.hpp"
#include "nnrt/ops/functions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Exactly 0 where the result would be subnormal, so that a masked score has no weight.
NNRT_INLINE Floats exponential(Floats x) {
  const Floats least = splat(-87.3F);
  return x < least ? Floats{} : clamped_exp(at_least(x, least));
}

NNRT_INLINE Floats logistic(Floats x) { return 1.0F / (1.0F + exponential(-x)); }

/// Horner's rule, from the constant term up.
template <class... Higher>
NNRT_INLINE Floats polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return multiply_add(polynomial(x, higher...), x, splat(constant));
  }
}

/// 1 - erf(x) for x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
NNRT_INLINE Floats erf_complement(Floats x) {
  const Floats t = 1.0F / polynomial(x, 1.0F, 0.3275911F);
  return t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
         exponential(-x * x);
}

/// Near zero the Taylor series keeps the relative error small.
NNRT_INLINE Floats error_function(Floats x) {
  const Floats near =
      x * 1.128379167F * polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const Floats far = 1.0F - erf_complement(magnitude(x));
  return magnitude(x) < 0.5F ? near : x < 0.0F ? -far : far;
}

NNRT_INLINE Floats gaussian_unit(Floats x) {
  const Floats tail = 0.5F * erf_complement(magnitude(x) * 0.70710678F);
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

/// `convert<std::int32_t>`: truncates and saturates, with NaN as 0.
NNRT_INLINE Ints to_integers(Floats x) {
  const Floats limit = splat(0x1p31F);
  const Ints inside = __builtin_convertvector(x < limit ? at_least(x, -limit) : Floats{}, Ints);
  return x >= limit ? splat(INT32_MAX) : inside;
}

/// One of the `requantize` functions, with all that depends only on the multiplier and the shift worked out.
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
    if constexpr (Rounding == Fn::requantize) {
      x = Ints(Words(x) << Words(left_));
      const Ints high = interleave(LongWords(multiply_even(x, even_) + (1 << 30)) >> 31,
                                   LongWords(multiply_even(odd_lanes(x), odd_) + (1 << 30)) << 1);
      // Ties go away from zero, so the magnitude is rounded. Without its sign it has a bit to spare for the half.
      const Words half = Words(splat(1)) << Words(right_) >> 1;
      const Ints rounded = Ints(((high < 0 ? -Words(high) : Words(high)) + half) >> Words(right_));
      return high < 0 ? minus(Ints{}, rounded) : rounded;
    } else {
      return interleave(shifted(multiply_even(x, even_), Longs(right_) & 63),
                        shifted(multiply_even(odd_lanes(x), odd_), Longs(odd_lanes(right_))) << 32);
    }
  }

 private:
  static NNRT_INLINE Ints odd_lanes(Ints x) { return Ints(LongWords(x) >> 32); }

  /// The low halves of `even` and the high halves of `odd`.
  static NNRT_INLINE Ints interleave(LongWords even, LongWords odd) {
    const LongWords low = LongWords{} + 0xffff'ffffU;
    return Ints((even & low) | (odd & ~low));
  }

  static NNRT_INLINE LongWords shifted(Longs product, Longs bits) {
    const auto half = Longs((LongWords{} + 1) << LongWords(bits) >> 1);
    if constexpr (Rounding == Fn::requantize_even) product += Longs(LongWords(product) >> LongWords(bits) & 1) - 1;
    return LongWords((product + half) >> bits);
  }

  Ints even_;
  Ints odd_;
  Ints left_ = {};
  Ints right_ = {};
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
