#pragma once

// The steps that a quantised layer takes on its bytes before it stores them: tables, and the sums of byte_sum.hpp.
//
// They work on a strip of a tile that is `lanes` columns wide. Four of its rows, one after another, make one vector of
// bytes. Each step keeps all its constants and terms in registers while it goes down the strip. One loop for several
// steps would run out of registers, and was slower on AVX2.

#include <cstring>
#include <functional>
#include <utility>

#include "nnrt/backends/cpu/epilogue/epilogue.hpp"
#include "nnrt/backends/cpu/epilogue/narrowing.hpp"
#include "nnrt/backends/cpu/simd/look_up.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

struct ByteStrip {
  static constexpr Index max_rows = 128;

  Tile place;
  Bytes vectors[max_rows / 4];

  // An aggregate would be cleared first.
  explicit ByteStrip(const Tile& tile) : place(tile) {}

  const std::uint8_t* row(Index index) const { return reinterpret_cast<const std::uint8_t*>(vectors) + index * lanes; }

  /// Calls `f(vector, a, b, c, d)` with the addresses of each vector's rows in `matrix`. The last row fills the last
  /// vector up.
  template <class T, class F>
  NNRT_INLINE void for_each_vector(const Matrix& matrix, F f) {
    const Index pitch = matrix.pitch;
    T* at = matrix.row<T>(0);
    Bytes* vector = vectors;
    Index left = place.rows;
    for (; left >= 4; left -= 4, at += 4 * pitch) f(*vector++, at, at + pitch, at + 2 * pitch, at + 3 * pitch);
    if (left > 0) f(*vector, at, at + left / 2 * pitch, at + (left - 1) * pitch, at + (left - 1) * pitch);
  }

  /// The strip must be a whole vector wide.
  void load_from(const Matrix& bytes) {
    for_each_vector<std::uint8_t>(bytes, [](Bytes& vector, auto*... rows) {
      auto* to = reinterpret_cast<std::uint8_t*>(&vector);
      (std::memcpy(std::exchange(to, to + lanes), rows, lanes), ...);
    });
  }

  void store_in(Matrix out) const {
    if (place.columns == lanes) {
      for (Index i = 0; i < place.rows; i += 4)
        store_rows<1>(vectors[i / 4], out.row<std::uint8_t>(i), out.pitch, place.rows - i);
    } else {
      for (Index i = 0; i < place.rows; ++i) store(out.row<std::uint8_t>(i), load(row(i)), place.columns);
    }
  }
};

/// Changes the bytes of a strip. The epilogue has the side operands.
using ByteStep = std::function<void(ByteStrip&, const Epilogue&)>;

inline ByteStep table_step(const ByteEntries& entries) {
  return [table = LookUp(entries)](ByteStrip& strip, const Epilogue&) {
    for (Bytes& vector : std::span(strip.vectors, ceil_div(strip.place.rows, 4))) vector = table(vector);
  };
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
