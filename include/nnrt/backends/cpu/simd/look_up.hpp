#pragma once

// Looks bytes up in a table of 256 bytes.

#include "nnrt/backends/cpu/simd/intrinsics.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Sets `to[i]` to `table[from[i]]`. `to` may be `from`.
inline void look_up(const std::uint8_t* table, const std::uint8_t* from, std::uint8_t* to, Index count) {
  Index i = 0;
#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512BW__)
  // One instruction picks among 64 pairs of entries. The index's highest bit chooses between two such picks, and its
  // lowest bit within the pair. The even and the odd bytes of the input take turns.
  const auto quarter = [&](int k) { return _mm512_loadu_si512(table + 64 * k); };
  const __m512i q0 = quarter(0), q1 = quarter(1), q2 = quarter(2), q3 = quarter(3);
  using Shorts = std::uint16_t __attribute__((vector_size(64)));
  const auto pick = [&](Shorts x) {
    const auto pair = __m512i(x >> 1);
    const Shorts both = (x & 128) != 0 ? Shorts(_mm512_permutex2var_epi16(q2, pair, q3))
                                       : Shorts(_mm512_permutex2var_epi16(q0, pair, q1));
    return (x & 1) != 0 ? both >> 8 : both;
  };
  for (; i + 64 <= count; i += 64) {
    const auto x = load_as<Shorts>(from + i);
    store(to + i, (pick(x) & 255) | pick(x >> 8) << 8);
  }
#elif defined(EIGEN_VECTORIZE_AVX2)
  // One instruction picks among 16 entries, by the low four bits of the index. The high four choose among 16 such
  // picks, one bit at a time. A blend goes by the highest bit of each byte.
  for (; i + 32 <= count; i += 32) {
    const auto x = load_as<__m256i>(from + i);
    const __m256i low = x & _mm256_set1_epi8(15);
    __m256i picks[16];
    NNRT_UNROLL for (int k = 0; k < 16; ++k) picks[k] =
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_as<__m128i>(table + 16 * k)), low);
    NNRT_UNROLL for (int bit = 4; bit < 8; ++bit) {
      NNRT_UNROLL for (int k = 0; k < 128 >> bit; ++k) picks[k] =
          _mm256_blendv_epi8(picks[2 * k], picks[2 * k + 1], _mm256_slli_epi16(x, 7 - bit));
    }
    store(to + i, picks[0]);
  }
#endif
  for (; i < count; ++i) to[i] = table[from[i]];
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
