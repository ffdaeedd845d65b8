#pragma once

// The part of an executor that does not depend on how its graph was made.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nnrt/memory/tensor_handle.hpp"
#include "nnrt/runtime/backend.hpp"
#include "nnrt/runtime/resources.hpp"

namespace nnrt {

namespace detail {
template <class B, class Event>
concept WaitsFor = requires(typename B::Device device, Event event) { device.wait_for(event); };
}  // namespace detail

/// What `Executor` and `StaticExecutor` share: inputs, outputs, events and memory. One thread uses it at a time.
template <Backend... Backends>
class ExecutorBase {
 public:
  using Handle = TensorHandle<Backends...>;

  /// Handles, in the model's order or by name. Looking one up that is not there throws.
  const std::vector<Handle>& inputs() const { return inputs_; }
  const std::vector<Handle>& outputs() const { return outputs_; }
  Handle input(std::size_t index) const { return find(alive().inputs_, "input", index); }
  Handle input(std::string_view name) const { return find(alive().inputs_, "input", name); }
  Handle output(std::size_t index) const { return find(alive().outputs_, "output", index); }
  Handle output(std::string_view name) const { return find(alive().outputs_, "output", name); }

  /// Waits for all that was enqueued.
  void wait();

  /// An event that passes when all that was enqueued on `B` is done.
  template <class B>
  typename B::Event record() {
    alive();
    return resources_.template on<B>().device.record();
  }

  /// The arena on `B`: to release, to acquire, or to share with another executor.
  template <class B>
  MemoryManager<B> memory() {
    alive();
    return resources_.template on<B>().memory;
  }

 protected:
  using AllResources = detail::AllResources<Backends...>;

  explicit ExecutorBase(AllResources resources) : resources_(std::move(resources)) {}

  /// Throws if this executor was moved from.
  const ExecutorBase& alive() const;

  /// Makes the next run wait for an event of any backend.
  template <class Event>
  void wait_for(const Event& event) {
    static_assert((detail::WaitsFor<Backends, Event> || ...), "this is not an event of any of the backends");
    resources_.for_each([&]<class B>(detail::Resources<B>& resources) {
      if constexpr (detail::WaitsFor<B, Event>) resources.device.wait_for(event);
    });
  }

  /// Takes the handles from the `Ports` of a loaded network.
  void adopt_ports(const auto& ports) { ports.expose(inputs_, outputs_); }

  const AllResources& resources() const { return resources_; }

 private:
  static Handle find(const std::vector<Handle>& handles, std::string_view kind, std::size_t index);
  static Handle find(const std::vector<Handle>& handles, std::string_view kind, std::string_view name);

  AllResources resources_;
  std::vector<Handle> inputs_;
  std::vector<Handle> outputs_;
};

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/runtime/executor_base-inl.hpp"
#endif
