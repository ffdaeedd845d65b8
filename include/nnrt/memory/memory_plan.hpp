#pragma once

// The input and the output of a memory planner: blocks with lifetimes, and a place for each.

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace nnrt {

/// Memory that is needed from step `first` to step `last`, both included. Its size is a multiple of the alignment.
struct Block {
  std::int64_t bytes = 0;
  std::uint32_t first = 0;
  std::uint32_t last = 0;
};

/// Where each block lies.
struct MemoryPlan {
  struct Placement {
    std::size_t buffer = 0;
    std::int64_t offset = 0;
  };
  std::vector<Placement> placements;  ///< by block
  std::vector<std::int64_t> buffers;  ///< their sizes

  constexpr std::int64_t bytes() const { return std::accumulate(buffers.begin(), buffers.end(), std::int64_t{0}); }
};

}  // namespace nnrt
