#pragma once

// The operations that intrinsics.hpp lists, for AVX2.

#include <immintrin.h>

#include "nnrt/backends/cpu/simd/simd.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

template <class T>
NNRT_INLINE VectorOf<T> load(const T* from, Index count = lanes) {
  if constexpr (sizeof(T) == 4) {
    if (count == lanes) [[likely]]
      return load_as<VectorOf<T>>(from);
    const auto mask = __m256i(lane_numbers() < static_cast<std::int32_t>(count));
    return VectorOf<T>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask));
  } else {
    if (count != lanes) [[unlikely]]
      return load_each(from, count);
    const __m128i bytes = _mm_loadu_si64(from);
    return Ints(std::is_signed_v<T> ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  }
}

template <class T>
NNRT_INLINE void store(T* to, VectorOf<T> vector, Index count) {
  if constexpr (sizeof(T) == 4) {
    if (count == lanes) [[likely]]
      return store(to, vector);
    const auto mask = __m256i(lane_numbers() < static_cast<std::int32_t>(count));
    _mm256_maskstore_ps(reinterpret_cast<float*>(to), mask, __m256(vector));
  } else {
    if (count != lanes) [[unlikely]]
      return store_each(to, vector, count);
    const __m256i low_bytes = _mm256_shuffle_epi8(__m256i(vector), _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(low_bytes), _mm256_extracti128_si256(low_bytes, 1)));
  }
}

NNRT_INLINE Longs multiply_even(Ints a, Ints b) { return Longs(_mm256_mul_epi32(__m256i(a), __m256i(b))); }

#ifdef __AVXVNNI__
using DotInput = std::uint8_t;
using DotWeight = std::int8_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
  return Ints(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(x), __m256i(w)));
}
NNRT_INLINE Ints dot_shorts(Ints sum, Ints x, Ints w) {
  return Ints(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(x), __m256i(w)));
}
#else
// Bytes are widened to 16 bits, because AVX2's product of bytes, `vpmaddubsw`, saturates.
using DotInput = std::int16_t;
using DotWeight = std::int16_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) { return plus(sum, Ints(_mm256_madd_epi16(__m256i(x), __m256i(w)))); }
NNRT_INLINE Ints dot_shorts(Ints sum, Ints x, Ints w) { return dot(sum, x, w); }
#endif

inline constexpr int short_group = 2;

template <class T>
NNRT_INLINE Ints load_shorts(const T* const (&from)[short_group], Index at, Index count) {
  if (count != lanes) [[unlikely]]
    return (load(from[0] + at, count) & 0xffff) | Ints(Words(load(from[1] + at, count)) << 16);
  const __m128i pairs = _mm_unpacklo_epi8(_mm_loadu_si64(from[0] + at), _mm_loadu_si64(from[1] + at));
  return Ints(std::is_signed_v<T> ? _mm256_cvtepi8_epi16(pairs) : _mm256_cvtepu8_epi16(pairs));
}

NNRT_INLINE Bytes saturated(Ints a, Ints b, Ints c, Ints d) {
  // Packing works within each half of a vector, so the groups of four bytes must then be put in order.
  const __m256i groups =
      _mm256_packs_epi16(_mm256_packs_epi32(__m256i(a), __m256i(b)), _mm256_packs_epi32(__m256i(c), __m256i(d)));
  return Bytes(_mm256_permutevar8x32_epi32(groups, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
