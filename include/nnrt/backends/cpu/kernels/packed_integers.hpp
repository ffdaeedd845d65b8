// Multiplies weights of 4 bits with the processor's integer dot products, where a model allows its inputs to be
// rounded.
//
// Both operands are cut into groups of 16 along the depth. Each group of a row is rounded to integers with a scale of
// its own, so the dot products of one group sum exactly, and are then scaled and added up as floats:
//
//     output  +=  float(integers of the row . (codes - zero point)) * the weights' scale * the row's scale

#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "nnrt/backends/cpu/kernels/micro_kernel.hpp"
#include "nnrt/backends/cpu/kernels/packed_strips.hpp"
#include "nnrt/backends/cpu/simd/math.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

struct PackedIntegers {
  static constexpr int group = 16;
  static constexpr int steps = group * sizeof(DotInput) / 4;  ///< the dot products of a group
  static constexpr int vectors = tile_vectors > 2 ? 2 : 1;    ///< of a tile, as far as there are registers
  static constexpr int input_zero = std::is_signed_v<DotInput> ? 0 : 128;

  /// One mask takes every `parts`-th code out of a word, so a row's integers are stored in that order too.
  static constexpr int parts = 2 * sizeof(DotInput);

  /// For a few rows, 16-bit integers take fewer instructions than floats, and are nearly as exact. Where a row would be
  /// rounded to bytes, floats are kept.
  static constexpr bool few_rows_suit = sizeof(DotInput) == 2;

  struct RowGroup {
    DotInput integers[group];
    float scale;
    float sum;  ///< of the elements, where `few_rows_suit`
  };

  struct WeightGroup {
    Ints start;  ///< of the sums; it cancels `input_zero`
    Floats scale;
    Ints words[steps];
  };

  static bool suits(const Strips& strips) {
    return strips.op.coarse && strips.op.bits == 4 && strips.op.block % group == 0 && strips.depth % group == 0;
  }

  static void round_row(const float* x, Index depth, RowGroup* to) {
    constexpr float largest = sizeof(DotInput) == 1 ? 127 : 32767;
    for (const float* end = x + depth; x != end; x += group, ++to) {
      Floats top = {};
      NNRT_UNROLL for (int i = 0; i < group; i += lanes) top = larger(top, magnitude(load(x + i)));
      const Floats scale = across_lanes(top, larger<Floats>) / largest;
      std::int32_t integers[group];
      NNRT_UNROLL for (int i = 0; i < group; i += lanes)
          store(integers + i,
                to_integers(at_most(at_least(round_to_even(load(x + i) / scale), splat(-largest)), splat(largest))) +
                    input_zero);
      NNRT_UNROLL for (int i = 0; i < group; ++i) to->integers[i / 8 * 8 + i % parts * (8 / parts) + i % 8 / parts] =
          static_cast<DotInput>(integers[i]);
      to->scale = scale[0];
      if constexpr (few_rows_suit) {
        Floats sum = {};
        NNRT_UNROLL for (int i = 0; i < group; i += lanes) sum += load(x + i);
        to->sum = across_lanes(sum, [](Floats a, Floats b) { return a + b; })[0];
      }
    }
  }

  static constexpr std::int32_t each =
      sizeof(DotWeight) == 1 ? 0x01010101 : 0x00010001;  ///< a 1 for each weight of a word

  static NNRT_INLINE Ints codes_of(const std::byte* words, int step) {
    return load_as<Ints>(words + step / parts * vector_bytes) >> step % parts * 4 & 15 * each;
  }

  /// A strip times one row. Codes are multiplied as they are taken out of their words.
  static Floats times_row(const Strips& strips, const std::byte* from, const RowGroup* row) {
    Floats total = {};
    for (Index block = 0; block < strips.blocks; ++block) {
      const auto [scale, zero] = strips.read_header(from);
      Floats products = {};
      float row_sum = 0;
      for (Index k = strips.length_of(block); k > 0; k -= group, from += 2 * vector_bytes, ++row) {
        prefetch(from, 32 * vector_bytes);
        Ints sum = {};
        NNRT_UNROLL for (int step = 0; step < steps; ++step) sum =
            dot(sum, splat(load_as<std::int32_t>(row->integers + step * (group / steps))), codes_of(from, step));
        products = multiply_add(__builtin_convertvector(sum, Floats), splat(row->scale), products);
        row_sum += row->sum;
      }
      total = multiply_add(products - zero * row_sum, scale, total);
    }
    return total;
  }

  /// Writes a strip into every `vectors`-th entry of a panel.
  static void unpack(const Strips& strips, const std::byte* from, WeightGroup* to) {
    using Narrow [[gnu::vector_size(vector_bytes)]] = DotWeight;
    for (Index block = 0; block < strips.blocks; ++block) {
      const auto [scale, zero] = strips.read_header(from);
      const Ints zeros = __builtin_convertvector(zero, Ints) * each;
      for (Index k = strips.length_of(block); k > 0; k -= group, from += 2 * vector_bytes, to += vectors) {
        prefetch(from, 32 * vector_bytes);
        prefetch(from, 33 * vector_bytes);
        Ints excess = {};
        NNRT_UNROLL for (int step = 0; step < steps; ++step) {
          to->words[step] = Ints(Narrow(codes_of(from, step)) - Narrow(zeros));
          if (input_zero != 0) excess = dot(excess, splat(INT32_MIN | 0x808080), to->words[step]);
        }
        to->start = -excess;
        to->scale = scale;
      }
    }
  }

  /// `tile_rows` rows, which are `groups` long and follow one another, times a panel.
  static void multiply(const RowGroup* rows, Index groups, const WeightGroup* panel, float* out, Index pitch) {
    Floats totals[tile_rows][vectors] = {};
    for (const RowGroup* end = rows + groups; rows != end; ++rows, panel += vectors) {
      NNRT_UNROLL for (int r = 0; r < tile_rows; ++r) {
        const RowGroup& row = rows[r * groups];
        Ints sums[vectors];
        NNRT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = panel[v].start;
        NNRT_UNROLL for (int step = 0; step < steps; ++step) {
          const Ints x = splat(load_as<std::int32_t>(row.integers + step * (group / steps)));
          NNRT_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = dot(sums[v], x, panel[v].words[step]);
        }
        NNRT_UNROLL for (int v = 0; v < vectors; ++v) {
          totals[r][v] =
              multiply_add(__builtin_convertvector(sums[v], Floats) * panel[v].scale, splat(row.scale), totals[r][v]);
        }
      }
    }
    NNRT_UNROLL for (int r = 0; r < tile_rows; ++r) {
      NNRT_UNROLL for (int v = 0; v < vectors; ++v) store(out + r * pitch + v * lanes, totals[r][v]);
    }
  }
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
