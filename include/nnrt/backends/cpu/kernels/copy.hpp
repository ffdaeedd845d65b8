#pragma once

// `copy`, with which the CPU's kernels move, transpose, broadcast and convert elements.
//
// `copy` looks at the types and strides, and picks one of the loops in the namespace `copying`. Two loops that take an
// element at a time serve the cases that have no faster one.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

#include "nnrt/backends/cpu/kernels/matrix.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Copies between any strides, and converts among floats or among integers.
inline void copy(Matrix from, Matrix to, Index rows, Index columns);

namespace copying {

/// Copies dense rows a vector at a time.
template <class From, class To>
void by_vectors(Matrix from, Matrix to, Index rows, Index columns) {
  const Index whole = columns / lanes * lanes;
  for (Index row = 0; row < rows; ++row) {
    const From* in = from.row<From>(row);
    To* out = to.row<To>(row);
    for (Index i = 0; i < whole; i += lanes) store(out + i, load(in + i), lanes);
    if (whole < columns) store(out + whole, load(in + whole, columns - whole), columns - whole);
  }
}

/// Fills each row with copies of one 4-byte element.
inline void spread(Matrix from, Matrix to, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const Ints value = splat(load_as<std::int32_t>(from.row<std::int32_t>(row)));
    for (Index i = 0; i < columns; i += lanes) store(to.row<std::int32_t>(row) + i, value, lanes_for(columns - i));
  }
}

/// The same for 2-byte elements.
inline void spread_shorts(Matrix from, Matrix to, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const auto value = load_as<std::uint16_t>(from.row<std::uint16_t>(row));
    std::uint16_t* out = to.row<std::uint16_t>(row);
    Index i = 0;
    for (; i + 2 * lanes <= columns; i += 2 * lanes) store(out + i, Shorts{} + value);
    for (; i < columns; ++i) store(out + i, value);
  }
}

/// Transposes 4-byte elements, a square of vectors at a time. The columns of `from` and the rows of `to` are dense.
inline void transposing(Matrix from, Matrix to, Index rows, Index columns) {
  for (Index row = 0; row < rows; row += lanes) {
    const Index height = lanes_for(rows - row);
    for (Index column = 0; column < columns; column += lanes) {
      const Index width = lanes_for(columns - column);
      const float* in = from.row<float>(row) + column * from.stride;
      Floats square[lanes];
      NNRT_UNROLL for (Index i = 0; i < lanes; ++i) square[i] =
          i < width ? load(in + i * from.stride, height) : Floats{};
      transpose_square(square);
      NNRT_UNROLL for (Index i = 0; i < lanes; ++i) {
        if (i < height) store(to.row<float>(row + i) + column, square[i], width);
      }
    }
  }
}

inline constexpr Index byte_square = 16;

/// The same for bytes, of which there must be a whole square: the last squares overlap those before. Four rounds of
/// interleaving the two halves of a square transpose it.
inline void transposing_bytes(Matrix from, Matrix to, Index rows, Index columns) {
  using Line = std::uint8_t __attribute__((vector_size(byte_square)));
  const auto interleave = []<int... I>(Line a, Line b, Line* out, std::integer_sequence<int, I...>) {
    out[0] = __builtin_shufflevector(a, b, (I / 2 + I % 2 * 16)...);
    out[1] = __builtin_shufflevector(a, b, (I / 2 + I % 2 * 16 + 8)...);
  };
  for (Index next_row = 0; next_row < rows; next_row += byte_square) {
    const Index row = std::min(next_row, rows - byte_square);
    for (Index next_column = 0; next_column < columns; next_column += byte_square) {
      const Index column = std::min(next_column, columns - byte_square);
      Line rounds[5][byte_square];
      NNRT_UNROLL for (Index i = 0; i < byte_square; ++i) rounds[0][i] =
          load_as<Line>(from.data + row + (column + i) * from.stride);
      NNRT_UNROLL for (int round = 0; round < 4; ++round) {
        NNRT_UNROLL for (Index i = 0; i < 8; ++i) interleave(
            rounds[round][i], rounds[round][i + 8], rounds[round + 1] + 2 * i, std::make_integer_sequence<int, 16>{});
      }
      NNRT_UNROLL for (Index i = 0; i < byte_square; ++i) store(to.data + (row + i) * to.pitch + column, rounds[4][i]);
    }
  }
}

/// Interleaves two to four planes into pixels, or splits pixels into planes. Colour images and channel shuffles need
/// this.
template <class T, int Channels, bool ToPixels>
void weave(const T* __restrict from, T* __restrict to, Index plane, Index count) {
  const auto move = [&](Index i) __attribute__((always_inline)) {
    NNRT_UNROLL for (int c = 0; c < Channels; ++c) {
      const Index planar = c * plane + i;
      to[ToPixels ? i * Channels + c : planar] = from[ToPixels ? planar : i * Channels + c];
    }
  };
  constexpr Index block = vector_bytes / sizeof(T);  // a fixed count is vectorised at -O2
  for (; count >= block;
       count -= block, from += block * (ToPixels ? 1 : Channels), to += block * (ToPixels ? Channels : 1)) {
    NNRT_INDEPENDENT for (Index i = 0; i < block; ++i) move(i);
  }
  for (Index i = 0; i < count; ++i) move(i);
}

template <class T, bool ToPixels>
void weaving(Matrix from, Matrix to, Index plane, Index channels, Index count) {
  constexpr std::array loops{weave<T, 2, ToPixels>, weave<T, 3, ToPixels>, weave<T, 4, ToPixels>};
  loops[channels - 2](from.row<T>(0), to.row<T>(0), plane, count);
}

inline void by_elements(Matrix from, Matrix to, Index rows, Index columns) {
  with_size_of(to.dtype, [=]<class T>(T) {
    for (Index row = 0; row < rows; ++row) {
      const T* in = from.row<T>(row);
      T* out = to.row<T>(row);
      _Pragma("GCC unroll 4") for (Index i = 0; i < columns; ++i)
          store(out + i * to.stride, load_as<T>(in + i * from.stride));
    }
  });
}

/// Converts between any two float types, or any two integer types, through a small buffer.
inline void converting(Matrix from, Matrix to, Index rows, Index columns) {
  constexpr Index block = 256;
  std::int64_t wide[block];
  alignas(float) std::int32_t narrow[block];
  const bool from_wide = compute_type(from.dtype) == i64;
  const bool to_wide = compute_type(to.dtype) == i64;
  void* loaded = from_wide ? static_cast<void*>(wide) : narrow;
  void* stored = to_wide ? static_cast<void*>(wide) : narrow;
  for (Index row = 0; row < rows; ++row) {
    for (Index first = 0; first < columns; first += block) {
      const Index count = std::min(block, columns - first);
      eval::load(from.dtype, from.from(row, first).data, from.stride, count, loaded);
      if (from_wide && !to_wide) std::transform(wide, wide + count, narrow, convert<std::int32_t, std::int64_t>);
      if (to_wide && !from_wide) std::copy_n(narrow, count, wide);
      eval::store(to.dtype, stored, count, to.from(row, first).data, to.stride);
    }
  }
}

/// Widens bytes to 16-bit integers.
template <class From>
void doubling(Matrix from, Matrix to, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const From* in = from.row<From>(row);
    std::int16_t* out = to.row<std::int16_t>(row);
    for (Index next = 0; columns >= 16 && next < columns; next += 16) {
      const Index i = std::min(next, columns - 16);
      NNRT_INDEPENDENT for (Index j = 0; j < 16; ++j) out[i + j] = in[i + j];  // a fixed count is vectorised at -O2
    }
    for (Index i = 0; columns < 16 && i < columns; ++i) out[i] = in[i];
  }
}

/// Widens halves to floats, which a network with f16 inputs or weights does first. A normal half only needs its bits
/// shifted and its exponent rebiased. A subnormal one is its integer value times 2^-24.
inline void widening_halves(Matrix from, Matrix to, Index rows, Index columns) {
  using Halves = std::uint16_t __attribute__((vector_size(vector_bytes / 2)));
  for (Index row = 0; row < rows; ++row) {
    const Half* in = from.row<Half>(row);
    float* out = to.row<float>(row);
    Index i = 0;
    for (; i + lanes <= columns; i += lanes) {
      const Words bits = __builtin_convertvector(load_as<Halves>(in + i), Words);
      const Ints size = Ints(bits & 0x7fff);
      constexpr std::int32_t rebias = (127 - 15) << 23;
      const Ints normal = (size << 13) + (size >= 0x7c00 ? splat(2 * rebias) : splat(rebias));
      const Ints value = size < 0x400 ? Ints(__builtin_convertvector(size, Floats) * 0x1p-24F) : normal;
      store(out + i, Words(value) | (bits & 0x8000) << 16);
    }
    std::copy(in + i, in + columns, out + i);
  }
}

/// Copies with a fast loop if one suits these strides, and returns whether it did.
inline bool same_type(Matrix from, Matrix to, Index rows, Index columns) {
  const Index size = size_of(to.dtype);
  const auto woven = [=](Matrix planes, Matrix pixels, Index count, Index channels) {
    return (size == 1 || size == 4) && channels >= 2 && channels <= 4 && planes.pitch == 1 &&
           pixels.dense(count, channels);
  };
  if (to.stride != 1) return false;
  if (from.stride == 1 && size == 4 && columns <= 256) {
    by_vectors<float, float>(from, to, rows, columns);
  } else if (from.stride == 1 && columns * size >= 8) {
    for (Index row = 0; row < rows; ++row) std::memmove(to.from(row, 0).data, from.from(row, 0).data, columns * size);
  } else if (from.stride == 0 && size == 4) {
    spread(from, to, rows, columns);
  } else if (from.stride == 0 && size == 2) {
    spread_shorts(from, to, rows, columns);
  } else if (from.stride == 0 && size == 1) {
    for (Index row = 0; row < rows; ++row) std::fill_n(to.row<std::byte>(row), columns, *from.row<std::byte>(row));
  } else if (woven(from, to, rows, columns)) {
    (size == 1 ? weaving<std::uint8_t, true> : weaving<std::uint32_t, true>)(from, to, from.stride, columns, rows);
  } else if (woven(to.transposed(), from.transposed(), columns, rows)) {
    (size == 1 ? weaving<std::uint8_t, false> : weaving<std::uint32_t, false>)(from, to, to.pitch, rows, columns);
  } else if (from.pitch == 1 && size == 4 && std::min(rows, columns) >= 4) {
    transposing(from, to, rows, columns);
  } else if (from.pitch == 1 && size == 1 && std::min(rows, columns) >= byte_square) {
    transposing_bytes(from, to, rows, columns);
  } else {
    return false;
  }
  return true;
}

/// Converts with a fast loop if one suits these types, and returns whether it did.
inline bool other_type(Matrix from, Matrix to, Index rows, Index columns) {
  if (from.stride != 1 || to.stride != 1) return false;
  if (size_of(from.dtype) == 1 && to.dtype == i32) {
    (from.dtype == i8 ? by_vectors<std::int8_t, std::int32_t> : by_vectors<std::uint8_t, std::int32_t>)(from, to, rows,
                                                                                                        columns);
  } else if (size_of(from.dtype) == 1 && to.dtype == i16) {
    (from.dtype == i8 ? doubling<std::int8_t> : doubling<std::uint8_t>)(from, to, rows, columns);
  } else if (from.dtype == f16 && to.dtype == f32) {
    widening_halves(from, to, rows, columns);
  } else if (from.dtype == i32 && (to.dtype == i8 || to.dtype == u8)) {
    by_vectors<std::int32_t, std::uint8_t>(from, to, rows, columns);
  } else {
    return false;
  }
  return true;
}

/// Converts and transposes, through a small buffer. It transposes bytes before it converts them if there are enough,
/// and anything else afterwards.
inline void in_two_steps(Matrix from, Matrix to, Index rows, Index columns) {
  constexpr Index block = 1024;
  alignas(64) std::byte buffer[block * sizeof(Index)];
  const bool as_bytes = size_of(from.dtype) == 1 && std::min(rows, columns) >= byte_square;
  const Index width = std::min(columns, as_bytes ? 8 * byte_square : lanes);
  const Index height = std::min(rows, as_bytes ? 4 * byte_square : block / width / lanes * lanes);
  const Matrix between = as_bytes ? Matrix(buffer, from.dtype, width) : Matrix(buffer, to.dtype, 1, height);
  for (Index row = 0; row < rows; row += height) {
    for (Index column = 0; column < columns; column += width) {
      const Index part_rows = std::min(height, rows - row);
      const Index part_columns = std::min(width, columns - column);
      if (as_bytes) {
        copy(from.from(row, column), between, part_rows, part_columns);
      } else {
        copy(from.from(row, column).transposed(), between.transposed(), part_columns, part_rows);
      }
      copy(between, to.from(row, column), part_rows, part_columns);
    }
  }
}

/// Copies `count` bytes, and flips the highest bit of each. It takes the first type of piece that is no longer than
/// that, and the last piece moves back to overlap the one before.
template <class Piece, class... Shorter>
NNRT_INLINE void flipping(const std::byte* from, std::byte* to, Index count) {
  constexpr Index size = sizeof(Piece);
  if constexpr (sizeof...(Shorter) > 0) {
    if (count < size) return flipping<Shorter...>(from, to, count);
  }
  for (Index next = 0; next < count; next += size) {
    const Index i = std::min(next, count - size);
    store(to + i, load_as<Piece>(from + i) ^ 0x80);
  }
}

}  // namespace copying

/// Copies signed bytes as unsigned ones that are 128 greater, or the reverse. The rows of both are dense.
NNRT_INLINE void copy_flipped(const Matrix& from, const Matrix& to, Index rows, Index columns) {
  if (from.dense(rows, columns) && to.dense(rows, columns)) columns *= std::exchange(rows, 1);
  using Sixteen = std::uint8_t __attribute__((vector_size(16)));
  using One = std::uint8_t __attribute__((vector_size(1)));
  for (Index row = 0; row < rows; ++row)
    copying::flipping<UnsignedBytes, Sixteen, One>(from.row<std::byte>(row), to.row<std::byte>(row), columns);
}

inline void copy(Matrix from, Matrix to, Index rows, Index columns) {
  if (rows <= 0 || columns <= 0) return;
  const auto exchange_axes = [&] {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  };
  if (columns == 1) exchange_axes();
  if (from.pitch == columns * from.stride && to.pitch == columns * to.stride) columns *= std::exchange(rows, 1);
  const bool same = from.dtype == to.dtype;
  if ((same ? copying::same_type : copying::other_type)(from, to, rows, columns)) return;
  if (!same && std::abs(from.stride) > 1 && from.pitch == 1 && rows > 1)
    return copying::in_two_steps(from, to, rows, columns);
  if (columns < 8 && rows > columns) exchange_axes();
  (same ? copying::by_elements : copying::converting)(from, to, rows, columns);
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
