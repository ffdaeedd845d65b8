#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/core/tensor.hpp"
#include "nnrt/core/view.hpp"
#include "nnrt/memory/device_memory.hpp"
#include "nnrt/ops/functions.hpp"

namespace nnrt {

/// What the passes and the schedule may assume of a backend.
struct Capabilities {
  /// Its workloads take views in the layouts that their descriptors state, and its `Elementwise` workload takes every
  /// plain copy. Otherwise all its tensors are dense.
  bool views = false;
  /// Its workloads read f16. Otherwise only `Elementwise` and side operands do: f16 results are kept as f32, and other
  /// f16 inputs are widened first. Any workload may have to write f16, for an output of the network.
  bool half_storage = false;
  /// Its buffers are host memory, so mapping one costs nothing.
  bool host_memory = false;
  /// Every block of memory starts on a multiple of this many bytes.
  std::int64_t alignment = 64;
};

/// The storage and multiplication of float layers. Sums are always f32.
enum class Precision : std::uint8_t { fp32, fp16 };

/// What one step computes, apart from its descriptor. A view's type is how it is stored, which for floats may differ
/// from the type of its term. Its offset counts from an aligned block, and so tells how the first element is aligned.
struct Task {
  std::vector<View> inputs;    ///< the primitive's
  std::vector<View> sides;     ///< the epilogue's side operands, broadcast to the output's shape; see `add_side`
  std::vector<Term> epilogue;  ///< empty if the primitive's result is stored as it is
  View output;
  std::vector<bool> constant;  ///< for each operand: the inputs, then the sides
  Precision precision = Precision::fp32;
};

/// Where a task's tensors are. Each address is that of the view's first element, so its offset is included.
template <class B>
struct Bindings {
  std::span<const Address<B>> operands;  ///< the inputs, then the sides; empty for those that were packed
  Address<B> output;
  Address<B> scratch;  ///< `scratch_bytes()` of memory that keeps nothing between runs
};

/// What a workload can say of itself, for `steps()` and the profiler.
struct KernelInfo {
  std::string kernel;  ///< the variant, with its work sizes
  int launches = 1;
};

/// Defined in preparation.hpp.
template <class B>
class Preparation;

/// How backend `B` runs the primitive `T`. A backend specialises it for each primitive that it has:
///
///     static Message refuses(const B::Device&, const T&, const Task&);   // optional; empty if it takes the task
///     Workload(Preparation<B>&, const T&, const Task&);                  // once: choose a kernel, pack weights
///     std::int64_t scratch_bytes() const;                                // optional
///     KernelInfo describe() const;                                       // optional
///     void bind(const Bindings<B>&);                                     // again whenever memory moves
///     void enqueue(B::Device&);                                          // for each run; must not allocate
///
/// It must be movable. The task and the bindings are only lent for the call. The executor keeps bound memory alive, and
/// can only free it if the workload holds no `Buffer` of it. An `Elementwise` output may be the very view of one of its
/// sides; otherwise the output overlaps no operand. No task has an empty output. A constructor that throws
/// `ErrorCode::unsupported` sends the node to the next listed backend, as a refusal does.
template <class B, class T>
class Workload {
 public:
  using Missing = void;
};

/// Whether backend `B` has a workload for the primitive `T`.
template <class B, class T>
concept Implements = !requires { typename Workload<B, T>::Missing; };

namespace detail {

/// Appends a side operand to a task that has its epilogue and its output. A table cannot be broadcast, so its view only
/// repeats the first entry, and a `look_up` reads on from there.
inline void add_side(Task& task, const View& side) {
  const bool table = is_table(task.epilogue, task.sides.size());
  task.sides.push_back((table ? side.narrowed(0, 0, 1) : side).broadcast_to(task.output.shape));
}

// The optional members of a workload `W`, each with what stands in for it where it is absent.

template <class W, class Device, class T>
Message refusal_of(const Device& device, const T& op, const Task& task) {
  if constexpr (requires { W::refuses(device, op, task); }) return W::refuses(device, op, task);
  return {};
}

template <class W>
std::int64_t scratch_bytes_of(const W& workload) {
  if constexpr (requires { workload.scratch_bytes(); }) return workload.scratch_bytes();
  return 0;
}

/// nnrt's OpenCL workloads learn only after `Device::prepared` whether their kernels can run. One that returns false is
/// made again, and then chooses other kernels.
template <class W>
concept BuildsLate = requires(W workload) { workload.finish_building(); };

template <class W>
bool finish_building(W& workload) {
  if constexpr (BuildsLate<W>) return workload.finish_building();
  return true;
}

template <class W>
KernelInfo description_of(const W& workload) {
  if constexpr (requires { workload.describe(); }) return workload.describe();
  return {};
}

}  // namespace detail

/// A policy class that says where and how a network runs. `Device(options)` throws `ErrorCode::no_device` if there is
/// none. Work runs in the order of enqueueing, and `finish` waits for it.
///
/// Optional members of the device: `fork()` gives one for another thread, with the same memory and programs;
/// `wait_for(event)` and `record()` order work against a `B::Event`; `flush()` starts what is enqueued; `time_ms(f)`
/// times what `f` enqueues; `prepared()` is called when a load has made all its workloads.
template <class B>
concept Backend =
    MemoryBackend<B> && std::default_initializable<typename B::Options> &&
    std::constructible_from<typename B::Device, const typename B::Options&> && requires(typename B::Device device) {
      { B::capabilities } -> std::convertible_to<Capabilities>;
      { device.name() } -> std::convertible_to<std::string>;
      device.finish();
    };

}  // namespace nnrt
