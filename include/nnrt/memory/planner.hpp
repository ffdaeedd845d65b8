#pragma once

// The memory planners. Each gives every block a place, such that two blocks overlap only if they are never needed at
// the same step:
//
//     offset ^
//            |       BBBBBBBBB
//            |   AAAAAAA   CCCCCCC      C reuses the memory of A, which is no longer needed
//            +--------------------> step

#include "nnrt/core/hide_macros.inc"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "nnrt/core/message.hpp"
#include "nnrt/memory/memory_plan.hpp"

namespace nnrt {

namespace detail {

constexpr std::uint32_t step_count(std::span<const Block> blocks) {
  std::uint32_t count = 0;
  for (const Block& block : blocks) count = std::max(count, block.last + 1);
  return count;
}

/// The bytes alive at each step.
constexpr std::vector<std::int64_t> breadths(std::span<const Block> blocks) {
  std::vector<std::int64_t> alive(step_count(blocks) + 1, 0);
  for (const Block& block : blocks) {
    alive[block.first] += block.bytes;
    alive[block.last + 1] -= block.bytes;
  }
  std::partial_sum(alive.begin(), alive.end(), alive.begin());
  return alive;
}

/// An index of blocks by the steps at which they are alive. A block's neighbours, those that are alive at some step
/// when it is, can then be listed without looking at all the others.
class Timeline {
 public:
  constexpr explicit Timeline(std::span<const Block> blocks)
      : blocks_(blocks), alive_(step_count(blocks)), born_(alive_) {}

  constexpr void add(std::size_t block) {
    born_[blocks_[block].first].push_back(block);
    for (auto step = blocks_[block].first + 1; step <= blocks_[block].last; ++step) alive_[step].push_back(block);
  }

  /// The added blocks that live at some time when `block` does.
  constexpr std::vector<std::size_t> neighbours(std::size_t block) const {
    std::vector<std::size_t> found = alive_[blocks_[block].first];
    for (auto step = blocks_[block].first; step <= blocks_[block].last; ++step) {
      for (const std::size_t other : born_[step]) found.push_back(other);
    }
    return found;
  }

 private:
  std::span<const Block> blocks_;
  std::vector<std::vector<std::size_t>> alive_;  ///< by step: the blocks that are alive then, and began earlier
  std::vector<std::vector<std::size_t>> born_;   ///< by step: the blocks that begin then
};

constexpr std::vector<double> sizes_of(std::span<const Block> blocks) {
  std::vector<double> sizes;
  for (const Block& block : blocks) sizes.push_back(static_cast<double>(block.bytes));
  return sizes;
}

/// Places blocks in falling order of `priority`, each at the lowest free offset of the first buffer with room. Where
/// `whole` is set, blocks that live together never share a buffer.
constexpr MemoryPlan first_fit(std::span<const Block> blocks, std::int64_t max_buffer, bool whole,
                               const std::vector<double>& priority) {
  // The index is inverted, so that of two blocks with equal priority the earlier is placed first.
  std::vector<std::pair<double, std::size_t>> order;
  for (std::size_t block = 0; block < blocks.size(); ++block) order.emplace_back(priority[block], ~block);
  std::sort(order.rbegin(), order.rend());
  MemoryPlan plan{std::vector<MemoryPlan::Placement>(blocks.size()), {}};
  Timeline placed(blocks);
  for (const auto& entry : order) {
    const std::size_t block = ~entry.second;
    const std::int64_t bytes = blocks[block].bytes;
    std::vector<std::size_t> neighbours = placed.neighbours(block);
    std::sort(neighbours.begin(), neighbours.end(), [&](std::size_t a, std::size_t b) {
      const auto &first = plan.placements[a], &second = plan.placements[b];
      return first.buffer != second.buffer ? first.buffer < second.buffer : first.offset < second.offset;
    });
    auto& [buffer, offset] = plan.placements[block];
    for (const std::size_t other : neighbours) {
      const MemoryPlan::Placement& taken = plan.placements[other];
      if (taken.buffer < buffer) continue;
      if (taken.buffer > buffer || taken.offset >= offset + bytes) break;
      offset = std::max(offset, taken.offset + blocks[other].bytes);
      if (whole || offset + bytes > max_buffer) plan.placements[block] = {buffer + 1, 0};
    }
    if (buffer == plan.buffers.size()) plan.buffers.push_back(0);
    plan.buffers[buffer] = std::max(plan.buffers[buffer], offset + bytes);
    placed.add(block);
  }
  return plan;
}

}  // namespace detail

/// The most bytes alive at one step: the least that any plan could take.
constexpr std::int64_t live_bytes(std::span<const Block> blocks) { return std::ranges::max(detail::breadths(blocks)); }

namespace detail {

/// `plan_arena`, which stops looking once a plan takes no more than `enough` bytes.
constexpr MemoryPlan plan_within(std::span<const Block> blocks, std::int64_t max_buffer, std::int64_t enough) {
  // No one order of placing suits every network. The first try places the largest blocks first. Later tries order the
  // blocks by size times lifetime, and after each try the blocks that ended above the lower bound, `least`, are moved
  // earlier. It stops when a plan is within 1% of that bound.
  constexpr int rounds = 24;
  const std::int64_t least = live_bytes(blocks);
  MemoryPlan best = first_fit(blocks, max_buffer, false, sizes_of(blocks));
  std::vector<double> urgency;
  for (const Block& block : blocks)
    urgency.push_back(static_cast<double>(block.bytes) * (block.last - block.first + 1));
  for (int round = 0; round < rounds && best.bytes() > std::max(enough, least + least / 100); ++round) {
    const MemoryPlan plan = first_fit(blocks, max_buffer, false, urgency);
    if (plan.bytes() < best.bytes()) best = plan;
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      if (plan.placements[block].offset + blocks[block].bytes > least) urgency[block] *= 1.5;
    }
  }
  return best;
}

}  // namespace detail

/// The default planner. It places all blocks at offsets in one buffer, and starts another only where that would grow
/// past `max_buffer`.
constexpr MemoryPlan plan_arena(std::span<const Block> blocks, std::int64_t max_buffer) {
  return detail::plan_within(blocks, max_buffer, 0);
}

/// Separate buffers, each used by one block at a time: for devices or tools that work on whole buffers.
constexpr MemoryPlan plan_blobs(std::span<const Block> blocks, std::int64_t max_buffer) {
  return detail::first_fit(blocks, max_buffer, true, detail::sizes_of(blocks));
}

/// A buffer for each block, for debugging.
constexpr MemoryPlan plan_without_reuse(std::span<const Block> blocks, std::int64_t /*max_buffer*/) {
  MemoryPlan plan;
  for (const Block& block : blocks) {
    plan.placements.push_back({plan.buffers.size(), 0});
    plan.buffers.push_back(block.bytes);
  }
  return plan;
}

/// What is wrong with a plan; empty if nothing is. Every plan passes through this before it is used.
constexpr Message validate(const MemoryPlan& plan, std::span<const Block> blocks, std::int64_t alignment) {
  if (plan.placements.size() != blocks.size()) {
    return Message::of("it places ", plan.placements.size(), " blocks, not ", blocks.size());
  }
  detail::Timeline earlier(blocks);
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    const auto [buffer, offset] = plan.placements[block];
    if (buffer >= plan.buffers.size() || offset < 0 || offset > plan.buffers[buffer] - blocks[block].bytes) {
      return Message::of("block ", block, " lies outside its buffer");
    }
    if (offset % alignment != 0) return Message::of("block ", block, " is not aligned to ", alignment, " bytes");
    for (const std::size_t other : earlier.neighbours(block)) {
      const MemoryPlan::Placement& taken = plan.placements[other];
      if (taken.buffer == buffer && taken.offset < offset + blocks[block].bytes &&
          offset < taken.offset + blocks[other].bytes) {
        return Message::of("blocks ", other, " and ", block, " overlap while both are alive");
      }
    }
    earlier.add(block);
  }
  return {};
}

}  // namespace nnrt

#include "nnrt/core/restore_macros.inc"
