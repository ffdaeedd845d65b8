#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "nnrt/memory/device_memory.hpp"
#include "nnrt/memory/planner.hpp"

namespace nnrt {

/// The arena of one backend: the memory for intermediate tensors and scratch. Copies share it. Executors that never run
/// at the same time may be given the same one, which then grows to suit the largest.
template <MemoryBackend B>
class MemoryManager {
 public:
  /// Gives a buffer of at least that many bytes, aligned as the backend's own are.
  using Allocator = std::function<typename B::Buffer(std::int64_t bytes)>;

  explicit MemoryManager(typename B::Device device, Allocator allocator = {})
      : state_(std::make_shared<State>(std::move(device), std::move(allocator))) {}

  /// Frees the memory. Running is an error until `acquire`; inputs, outputs and state are kept.
  void release() {
    state_->device.finish();
    state_->buffers.clear();
    state_->acquired = false;
    ++state_->version;
  }

  /// Allocates the memory again after `release`.
  void acquire() {
    if (!state_->acquired) allocate(state_->sizes);
    state_->acquired = true;
  }

  bool acquired() const { return state_->acquired; }
  /// The size of the arena when it is acquired.
  std::int64_t bytes() const { return MemoryPlan{{}, state_->sizes}.bytes(); }

  /// Grows to hold `plan`. Never shrinks.
  void reserve(const MemoryPlan& plan) {
    std::vector<std::int64_t> sizes = state_->sizes;
    sizes.resize(std::max(sizes.size(), plan.buffers.size()));
    for (std::size_t i = 0; i < plan.buffers.size(); ++i) sizes[i] = std::max(sizes[i], plan.buffers[i]);
    if (state_->acquired && sizes != state_->sizes) allocate(sizes);
    state_->sizes = std::move(sizes);
  }

  Address<B> address(const MemoryPlan::Placement& place) const { return {state_->buffers[place.buffer], place.offset}; }
  /// Changes whenever addresses do.
  std::uint64_t version() const { return state_->version; }

  /// An empty manager with the same allocator.
  MemoryManager sibling(typename B::Device device) const { return MemoryManager(std::move(device), state_->allocator); }

 private:
  struct State {
    State(typename B::Device on, Allocator from) : device(std::move(on)), allocator(std::move(from)) {}

    typename B::Device device;
    Allocator allocator;
    std::vector<std::int64_t> sizes;
    std::vector<typename B::Buffer> buffers;
    bool acquired = true;
    std::uint64_t version = 1;
  };

  void allocate(const std::vector<std::int64_t>& sizes) {
    std::vector<typename B::Buffer> buffers = state_->buffers;
    buffers.resize(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (i < state_->buffers.size() && sizes[i] == state_->sizes[i]) continue;
      const std::int64_t bytes = std::max<std::int64_t>(sizes[i], 1);
      buffers[i] = state_->allocator ? state_->allocator(bytes) : state_->device.allocate(bytes);
    }
    state_->buffers = std::move(buffers);
    ++state_->version;
  }

  std::shared_ptr<State> state_;
};

}  // namespace nnrt
