#pragma once

// Turns vectors of i32 into bytes. Four of them make one vector of bytes, which may hold several rows of a tile.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "nnrt/backends/cpu/epilogue/requantize.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Adds the zero point to four vectors at once, and clamps them as one vector of signed bytes. Results above 127 are
/// moved down by 128 for that, and moved back afterwards.
struct ByteClamp {
  std::int16_t zero = 0;
  Bytes low = {};
  Bytes high = {};
  Bytes moved = {};

  /// Nothing unless bytes can hold the results, and adding the zero point cannot wrap.
  static std::optional<ByteClamp> of(const Rescaling& rescaling, Scalar zero_point, Scalar least, Scalar most) {
    const Bounds bounds{least.integer, most.integer};
    if (!rescaling.shrinks || std::abs(zero_point.integer) > 255 || !(bounds.fit(i8) || bounds.fit(u8)))
      return std::nullopt;
    const Index moved = bounds.fit(i8) ? 0 : -128;
    const auto each = [](Index value) { return Bytes{} + static_cast<std::int8_t>(value); };
    return ByteClamp{static_cast<std::int16_t>(zero_point.integer + moved), each(bounds.low + moved),
                     each(bounds.high + moved), each(moved)};
  }

  /// A type that holds the results.
  DType type() const { return moved[0] == 0 ? i8 : u8; }

  NNRT_INLINE Bytes operator()(Ints a, Ints b, Ints c, Ints d) const {
    return smaller(larger(saturated(a, b, c, d, zero), low), high) ^ moved;
  }
};

/// Stores `Count` of the four quarters of a vector of bytes, from quarter `First` on.
template <int First, int Count>
NNRT_INLINE void store_quarters(std::uint8_t* to, Bytes bytes) {
  if constexpr (Count == 3) {
    store_quarters<First, 2>(to, bytes);
    store_quarters<First + 2, 1>(to + 2 * lanes, bytes);
  } else {
    [=]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
      store(to, __builtin_shufflevector(bytes, bytes, (First * lanes + I)...));
    }
    (std::make_integer_sequence<int, Count * lanes>{});
  }
}

/// Stores the rows that a vector of bytes holds, but at most `count`. Each has `Vectors` times `lanes` columns.
template <int Vectors, int Row = 0>
NNRT_INLINE void store_rows(Bytes bytes, std::uint8_t* to, Index pitch, Index count) {
  store_quarters<Row * Vectors, Vectors>(to, bytes);
  if constexpr (Row + 1 < 4 / Vectors) {
    if (Row + 1 < count) store_rows<Vectors, Row + 1>(bytes, to + pitch, pitch, count);
  }
}

/// Requantises a kernel's sums to bytes while they are still in its registers.
class Narrowing {
 public:
  /// AVX2 has too few registers for that, and was slower with it. No other instruction set has been timed.
  static constexpr bool pays = lanes == 16;

  /// Nothing unless it pays, or for the rare scales that must round ties to even. A single multiplier or shift serves
  /// all `columns`.
  static std::optional<Narrowing> of(const Rescaling& rescaling, const ByteClamp& clamp, Index columns,
                                     std::span<const std::int32_t> multipliers, std::span<const std::int32_t> shifts) {
    if (!pays || (rescaling.ties && rescaling.rounding == Fn::requantize_even)) return std::nullopt;
    Narrowing found;
    found.clamp_ = clamp;
    found.ties_ = rescaling.ties;
    for (Index column = 0; column + lanes <= columns; column += lanes) {
      const auto at = [&](auto numbers) { return numbers.size() == 1 ? splat(numbers[0]) : load(&numbers[column]); };
      found.scales_.emplace_back(at(multipliers), at(shifts), rescaling.rounding, rescaling.ties);
    }
    return found;
  }

  DType type() const { return clamp_.type(); }

  /// Stores the first `rows` rows of `sums`, `pitch` bytes apart. Their first `column` is a multiple of `lanes`.
  template <int Rows, int Vectors>
  NNRT_INLINE void put(Ints (&sums)[Rows][Vectors], Index column, std::uint8_t* out, Index pitch, Index rows) const {
    const SmallScale* scales = scales_.data() + static_cast<std::size_t>(column) / lanes;
    if (ties_) {
      scale<true>(sums, scales);
    } else {
      scale<false>(sums, scales);
    }
    const ByteClamp clamp = clamp_;
    constexpr int height = 4 / Vectors;  // of a vector of bytes
    NNRT_UNROLL for (int first = 0; first < Rows; first += height) {
      if (first > 0 && first >= rows) break;
      const auto sum = [&](int i) __attribute__((always_inline)) {
        return sums[std::min(first + i / Vectors, Rows - 1)][i % Vectors];
      };
      store_rows<Vectors>(clamp(sum(0), sum(1), sum(2), sum(3)), out + first * pitch, pitch,
                          std::min<Index>(rows, Rows) - first);
    }
  }

 private:
  template <bool Ties, int Rows, int Vectors>
  static NNRT_INLINE void scale(Ints (&sums)[Rows][Vectors], const SmallScale* scales) {
    NNRT_UNROLL for (int v = 0; v < Vectors; ++v) {
      NNRT_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = scales[v].apply<Fn::requantize, Ties>(sums[r][v]);
    }
  }

  ByteClamp clamp_;
  std::vector<SmallScale> scales_;  ///< for each whole vector of columns
  bool ties_ = false;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
