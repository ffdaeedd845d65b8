#pragma once

// The operations that intrinsics.hpp lists, for AVX2.

#include <immintrin.h>

#include "nnrt/backends/cpu/simd/simd.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Fewer than 8 bytes as one number, in pieces of 4, 2 and 1.
__attribute__((noinline)) inline std::uint64_t load_few(const void* from, Index count) {
  const auto* end = static_cast<const std::byte*>(from) + count;
  std::uint64_t bytes = 0;
  if (count & 1) bytes = load_as<std::uint8_t>(end -= 1);
  if (count & 2) bytes = bytes << 16 | load_as<std::uint16_t>(end -= 2);
  if (count & 4) bytes = bytes << 32 | load_as<std::uint32_t>(end - 4);
  return bytes;
}

NNRT_INLINE __m128i load_bytes(const void* from, Index count) {
  if (count == lanes) [[likely]]
    return _mm_loadu_si64(from);
  return _mm_set_epi64x(0, static_cast<std::int64_t>(load_few(from, count)));
}

/// Stores fewer than 8 elements, in pieces of 4, 2 and 1. A masked store takes AMD's processors tens of cycles.
template <class T>
NNRT_INLINE void store_few(T* to, __m128i first, __m128i second, Index count) {
  if (count & 4) {
    std::memcpy(to, &first, 4 * sizeof(T));
    first = second;
    to += 4;
  }
  if (count & 2) {
    std::memcpy(to, &first, 2 * sizeof(T));
    first = _mm_srli_si128(first, 2 * sizeof(T));
    to += 2;
  }
  if (count & 1) std::memcpy(to, &first, sizeof(T));
}

template <class T>
NNRT_INLINE VectorOf<T> load(const T* from, Index count = lanes) {
  if constexpr (sizeof(T) == 4) {
    if (count == lanes) [[likely]]
      return load_as<VectorOf<T>>(from);
    const auto mask = __m256i(lane_numbers() < static_cast<std::int32_t>(count));
    return VectorOf<T>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask));
  } else {
    const __m128i bytes = load_bytes(from, count);
    return Ints(std::is_signed_v<T> ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  }
}

template <class T>
NNRT_INLINE void store(T* to, VectorOf<T> vector, Index count) {
  if constexpr (sizeof(T) == 4) {
    if (count == lanes) [[likely]]
      return store(to, vector);
    store_few(to, _mm256_castsi256_si128(__m256i(vector)), _mm256_extracti128_si256(__m256i(vector), 1), count);
  } else {
    const __m256i low_bytes = _mm256_shuffle_epi8(__m256i(vector), _mm256_set1_epi32(0x0c080400));
    const __m128i first = _mm256_castsi256_si128(low_bytes);
    const __m128i second = _mm256_extracti128_si256(low_bytes, 1);
    if (count == lanes) [[likely]]
      return _mm_storeu_si64(to, _mm_unpacklo_epi32(first, second));
    store_few(to, first, second, count);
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
  const __m128i pairs = _mm_unpacklo_epi8(load_bytes(from[0] + at, count), load_bytes(from[1] + at, count));
  return Ints(std::is_signed_v<T> ? _mm256_cvtepi8_epi16(pairs) : _mm256_cvtepu8_epi16(pairs));
}

NNRT_INLINE Bytes saturated(Ints a, Ints b, Ints c, Ints d, std::int16_t add) {
  const auto shorts = [add](Ints x, Ints y) {
    return _mm256_adds_epi16(_mm256_packs_epi32(__m256i(x), __m256i(y)), _mm256_set1_epi16(add));
  };
  // Packing works within each half of a vector, so the groups of four bytes must then be put in order.
  const __m256i groups = _mm256_packs_epi16(shorts(a, b), shorts(c, d));
  return Bytes(_mm256_permutevar8x32_epi32(groups, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
