#pragma once

// The operations that intrinsics.hpp lists, for any other processor.

#include "nnrt/backends/cpu/simd/simd.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

template <class T>
NNRT_INLINE VectorOf<T> load(const T* from, Index count = lanes) {
  if (count != lanes) [[unlikely]]
    return load_each(from, count);
  VectorOf<T> vector = {};
  if constexpr (sizeof(T) == 4) return load_as<VectorOf<T>>(from);
  NNRT_UNROLL for (int i = 0; i < lanes; ++i) vector[i] = from[i];
  return vector;
}

template <class T>
NNRT_INLINE void store(T* to, VectorOf<T> vector, Index count) {
  if (count != lanes) [[unlikely]]
    return store_each(to, vector, count);
  if constexpr (sizeof(T) == 4) return store(to, vector);
  NNRT_UNROLL for (int i = 0; i < lanes; ++i) to[i] = static_cast<T>(vector[i]);
}

NNRT_INLINE Longs multiply_even(Ints a, Ints b) {
  Longs products = {};
  NNRT_UNROLL for (int i = 0; i < lanes / 2; ++i) products[i] = std::int64_t{a[2 * i]} * b[2 * i];
  return products;
}

using DotInput = std::int16_t;
using DotWeight = std::int16_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
#if defined(EIGEN_VECTORIZE_SSE2) && !defined(__AVX__)
  return plus(sum, Ints(_mm_madd_epi16(__m128i(x), __m128i(w))));
#else
  const auto low = [](Ints pairs) { return Ints(Words(pairs) << 16) >> 16; };
  return plus(sum, low(x) * low(w) + (x >> 16) * (w >> 16));
#endif
}

inline constexpr int short_group = 2;

template <class T>
NNRT_INLINE Ints load_shorts(const T* const (&from)[short_group], Index at, Index count) {
  return (load(from[0] + at, count) & 0xffff) | Ints(Words(load(from[1] + at, count)) << 16);
}
NNRT_INLINE Ints dot_shorts(Ints sum, Ints x, Ints w) { return dot(sum, x, w); }

NNRT_INLINE Bytes saturated(Ints a, Ints b, Ints c, Ints d, std::int16_t add) {
#if defined(EIGEN_VECTORIZE_SSE2) && !defined(__AVX__)
  const auto shorts = [add](Ints x, Ints y) {
    return _mm_adds_epi16(_mm_packs_epi32(__m128i(x), __m128i(y)), _mm_set1_epi16(add));
  };
  return Bytes(_mm_packs_epi16(shorts(a, b), shorts(c, d)));
#else
  const Ints parts[] = {a, b, c, d};
  Bytes bytes = {};
  for (int i = 0; i < vector_bytes; ++i)
    bytes[i] = static_cast<std::int8_t>(std::clamp(parts[i / lanes][i % lanes], -128 - add, 127 - add) + add);
  return bytes;
#endif
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
