// The layout of weights of 4 or 8 bits on the CPU, and the ways to read it.
//
// The weights lie in strips of one vector of columns. A strip is read straight through, block by block:
//
//     scales | zero points, if those differ | word, word, ...        each is one vector
//
// A word holds the next 8 or 4 codes of its column, the first in its lowest bits.

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "nnrt/backends/cpu/simd/intrinsics.hpp"
#include "nnrt/ops/products.hpp"
#include "nnrt/runtime/backend.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Strips {
 public:
  Strips(const nnrt::op::PackedMatMul& product, const Task& task)
      : op(product),
        depth(task.inputs[0].columns()),
        columns(task.output.columns()),
        blocks(task.inputs[2].shape[1]),
        has_zeros_(task.inputs.size() == 4) {}

  Index strip_bytes() const { return (blocks * (has_zeros_ ? 2 : 1) + depth * op.bits / 32) * vector_bytes; }
  Index length_of(Index block) const { return std::min(op.block, depth - block * op.block); }

  /// `zeros` is only read if the task has them.
  Tensor pack(const Tensor& codes, const Tensor& scales, const Tensor& zeros) const {
    Tensor strips(u8, {ceil_div(columns, lanes) * strip_bytes()});
    for (Index column = 0; column < columns; ++column) {
      std::byte* to = strips.data().get() + column / lanes * strip_bytes() + column % lanes * 4;
      const auto put = [&](const std::byte* from) { std::memcpy(std::exchange(to, to + vector_bytes), from, 4); };
      const std::byte* from = codes.data().get() + column * codes.shape()[1];
      for (Index block = 0; block < blocks; ++block) {
        put(scales.data().get() + (column * blocks + block) * 4);
        if (has_zeros_) put(zeros.data().get() + (column * blocks + block) * 4);
        for (const std::byte* end = from + length_of(block) * op.bits / 8; from != end; from += 4) put(from);
      }
    }
    return strips;
  }

  /// A weight is (code - zero) * scale.
  struct Header {
    Floats scale;
    Floats zero;
  };

  NNRT_INLINE Header read_header(const std::byte*& from) const {
    const Header header{load_as<Floats>(from), has_zeros_ ? load_as<Floats>(from + vector_bytes) : splat(op.zero)};
    from += has_zeros_ ? 2 * vector_bytes : vector_bytes;
    return header;
  }

  /// Writes a strip as floats, into one vector of each row of a panel.
  template <int Bits>
  void to_floats(const std::byte* from, float* to, Index pitch) const {
    for (Index block = 0; block < blocks; ++block) {
      const auto [scale, zero] = read_header(from);
      for (Index k = length_of(block); k > 0; k -= 32 / Bits, from += vector_bytes) {
        prefetch(from, 32 * vector_bytes);
        const auto word = load_as<Words>(from);
        NNRT_UNROLL for (int shift = 0; shift < 32; shift += Bits, to += pitch)
            store(to, (__builtin_convertvector(Ints(word >> shift & ((1U << Bits) - 1)), Floats) - zero) * scale);
      }
    }
  }

  /// Prepares a row for `times_row`, in `depth + blocks` floats. A code is masked out of its half of a word without a
  /// shift, which leaves it too large by a power of two, so each element is divided by that. The sum of each block
  /// follows, for the zero points.
  template <int Bits>
  void stage_row(const float* x, float* staged) const {
    const Floats shrink = 1.0F / __builtin_convertvector(splat(1) << lane_numbers() * Bits % 16, Floats);
    for (Index block = 0; block < blocks; ++block) {
      Floats sum = {};
      for (Index k = block * op.block, end = k + length_of(block); k < end; k += lanes) {
        const Floats part = load(x + k, lanes_for(end - k));
        store(staged + k, part * shrink, lanes_for(end - k));
        sum += part;
      }
      staged[depth + block] = across_lanes(sum, [](Floats a, Floats b) { return a + b; })[0];
    }
  }

  /// A strip times one staged row. Codes are multiplied as they are taken out of their words.
  template <int Bits>
  Floats times_row(const std::byte* from, const float* x) const {
    constexpr int in_half = 16 / Bits;
    const float* block_sums = x + depth;
    Floats total = {};
    for (Index block = 0; block < blocks; ++block) {
      const auto [scale, zero] = read_header(from);
      Floats sums[4] = {zero * -block_sums[block]};
      for (const float* end = x + length_of(block); x != end; x += 2 * in_half, from += vector_bytes) {
        prefetch(from, 32 * vector_bytes);
        const auto word = load_as<Words>(from);
        NNRT_UNROLL for (int i = 0; i < 2 * in_half; ++i) {
          const Words code = (i < in_half ? word : word >> 16) & ((1U << Bits) - 1) << (i % in_half * Bits);
          sums[i % 4] = multiply_add(__builtin_convertvector(Ints(code), Floats), splat(x[i]), sums[i % 4]);
        }
      }
      total = multiply_add(sums[0] + sums[1] + (sums[2] + sums[3]), scale, total);
    }
    return total;
  }

  nnrt::op::PackedMatMul op;
  Index depth;
  Index columns;
  Index blocks;

 private:
  bool has_zeros_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
