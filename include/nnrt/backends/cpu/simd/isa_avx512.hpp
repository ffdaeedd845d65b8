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
NNRT_INLINE Ints dot_shorts(Ints sum, Ints x, Ints w) {
  return Ints(_mm512_dpwssd_epi32(__m512i(sum), __m512i(x), __m512i(w)));
}
#else
using DotInput = std::int16_t;
using DotWeight = std::int16_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) { return plus(sum, Ints(_mm512_madd_epi16(__m512i(x), __m512i(w)))); }
NNRT_INLINE Ints dot_shorts(Ints sum, Ints x, Ints w) { return dot(sum, x, w); }
#endif

inline constexpr int short_group = 2;

template <class T>
NNRT_INLINE Ints load_shorts(const T* const (&from)[short_group], Index at, Index count) {
  if (count != lanes) {
    const auto second = __m512i(Words(load(from[1] + at, count)) << 16);
    return Ints(_mm512_mask_blend_epi16(0xaaaa'aaaa, __m512i(load(from[0] + at, count)), second));
  }
  // A shuffle of bytes stays within a quarter of the vector, so the load gives each quarter all 16. Signed bytes go to
  // the high halves of their 16 bits, and are then shifted down.
  const auto quarters = [](const T* bytes) { return _mm512_maskz_broadcast_i32x4(0xffff, load_as<__m128i>(bytes)); };
  constexpr __mmask64 places = 0x1111'1111'1111'1111ULL << (std::is_signed_v<T> ? 1 : 0);
  const auto order = __m512i(lane_numbers() * 0x0101'0101);
  const __m512i first = _mm512_maskz_shuffle_epi8(places, quarters(from[0] + at), order);
  const __m512i both = _mm512_mask_shuffle_epi8(first, places << 2, quarters(from[1] + at), order);
  return Ints(std::is_signed_v<T> ? _mm512_srai_epi16(both, 8) : both);
}

NNRT_INLINE Bytes saturated(Ints a, Ints b, Ints c, Ints d, std::int16_t add) {
  const auto shorts = [add](Ints x, Ints y) {
    return _mm512_adds_epi16(_mm512_packs_epi32(__m512i(x), __m512i(y)), _mm512_set1_epi16(add));
  };
  // Packing works within each quarter of a vector, so the groups of four bytes must then be put in order.
  const auto groups = Ints(_mm512_packs_epi16(shorts(a, b), shorts(c, d)));
  return Bytes(__builtin_shufflevector(groups, groups, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
