#pragma once

// The exponential, the error function and what is built on them, on vectors of floats.

#include "nnrt/backends/cpu/simd/intrinsics.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// A polynomial in x, by Horner's rule. The coefficients are given from the constant term up.
template <class... Higher>
NNRT_INLINE Floats polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return multiply_add(polynomial(x, higher...), x, splat(constant));
  }
}

/// e^x as 2^n * e^rest, where n is the nearest integer to x / ln 2 and e^rest is a Taylor series. It is exactly 0 where
/// the result would be about subnormal, so that a masked attention score gets no weight. That also lets it write the
/// bits of the power of two directly, in half the operations that Eigen's takes.
NNRT_INLINE Floats exponential(Floats x) {
  const Floats least = splat(-86.6F);
  const Floats inside = at_most(at_least(x, least), splat(89.0F));
  const Floats n = round_to_even(inside * 1.442695041F);
  const Floats rest =
      multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), inside));  // - n ln 2
  const Floats twice = polynomial(rest, 2.0F, 2.0F, 1.0F, 2.0F / 6, 2.0F / 24, 2.0F / 120, 2.0F / 720, 2.0F / 5040);
  // The low bits of the sum are the biased exponent of 2^(n - 1), which unlike that of 2^n always fits.
  return x < least ? Floats{} : twice * Floats(Words(n + (0x1p23F + 126)) << 23);
}

/// 2^x for x from -126 to 0, within 2e-7. It is a shorter chain of operations than `exponential`.
NNRT_INLINE Floats power_of_two(Floats x) {
  const Floats n = round_to_even(x);
  const Floats rest = x - n;
  const Floats low = polynomial(rest, 0.693146978F, 0.24022242F);
  const Floats high = polynomial(rest, 0.0555073376F, 0.00967151798F, 0.00132647423F);
  const Floats whole = Floats(Words(n + (0x1p23F + 127)) << 23);
  return multiply_add(multiply_add(high, rest * rest, low), rest * whole, whole);
}

NNRT_INLINE Floats logistic(Floats x) { return 1.0F / (1.0F + exponential(-x)); }

/// 1 - erf(x) for x >= 0, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
NNRT_INLINE Floats erf_complement(Floats x) {
  const Floats t = 1.0F / polynomial(x, 1.0F, 0.3275911F);
  return t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F) *
         exponential(-x * x);
}

/// Near zero the Taylor series keeps the relative error small.
NNRT_INLINE Floats error_function(Floats x) {
  const Floats series =
      x * 1.128379167F * polynomial(x * x, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const Floats size = 1.0F - erf_complement(magnitude(x));
  return magnitude(x) < 0.5F ? series : x < 0.0F ? -size : size;
}

/// GELU: x times the standard normal distribution function of x. The polynomial is a minimax fit to the logarithm of
/// that function's tail, which past 6 is under 1e-9.
NNRT_INLINE Floats gaussian_unit(Floats x) {
  const Floats size = magnitude(x);
  const Floats low = polynomial(size, -1.0F, -1.15112507F, -0.459015451F);
  const Floats high = polynomial(size, -0.0530906073F, 0.00788536844F, -0.000715403183F, 2.77504968e-5F);
  const Floats tail = size < 6.0F ? power_of_two(multiply_add(high, size * size * size, low)) : Floats{};
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

/// Rounds to the nearest integer, with ties away from zero.
NNRT_INLINE Floats round_away(Floats x) {
  const Floats whole = round_down(magnitude(x));
  return Floats(Ints(magnitude(x) - whole >= 0.5F ? whole + 1.0F : whole) | (Ints(x) & INT32_MIN));
}

/// `convert<std::int32_t>`: truncates and saturates, with NaN as 0.
NNRT_INLINE Ints to_integers(Floats x) {
  const Floats limit = splat(0x1p31F);
  const Ints inside = __builtin_convertvector(x < limit ? at_least(x, -limit) : Floats{}, Ints);
  return x >= limit ? splat(INT32_MAX) : inside;
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
