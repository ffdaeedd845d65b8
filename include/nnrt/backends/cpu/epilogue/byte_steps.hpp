#pragma once

// The steps that a quantised layer takes on its bytes before it stores them: tables, and sums with other tensors.
//
// They work on a strip of a tile that is `lanes` columns wide. Four of its rows, one after another, make one vector of
// bytes. Each step keeps all its constants and terms in registers while it goes down the strip. One loop for several
// steps would run out of registers, and was slower on AVX2.

#include <functional>
#include <optional>

#include "nnrt/backends/cpu/epilogue/conversion.hpp"
#include "nnrt/backends/cpu/epilogue/epilogue.hpp"
#include "nnrt/backends/cpu/simd/look_up.hpp"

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

  NNRT_INLINE Bytes operator()(Ints a, Ints b, Ints c, Ints d) const {
    return smaller(larger(saturated(a, b, c, d, zero), low), high) ^ moved;
  }
};

/// Stores the four rows of a vector of bytes at `a` to `d`.
NNRT_INLINE void store_rows(Bytes rows, void* a, void* b, void* c, void* d) {
  void* const places[] = {a, b, c, d};
  NNRT_UNROLL for (int k = 0; k < 4; ++k)
      std::memcpy(places[k], reinterpret_cast<const std::byte*>(&rows) + k * lanes, lanes);
}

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

  void store_in(const Matrix& out) {
    if (place.columns == lanes) return for_each_vector<std::uint8_t>(out, [](auto... all) { store_rows(all...); });
    for (Index i = 0; i < place.rows; ++i) store(out.row<std::uint8_t>(i), load(row(i)), place.columns);
  }
};

/// Changes the bytes of a strip. The epilogue has the side operands.
using ByteStep = std::function<void(ByteStrip&, const Epilogue&)>;

inline ByteStep table_step(const ByteEntries& entries) {
  return [table = LookUp(entries)](ByteStrip& strip, const Epilogue&) {
    for (Bytes& vector : std::span(strip.vectors, ceil_div(strip.place.rows, 4))) vector = table(vector);
  };
}

/// A quantised sum of the strip and a side operand of bytes.
struct ByteSum {
  Scaling augend;
  Addition addition;
  ByteClamp clamp;
  int side = 0;
  bool side_is_addend = true;  ///< or else the strip is
  bool signed_strip = false;
  bool signed_side = false;

  ByteStep step() const {
    // All bytes are loaded without a sign. Flipping the highest bit of a signed one then gives its value plus 128.
    ByteSum sum = *this;
    const auto raise = [&](bool addend) {
      std::int32_t& offset = addend ? sum.addition.addend.offset : sum.augend.offset;
      offset = static_cast<std::int32_t>(Index{offset} + 128);
    };
    if (signed_strip) raise(!side_is_addend);
    if (signed_side) raise(side_is_addend);
    return addition.rescaling.choose(
        [&]<class Scale>(std::type_identity<Scale>) { return ByteStep(std::bind_front(&ByteSum::add<Scale>, sum)); });
  }

 private:
  template <class Scale>
  void add(ByteStrip& strip, const Epilogue& epilogue) const {
    const Index rows = strip.place.rows, columns = strip.place.columns;
    const Matrix others = epilogue.side(side).at(strip.place.row, strip.place.column);
    const conversions::Adder<Scale> adder(augend, addition);
    const ByteClamp to_bytes = clamp;
    const Ints own_flip = splat(signed_strip ? 128 : 0), other_flip = splat(signed_side ? 128 : 0);
    const bool in_order = side_is_addend;
    for (Index first = 0; first < rows; first += 4) {
      Ints totals[4];
      NNRT_UNROLL for (int k = 0; k < 4; ++k) {
        const Ints own = load(strip.row(first + k)) ^ own_flip;
        const Ints other = load(others.row<std::uint8_t>(std::min(first + k, rows - 1)), columns) ^ other_flip;
        totals[k] = adder(in_order ? own : other, in_order ? other : own);
      }
      strip.vectors[first / 4] = to_bytes(totals[0], totals[1], totals[2], totals[3]);
    }
  }
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
