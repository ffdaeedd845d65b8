#pragma once

// How the innermost loop of a product or a convolution stores its sums.

#include <cstddef>
#include <cstdint>

#include "nnrt/backends/cpu/kernels/matrix.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The destination of one tile of sums, with rows and columns counted from the tile's corner.
///
/// A float kernel starts its sums from `bias`. As it stores them, it adds `residual` and clamps to [`low`, `high`], so
/// those steps cost no further pass over memory. An integer kernel stores its raw sums, a whole vector at a time.
struct Sink {
  void* out = nullptr;
  Index pitch = 0;                  ///< elements from one row to the next
  const float* bias = nullptr;      ///< one for each column; may be null
  const float* residual = nullptr;  ///< one for each sum; may be null
  Index residual_pitch = 0;
  float low = -infinity;
  float high = infinity;

  /// Moves down to the next tile.
  void skip(Index rows, Index element_bytes) {
    out = static_cast<std::byte*>(out) + rows * pitch * element_bytes;
    if (residual != nullptr) residual += rows * residual_pitch;
  }

  /// Prefetches the memory that `put` will read and write at this place.
  NNRT_INLINE void prefetch(Index row, Index column) const {
    cpu::prefetch<true>(static_cast<float*>(out), row * pitch + column);
    if (residual != nullptr) cpu::prefetch(residual, row * residual_pitch + column);
  }

  /// The initial sums of `count` columns: their biases, or zeros.
  NNRT_INLINE Floats start(Index column, Index count) const { return bias ? load(bias + column, count) : Floats{}; }

  NNRT_INLINE void put(Index row, Index column, Floats sum, Index count) const {
    if (residual != nullptr) sum += load(residual + row * residual_pitch + column, count);
    store(static_cast<float*>(out) + row * pitch + column, at_most(at_least(sum, splat(low)), splat(high)), count);
  }
  NNRT_INLINE void put(Index row, Index column, Ints sum, Index) const {
    store(static_cast<std::int32_t*>(out) + row * pitch + column, sum);
  }
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
