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
  // One instruction picks among 16 entries by the low four bits of an index, and gives 0 for a negative one. Each half
  // of the table is kept as the differences between its eight rows, so the picks that are not 0 combine to the entry.
  __m256i differences[2][8];
  const auto row = [&](int k) { return _mm256_broadcastsi128_si256(load_as<__m128i>(table + 16 * k)); };
  for (int k = 0; k < 16; ++k) differences[k / 8][k % 8] = k % 8 == 0 ? row(k) : row(k) ^ row(k - 1);
  for (; i + 32 <= count; i += 32) {
    const auto x = load_as<Bytes>(from + i);
    Bytes index = x & 127;
    __m256i low = {}, high = {};
    NNRT_UNROLL for (int k = 0; k < 8; ++k, index -= 16) {
      low ^= _mm256_shuffle_epi8(differences[0][k], __m256i(index));
      high ^= _mm256_shuffle_epi8(differences[1][k], __m256i(index));
    }
    store(to + i, _mm256_blendv_epi8(low, high, __m256i(x)));
  }
#endif
  for (; i < count; ++i) to[i] = table[from[i]];
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
