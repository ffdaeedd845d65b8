#pragma once

// Declares `OpenCl::Device`, and lists the primitives that the backend runs. The workloads are in workloads.hpp.

#include "nnrt/core/hide_macros.inc"

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/policy.hpp"
#include "nnrt/memory/recording.hpp"

namespace nnrt {

namespace detail::opencl {

// Defined in context.hpp.
struct Context;
struct Queue;

class CommandBuffer;
struct Devices;

}  // namespace detail::opencl

/// A context, an in-order queue and the programs built so far. Copies share all three.
class OpenCl::Device {
 public:
  explicit Device(const Options& options = {});

  std::string name() const;
  const DeviceInfo& info() const;
  const cl::Context& context() const;
  const cl::CommandQueue& queue() const;

  /// A device for another thread, with a queue of its own.
  Device fork() const;

  /// Registers the code of the custom operators that have this key, for networks loaded from now on.
  void define(std::string_view key, Function function);

  /// Every program that was needed so far, for `Options::programs`.
  std::vector<std::byte> export_programs() const;
  /// How many of them were compiled from source, and not found in a cache.
  int programs_compiled() const;

  /// Submits the enqueued work without waiting for it.
  void flush() const;
  /// Waits for all enqueued work.
  void finish() const;
  /// Called when a load has made all its workloads. It builds their programs, in parallel.
  void prepared() const;

  /// Makes work that is enqueued from now on wait for `event`, unless that is null. The host does not wait.
  void wait_for(const Event& event) const;

  /// Returns an event that completes with the work enqueued so far, and submits that work.
  Event record() const;

  /// Calls `enqueue`, and returns an event for each kernel that it launches through this object. The events have
  /// timestamps, unless the queue is your own and does not profile, or the driver's cannot be used.
  std::vector<Event> events_of(const std::function<void()>& enqueue);

  /// The time that the kernels of `enqueue` take on the device; by the host's clock if there are no timestamps.
  double time_ms(const std::function<void()>& enqueue);

  /// Enqueues a kernel. `items` and `group` are the global and local sizes on three axes; with a null `group` the
  /// driver chooses.
  void launch(const cl::Kernel& kernel, const std::size_t* items, const std::size_t* group) const;

  std::int64_t max_allocation() const;
  Buffer allocate(std::int64_t bytes) const;

  /// `write` and `read` return when the transfer is complete.
  void write(const Address<OpenCl>& to, std::span<const std::byte> from) const;
  void read(const Address<OpenCl>& from, std::span<std::byte> to) const;

  /// Starts a write on a second queue once `after`, if not null, has completed. `from` must stay valid until the
  /// returned event completes.
  Event write_async(const Address<OpenCl>& to, std::span<const std::byte> from, const Event& after) const;

  void copy(const Address<OpenCl>& from, const Address<OpenCl>& to, std::int64_t bytes) const;

  std::byte* map(const Address<OpenCl>& at, std::int64_t bytes, Access access) const;
  /// Destructors call this, so it cannot throw. If the queue has failed, its next use reports that.
  void unmap(const Address<OpenCl>& at, std::byte* memory) const noexcept;

  MemorySource import_sources() const;
  /// Why the memory cannot be imported for a tensor of `bytes`; empty if it can.
  Message import_refusal(const HostMemory& memory, std::int64_t bytes) const;
  Message import_refusal(const DmaBuf& memory, std::int64_t bytes) const;
  Message import_refusal(const Address<OpenCl>& at, std::int64_t bytes) const;
  Address<OpenCl> import(const HostMemory& memory) const;
  Address<OpenCl> import(const DmaBuf& memory) const;
  static Address<OpenCl> import(const Address<OpenCl>& at);

  /// For nnrt's own workloads.
  detail::opencl::Context& shared() const { return *context_; }

 private:
  friend struct detail::opencl::Devices;

  std::shared_ptr<detail::opencl::Context> context_;
  std::shared_ptr<detail::opencl::Queue> queue_;
  std::vector<Event>* events_ = nullptr;               ///< where `launch` collects events while `events_of` runs
  detail::opencl::CommandBuffer* recorder_ = nullptr;  ///< if set, `launch` adds to it, and launches nothing
  std::shared_ptr<const DeviceInfo> narrowed_;         ///< if set, `info` gives this
};

/// What the backend itself does with a device, beyond its public members.
struct detail::opencl::Devices {
  /// A copy whose `info` allows half as many work-items in a work-group.
  static OpenCl::Device with_half_the_group(const OpenCl::Device& device);
  /// A fork whose queue profiles, if the device has timestamps.
  static OpenCl::Device timed_fork(const OpenCl::Device& device);
  /// Calls `launches`, and sends what it launches on `device` to `recorder` instead.
  static void divert(OpenCl::Device& device, CommandBuffer& recorder, const std::function<void()>& launches);
};

template <>
struct detail::Builtin<OpenCl> {
  using Primitives =
      PrimitiveList<op::Elementwise, op::Conv, op::ConvTranspose, op::Separable, op::MatMul, op::Attention, op::Pool,
                    op::Resample, op::Suppress, op::Reduce, op::Softmax, op::Normalize, op::CumSum, op::TopK, op::Pad,
                    op::Gather, op::Scatter, op::Recurrent, op::PackedMatMul, op::CachedAttention, op::RowProduct,
                    op::TokenAttention, op::GroupNorm, op::Custom>;

  static Location locate(const Address<OpenCl>& at) {
    return {reinterpret_cast<std::uintptr_t>(at.buffer()), at.offset};
  }
  static WorkloadTable<OpenCl> table(const OpenCl::Device&);
  static std::shared_ptr<Recording<OpenCl>> recording(const OpenCl::Device& device);
};

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/backends/opencl/device/interface-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
