#pragma once

// Owns the buffers that hold a backend's intermediate tensors. planner.hpp decides where in them each tensor lies.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "nnrt/memory/device_memory.hpp"
#include "nnrt/memory/memory_plan.hpp"
#include "nnrt/memory/recording.hpp"

namespace nnrt {

namespace detail {

/// The state behind a `MemoryManager`. Its copies share one, and executors reserve memory and look up addresses in it.
template <class B>
struct Arena {
  typename B::Device device;
  std::function<typename B::Buffer(std::int64_t bytes)> allocator;
  std::vector<std::int64_t> sizes = {};
  std::vector<typename B::Buffer> buffers = {};
  bool acquired = true;
  std::uint64_t version = 1;  ///< goes up whenever buffers change, so that executors know to bind again
  std::vector<std::weak_ptr<Recording<B>>> recordings = {};  ///< of runs in these buffers

  void note_new_buffers() {
    ++version;
    for (const auto& weak : recordings) {
      if (const auto recording = weak.lock()) recording->forget();
    }
  }

  /// Grows the buffers to hold `plan`. They never shrink, since other executors may share them.
  void reserve(const MemoryPlan& plan) {
    std::vector<std::int64_t> wanted = sizes;
    wanted.resize(std::max(wanted.size(), plan.buffers.size()));
    for (std::size_t i = 0; i < plan.buffers.size(); ++i) wanted[i] = std::max(wanted[i], plan.buffers[i]);
    if (acquired && wanted != sizes) allocate(wanted);
    sizes = std::move(wanted);
  }

  /// Replaces each buffer that is missing or has another size than `wanted`. If an allocation throws, the old buffers
  /// stay.
  void allocate(const std::vector<std::int64_t>& wanted) {
    std::vector<typename B::Buffer> fresh = buffers;
    fresh.resize(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (i < buffers.size() && wanted[i] == sizes[i]) continue;
      const std::int64_t bytes = std::max<std::int64_t>(wanted[i], 1);
      fresh[i] = allocator ? allocator(bytes) : device.allocate(bytes);
      if (allocator) check_given({fresh[i]}, bytes);
    }
    buffers = std::move(fresh);
    note_new_buffers();
  }

  /// Throws unless a buffer from the user's allocator is one that the device could import.
  void check_given(const Address<B>& at, std::int64_t bytes) {
    Message reason;
    if constexpr (requires { device.import_refusal(at, bytes); }) {
      reason = device.import_refusal(at, bytes);
    } else if constexpr (std::equality_comparable<typename B::Buffer>) {
      if (at.buffer == typename B::Buffer{}) reason = Message::of("the buffer is empty");
    }
    if (reason) throw Error(ErrorCode::invalid_argument, "the allocator was asked for ", bytes, " bytes, but ", reason);
  }

  Address<B> address(const MemoryPlan::Placement& place) const { return {buffers[place.buffer], place.offset}; }
};

template <class B>
struct Resources;

}  // namespace detail

/// The arena of one backend: the memory for intermediate tensors and scratch. Copies share it. Executors that never run
/// at the same time may be given the same one, which then grows to suit the largest.
template <MemoryBackend B>
class MemoryManager {
 public:
  /// Gives a buffer of at least that many bytes, aligned as the backend's own are.
  using Allocator = std::function<typename B::Buffer(std::int64_t bytes)>;

  explicit MemoryManager(typename B::Device device, Allocator allocator = {})
      : arena_(std::make_shared<detail::Arena<B>>(detail::Arena<B>{std::move(device), std::move(allocator)})) {}

  /// Frees the memory. Running is an error until `acquire`; inputs, outputs and state are kept.
  void release() {
    arena_->device.finish();
    arena_->buffers.clear();
    arena_->acquired = false;
    arena_->note_new_buffers();
  }

  /// Allocates the memory again after `release`.
  void acquire() {
    if (!arena_->acquired) arena_->allocate(arena_->sizes);
    arena_->acquired = true;
  }

  bool acquired() const { return arena_->acquired; }
  /// The size of the arena when it is acquired.
  std::int64_t bytes() const { return MemoryPlan{{}, arena_->sizes}.bytes(); }

 private:
  friend struct detail::Resources<B>;

  std::shared_ptr<detail::Arena<B>> arena_;
};

}  // namespace nnrt
