#pragma once

// The operations that intrinsics.hpp lists, for AVX-512. The zero-masked forms avoid false warnings from GCC 12 about
// undefined vectors.

#include <immintrin.h>

#include "nnrt/backends/cpu/simd/simd.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

NNRT_INLINE __mmask16 first_lanes(Index count) { return static_cast<__mmask16>((1U << count) - 1); }

template <class T>
NNRT_INLINE VectorOf<T> load(const T* from, Index count = lanes) {
  const __mmask16 mask = first_lanes(count);
  if constexpr (sizeof(T) == 4) {
    return VectorOf<T>(_mm512_maskz_loadu_ps(mask, from));
  } else if constexpr (std::is_signed_v<T>) {
    return Ints(_mm512_maskz_cvtepi8_epi32(0xffff, _mm_maskz_loadu_epi8(mask, from)));
  } else {
    return Ints(_mm512_maskz_cvtepu8_epi32(0xffff, _mm_maskz_loadu_epi8(mask, from)));
  }
}

template <class T>
NNRT_INLINE void store(T* to, VectorOf<T> vector, Index count) {
  if constexpr (sizeof(T) == 4) {
    _mm512_mask_storeu_ps(to, first_lanes(count), __m512(vector));
  } else {
    _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(vector)));
  }
}

NNRT_INLINE Longs multiply_even(Ints a, Ints b) { return Longs(_mm512_maskz_mul_epi32(0xff, __m512i(a), __m512i(b))); }

#ifdef __AVX512VNNI__
using DotInput = std::uint8_t;
using DotWeight = std::int8_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
  return Ints(_mm512_dpbusd_epi32(__m512i(sum), __m512i(x), __m512i(w)));
}
NNRT_INLINE Ints add_short_product(Ints sum, Ints x, Ints w) {
  return Ints(_mm512_dpwssd_epi32(__m512i(sum), __m512i(x), __m512i(w)));
}
#else
using DotInput = std::int16_t;
using DotWeight = std::int16_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) { return plus(sum, Ints(_mm512_madd_epi16(__m512i(x), __m512i(w)))); }
NNRT_INLINE Ints add_short_product(Ints sum, Ints x, Ints w) { return dot(sum, x, w); }
#endif

constexpr std::int32_t short_factor(std::int32_t w) { return w & 0xffff; }

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
