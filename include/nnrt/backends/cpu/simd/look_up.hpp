#pragma once

// Looks a vector of bytes up in a table of 256 bytes, by shuffles in registers.

#include <array>

#include "nnrt/backends/cpu/simd/intrinsics.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The entry for each pattern of an index's bits.
using ByteEntries = std::array<std::uint8_t, 256>;

#if defined(EIGEN_VECTORIZE_AVX512) && defined(__AVX512BW__)

/// One instruction picks among 64 pairs of entries. The index's highest bit chooses between two such picks, and its
/// lowest bit within the pair. The even and the odd bytes take turns.
class LookUp {
 public:
  explicit LookUp(const ByteEntries& entries) { std::memcpy(quarters_, entries.data(), entries.size()); }

  NNRT_INLINE Bytes operator()(Bytes x) const { return Bytes((pick(Shorts(x)) & 255) | pick(Shorts(x) >> 8) << 8); }

 private:
  NNRT_INLINE Shorts pick(Shorts x) const {
    const auto pair = __m512i(x >> 1);
    const Shorts both = (x & 128) != 0 ? Shorts(_mm512_permutex2var_epi16(quarters_[2], pair, quarters_[3]))
                                       : Shorts(_mm512_permutex2var_epi16(quarters_[0], pair, quarters_[1]));
    return (x & 1) != 0 ? both >> 8 : both;
  }

  __m512i quarters_[4];
};

#elif defined(EIGEN_VECTORIZE_AVX2) && !defined(__AVX512F__)

/// One instruction picks among 16 entries by the low four bits of an index, and gives 0 for a negative one. Each half
/// of the table is kept as the differences between its eight rows, so the picks that are not 0 combine to the entry.
class LookUp {
 public:
  explicit LookUp(const ByteEntries& entries) {
    const auto row = [&](Index k) { return _mm256_broadcastsi128_si256(load_as<__m128i>(entries.data() + 16 * k)); };
    for (int k = 0; k < 16; ++k) differences_[k / 8][k % 8] = k % 8 == 0 ? row(k) : row(k) ^ row(k - 1);
  }

  NNRT_INLINE Bytes operator()(Bytes x) const {
    Bytes index = x & 127;
    __m256i low = {}, high = {};
    NNRT_UNROLL for (int k = 0; k < 8; ++k, index -= row_length_) {
      low ^= _mm256_shuffle_epi8(differences_[0][k], __m256i(index));
      high ^= _mm256_shuffle_epi8(differences_[1][k], __m256i(index));
    }
    return Bytes(_mm256_blendv_epi8(low, high, __m256i(x)));
  }

 private:
  __m256i differences_[2][8];
  Bytes row_length_ = Bytes{} + 16;  ///< as a literal, GCC would make its seven multiples again for each vector
};

#else

class LookUp {
 public:
  explicit LookUp(const ByteEntries& entries) : entries_(entries) {}

  NNRT_INLINE Bytes operator()(Bytes x) const {
#if defined(EIGEN_VECTORIZE_NEON) && defined(__aarch64__)
    // One instruction picks among 64 entries, and leaves a lane as it is if its index lies past them.
    auto index = uint8x16_t(x);
    uint8x16_t found = {};
    NNRT_UNROLL for (int first = 0; first < 256; first += 64, index -= 64) found =
        vqtbx4q_u8(found, vld1q_u8_x4(entries_.data() + first), index);
    return Bytes(found);
#else
    auto bytes = std::bit_cast<std::array<std::uint8_t, vector_bytes> >(x);
    NNRT_UNROLL for (std::uint8_t& byte : bytes) byte = entries_[byte];
    return std::bit_cast<Bytes>(bytes);
#endif
  }

 private:
  ByteEntries entries_;
};

#endif

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
