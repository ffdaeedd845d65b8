// Lowers RFFT2D, and the operators that take its result apart.
//
// nnrt has no complex type. Between these operators, a complex number is an i64 with the bits of its imaginary part in
// the upper half and those of its real part in the lower.

#pragma once

#include <cstdint>

#include "nnrt/io/common/fourier.hpp"
#include "nnrt/io/tflite/call.hpp"

namespace nnrt::detail::tflite {

inline Value lower_rfft2d(const TfliteCall& n) {
  const Dims lengths = n.dims(1);
  if (lengths.rank() != 2) n.fail("fft_length does not hold two lengths");
  Value y = fourier(unsqueeze(cast(require_float(n[0]), f32), -1), lengths[1], false, true);
  if (lengths[0] != 1 || y.dim(-3) != 1) y = move_axis(fourier(move_axis(y, -3, -2), lengths[0], false, false), -2, -3);
  const auto bits = [&](int part) { return cast(apply(Fn::bit_cast, {select(y, -1, part)}), i64); };
  return apply(Fn::bit_or,
               {apply(Fn::shift_left, {bits(1), 32}), apply(Fn::bit_and, {bits(0), std::int64_t{UINT32_MAX}})});
}

/// The real part of input 0, or with `shift` 32 its imaginary part.
inline Value complex_part(const TfliteCall& n, int shift) {
  if (!n.is_complex(0)) n.fail("the input is not COMPLEX64");
  return apply(Fn::bit_cast, {cast(apply(Fn::shift_right, {n[0], shift}), i32)});
}

inline constexpr OperatorRow signal_operators[] = {
    {"COMPLEX_ABS", refused,
     [](const TfliteCall& n) { return sqrt(square(complex_part(n, 0)) + square(complex_part(n, 32))); }},
    {"IMAG", refused, [](const TfliteCall& n) { return complex_part(n, 32); }},
    {"REAL", refused, [](const TfliteCall& n) { return complex_part(n, 0); }},
    {"RFFT2D", refused, lower_rfft2d, "its result may be moved and taken apart, but cannot be an output"},
};

}  // namespace nnrt::detail::tflite
