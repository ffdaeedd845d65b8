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
NNRT_INLINE Ints add_short_product(Ints sum, Ints x, Ints w) {
  return Ints(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(x), __m256i(w)));
}
#else
// Bytes are widened to 16 bits, because AVX2's product of bytes, `vpmaddubsw`, saturates.
using DotInput = std::int16_t;
using DotWeight = std::int16_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) { return plus(sum, Ints(_mm256_madd_epi16(__m256i(x), __m256i(w)))); }
NNRT_INLINE Ints add_short_product(Ints sum, Ints x, Ints w) { return dot(sum, x, w); }
#endif

constexpr std::int32_t short_factor(std::int32_t w) { return w & 0xffff; }

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
