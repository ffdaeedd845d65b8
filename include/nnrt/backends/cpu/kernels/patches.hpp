#pragma once

// Cuts the output of a 3 x 3 convolution into square patches, and those into blocks, for Winograd's method.

#include <algorithm>

#include "nnrt/backends/cpu/kernels/packing.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Whether this is an ordinary 3 x 3 convolution of an image, with a stride of 1 and constant weights.
inline bool has_patches(const op::Conv& op, const Task& task) {
  constexpr op::Extent ones{1, 1, 1};
  return task.constant[1] && task.output.shape.rank() == 4 && op.groups == 1 && op.window.size == op::Extent{1, 3, 3} &&
         op.window.stride == ones && op.window.dilation == ones;
}

/// Patches of `Size` x `Size` pixels, numbered along the rows of each image.
template <int Size>
class Patches {
 public:
  static constexpr Index max_block = 10 * tile_rows;

  /// The first output pixel of a patch.
  struct Place {
    Index image, y, x;
  };

  static Index count_in(const Shape& output) {
    return output[0] * ceil_div(output[1], Size) * ceil_div(output[2], Size);
  }

  /// Each block reads all the weights, so blocks are larger where those do not fit the cache.
  Patches(const Shape& output, Index weight_bytes)
      : down_(ceil_div(output[1], Size)), across_(ceil_div(output[2], Size)), count_(count_in(output)) {
    const Index most = weight_bytes <= Panels::cache_bytes / 2 ? 2 * tile_rows
                       : weight_bytes <= Panels::cache_bytes   ? 4 * tile_rows
                                                               : max_block;
    block_ = round_up(ceil_div(count_, ceil_div(count_, most)), tile_rows);
  }

  Index block() const { return block_; }
  Place place(Index patch) const {
    return {patch / across_ / down_, patch / across_ % down_ * Size, patch % across_ * Size};
  }

  /// Calls `f(first patch, count of patches, first panel, last panel, thread)` for all blocks and panels. `cycles` is a
  /// rough cost of one patch.
  ///
  /// If there are fewer blocks than threads, several threads share a block's panels. Each must then transform the
  /// block's input for itself, which is why blocks are not always shared.
  template <class F>
  void for_each_block(Team& team, Index panels, Index cycles, F f) const {
    const Index blocks = ceil_div(count_, block_);
    const Index shares = std::min(panels, ceil_div(team.size(), blocks));
    team.split(blocks * shares, block_ * cycles / shares, [&](Index first, Index last, int thread) {
      for (Index i = first; i < last; ++i) {
        const Index patch = i / shares * block_;
        f(patch, std::min(block_, count_ - patch), i % shares * panels / shares, (i % shares + 1) * panels / shares,
          thread);
      }
    });
  }

 private:
  Index down_;
  Index across_;
  Index count_;
  Index block_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
