#pragma once

// A run that a driver has recorded, so that it can be enqueued again in one call.

#include <functional>

namespace nnrt::detail {

/// A recording holds the addresses of its run and keeps that memory alive, so an arena must tell it when buffers
/// change.
template <class B>
class Recording {
 public:
  virtual ~Recording() = default;

  /// Has the effect of `launches()`, which must only launch kernels, and the same ones until the next `forget`.
  virtual void enqueue(typename B::Device& device, const std::function<void()>& launches) = 0;
  virtual void forget() noexcept = 0;
};

}  // namespace nnrt::detail
