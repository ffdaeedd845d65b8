#pragma once

// How the innermost loop of a product or a convolution stores its sums.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "nnrt/backends/cpu/epilogue/narrowing.hpp"
#include "nnrt/backends/cpu/kernels/matrix.hpp"
#include "nnrt/backends/cpu/simd/functions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The destination of one tile of sums, with rows and columns counted from the tile's corner.
///
/// A float kernel starts its sums from `bias`. As it stores them, it adds `residual`, clamps to [`low`, `high`] and
/// applies an activation, so those steps cost no further pass over memory. An integer kernel starts from
/// `integer_bias`, and stores a whole vector at a time: as bytes if there is a `narrowing`, and otherwise as raw sums.
struct Sink {
  // An aggregate would be cleared first, with an instruction that is slow to start.
  Sink(void* first, Index row_stride, const float* added = nullptr)
      : out(first), pitch(row_stride), residual(added), residual_pitch(row_stride) {}

  void* out;
  Index pitch;                  ///< elements from one row to the next
  const float* bias = nullptr;  ///< one for each column; may be null
  const float* residual;        ///< one for each sum; may be null
  Index residual_pitch;
  float low = -infinity;
  float high = infinity;
  float slope = 1;                ///< of all negative results
  const float* slopes = nullptr;  ///< one for each column, in place of `slope`; may be null
  std::optional<Fn> curve;        ///< an activation other than PReLU
  std::int32_t integer_bias = 0;
  const std::int32_t* integer_biases = nullptr;  ///< one for each column, in place of `integer_bias`; may be null
  const Narrowing* narrowing = nullptr;
  Index first_column = 0;  ///< of the tile in the output, for `narrowing`

  /// Moves the corner down.
  void skip(Index rows, Index element_bytes) {
    out = static_cast<std::byte*>(out) + rows * pitch * (narrowing != nullptr ? 1 : element_bytes);
    if (residual != nullptr) residual += rows * residual_pitch;
  }

  /// Prefetches the memory that `put` will read and write at this place.
  NNRT_INLINE void prefetch(Index row, Index column) const {
    cpu::prefetch<true>(static_cast<float*>(out), row * pitch + column);
    if (residual != nullptr) cpu::prefetch(residual, row * residual_pitch + column);
  }

  /// The initial sums of `count` columns: their biases, or zeros.
  NNRT_INLINE Floats start(Index column, Index count) const { return bias ? load(bias + column, count) : Floats{}; }
  NNRT_INLINE Ints integer_start(Index column, Index count) const {
    return integer_biases ? load(integer_biases + column, count) : splat(integer_bias);
  }

  /// Stores the first `rows` rows of some sums, whose corner is at `row` and `column`. The last vector of each row has
  /// `last_lanes` columns. Each step is tested for once, and not for each vector.
  template <int Rows, int Vectors>
  NNRT_INLINE void put(Index row, Index column, Floats (&sums)[Rows][Vectors], Index rows, Index last_lanes) const {
    const auto change_each = [&](auto f) __attribute__((always_inline)) {
      NNRT_UNROLL for (int v = 0; v < Vectors; ++v) {
        NNRT_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] = f(sums[r][v], v);
      }
    };
    const auto for_each_place = [&](auto* at, Index step, auto f) __attribute__((always_inline)) {
      at += row * step + column;
      NNRT_UNROLL for (int r = 0; r < Rows; ++r, at += step) {
        if (r > 0 && r >= rows) break;
        NNRT_UNROLL for (int v = 0; v < Vectors; ++v)
            f(sums[r][v], at + v * lanes, v + 1 < Vectors ? lanes : last_lanes);
      }
    };
    if (residual != nullptr) {
      for_each_place(residual, residual_pitch,
                     [](Floats& sum, const float* at, Index count) { sum += load(at, count); });
    }
    if (low != -infinity) change_each([&](Floats sum, int) { return at_least(sum, splat(low)); });
    if (high != infinity) change_each([&](Floats sum, int) { return at_most(sum, splat(high)); });
    if (slopes != nullptr || slope != 1) {
      Floats factors[Vectors];
      NNRT_UNROLL for (int v = 0; v < Vectors; ++v) {
        factors[v] = slopes ? load(slopes + column + v * lanes, v + 1 < Vectors ? lanes : last_lanes) : splat(slope);
      }
      change_each([&](Floats sum, int v) { return activate<Fn::prelu>(sum, factors[v]); });
    }
    if (curve) {
      if (*curve != Fn::hard_swish) return put_smooth(row, column, sums, std::min<Index>(rows, Rows), last_lanes);
      change_each([](Floats sum, int) { return activate<Fn::hard_swish>(sum); });
    }
    for_each_place(static_cast<float*>(out), pitch, [](Floats sum, float* at, Index count) { store(at, sum, count); });
  }

  /// Raw sums go to memory that has room for all the rows and lanes.
  template <int Rows, int Vectors>
  NNRT_INLINE void put(Index row, Index column, Ints (&sums)[Rows][Vectors], Index rows, Index) const {
    const Index step = pitch;
    if (Narrowing::pays && narrowing != nullptr)
      return narrowing->put(sums, first_column + column, static_cast<std::uint8_t*>(out) + row * step + column, step,
                            rows);
    std::int32_t* at = static_cast<std::int32_t*>(out) + row * step + column;
    NNRT_UNROLL for (int r = 0; r < Rows; ++r, at += step) {
      NNRT_UNROLL for (int v = 0; v < Vectors; ++v) store(at + v * lanes, sums[r][v]);
    }
  }

 private:
  /// The end of `put`, for an activation that needs an exponential. Its code is long, so it is compiled for the first
  /// row only, and the other rows move up in their registers to take its place.
  template <int Rows, int Vectors>
  NNRT_INLINE void put_smooth(Index row, Index column, Floats (&sums)[Rows][Vectors], Index rows,
                              Index last_lanes) const {
    const Fn fn = *curve;
    const Index step = pitch;
    for (float* at = static_cast<float*>(out) + row * step + column; rows > 0; --rows, at += step) {
      NNRT_UNROLL for (int v = 0; v < Vectors; ++v) {
        store(at + v * lanes, activate_smoothly(fn, sums[0][v]), v + 1 < Vectors ? lanes : last_lanes);
        NNRT_UNROLL for (int r = 1; r < Rows; ++r) sums[r - 1][v] = sums[r][v];
      }
    }
  }
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
