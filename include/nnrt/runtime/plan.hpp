#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/memory/memory_manager.hpp"
#include "nnrt/memory/slot.hpp"
#include "nnrt/model/network.hpp"
#include "nnrt/runtime/options.hpp"
#include "nnrt/runtime/schedule.hpp"

namespace nnrt::detail {

// Defined in constants.hpp, which only those who make a plan need.
class Constants;
template <class B>
class ConstantCache;

/// What an executor has of one backend.
template <class B>
struct Resources {
  // Not an aggregate: if making one throws, g++ 12 can destroy its members after their storage has gone.
  Resources(typename B::Device on, MemoryManager<B> in) : device(std::move(on)), memory(std::move(in)) {}

  typename B::Device device;
  MemoryManager<B> memory;
  std::shared_ptr<ConstantCache<B>> constants = std::make_shared<ConstantCache<B>>();

  Arena<B>& arena() const { return *memory.arena_; }
};

template <class B, class Event>
concept WaitsFor = requires(typename B::Device device, Event event) { device.wait_for(event); };

/// The position of `B` in a list of backends.
template <class B, class... Backends>
inline constexpr std::size_t backend_index = [] {
  constexpr bool same[] = {std::is_same_v<B, Backends>...};
  return static_cast<std::size_t>(std::ranges::find(same, true) - same);
}();

/// Calls `f.operator()<B>()` for the backend at `index`.
template <class... Backends, class F>
void with_backend(std::size_t index, F&& f) {
  (void)((index == backend_index<Backends, Backends...> && (f.template operator()<Backends>(), true)) || ...);
}

/// Why `B` does not take a task; empty if it does.
template <class B, class T>
Message workload_refusal(const typename B::Device& device, const T& op, const Task& task) {
  if constexpr (!Implements<B, T>) {
    return Message::of("it has no ", T::name);
  } else if constexpr (requires { Workload<B, T>::refuses(device, op, task); }) {
    return Workload<B, T>::refuses(device, op, task);
  } else {
    return {};
  }
}

/// Copies dense bytes between two backends, through whichever is the host's own memory.
template <class From, class To>
void transfer(Region<From> from, Region<To> to, std::int64_t bytes) {
  const auto size = static_cast<std::size_t>(bytes);
  if constexpr (std::is_same_v<From, To>) {
    to.device.copy(from.address, to.address, bytes);
  } else {
    const auto through = [&](auto& mapped, Access access, auto use) {
      const auto unmap = [&](std::byte* memory) { mapped.device.unmap(mapped.address, memory); };
      const std::unique_ptr<std::byte, decltype(unmap)> memory(mapped.device.map(mapped.address, bytes, access), unmap);
      use(std::span(memory.get(), size));
    };
    if constexpr (To::capabilities.host_memory) {
      through(to, Access::write, [&](std::span<std::byte> host) { from.device.read(from.address, host); });
    } else {
      through(from, Access::read, [&](std::span<const std::byte> host) { to.device.write(to.address, host); });
    }
  }
}

/// A schedule for one set of shapes, with its constants on the devices and its memory planned: all but the workloads.
template <class... Backends>
struct Plan {
  static constexpr std::size_t backends = sizeof...(Backends);
  static constexpr std::size_t none = ~std::size_t{0};

  Network network;
  Schedule schedule;
  Precision precision = Precision::fp32;
  std::array<MemoryPlan, backends> memory = {};
  std::int64_t live_bytes = 0;

  std::vector<std::size_t> blocks = {};   ///< by arena storage: its placement in its backend's plan
  std::vector<std::size_t> scratch = {};  ///< by step, likewise, or `none`
  std::vector<std::variant<std::monostate, Address<Backends>...>> constants = {};  ///< by storage
  std::vector<std::shared_ptr<const void>> held = {};                              ///< its entries in the caches

  /// Makes the workload of a step, and uploads the constants that it does not pack.
  template <class B, class T>
  Workload<B, T> make_workload(Resources<B>& resources, Constants& values, const Step& step, const T& op) {
    const Graph& graph = network.graph;
    const Task task = task_of(graph, schedule, step, precision);
    if (const Message reason = workload_refusal<B>(resources.device, op, task)) {
      throw Error(ErrorCode::unsupported, B::name, " does not take the ", T::name, " of '",
                  graph.text(graph[step.node].label), "': ", reason);
    }
    auto operands = operands_to_prepare<B>(step);
    Preparation<B> preparation(resources.device, values, *resources.constants, operands, held);
    Workload<B, T> workload(preparation, op, task);
    upload_unpacked(preparation, step, task, operands);
    return workload;
  }

  template <class B>
  auto operands_to_prepare(const Step& step) const {
    std::vector<typename Preparation<B>::Operand> operands;
    for (const Place& place : schedule.operands_of(step))
      operands.push_back({schedule.storages[place.storage].index, place.view.dtype});
    return operands;
  }

  template <class B>
  void upload_unpacked(Preparation<B>& preparation, const Step& step, const Task& task,
                       const std::vector<typename Preparation<B>::Operand>& operands) {
    const std::span<const Place> places = schedule.operands_of(step);
    constants.resize(schedule.storages.size());
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (!task.constant[i] || operands[i].packed) continue;
      constants[places[i].storage] = Address<B>{preparation.packed(i, "", [](const Tensor& dense) { return dense; })};
    }
  }

  /// Plans every arena, given the scratch bytes of each step. `place(backend, blocks)` gives one plan.
  template <class Place>
  void plan_memory(const std::vector<std::int64_t>& scratch_bytes, Place place) {
    constexpr std::int64_t alignments[] = {Backends::capabilities.alignment...};
    std::array<std::vector<Block>, backends> all;
    blocks.assign(schedule.storages.size(), none);
    scratch.assign(schedule.steps.size(), none);
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const Storage& storage = schedule.storages[i];
      if (storage.kind != Storage::arena) continue;
      blocks[i] = all[storage.backend].size();
      all[storage.backend].push_back(storage.block);
    }
    for (std::uint32_t step = 0; step < scratch.size(); ++step) {
      if (scratch_bytes[step] == 0) continue;
      const std::size_t backend = schedule.backend_of(schedule.steps[step]);
      scratch[step] = all[backend].size();
      all[backend].push_back({round_up(scratch_bytes[step], alignments[backend]), step, step});
    }
    for (std::size_t backend = 0; backend < backends; ++backend) {
      if (all[backend].empty()) continue;
      memory[backend] = place(backend, all[backend]);
      if (const Message fault = validate(memory[backend], all[backend], alignments[backend])) {
        throw Error(ErrorCode::invalid_argument, "the planner's result is wrong: ", fault);
      }
      live_bytes += nnrt::live_bytes(all[backend]);
    }
  }
};

template <class W>
std::int64_t scratch_bytes_of(const W& workload) {
  if constexpr (requires { workload.scratch_bytes(); }) {
    return workload.scratch_bytes();
  } else {
    return 0;
  }
}

/// How long the work that `enqueue` adds takes, by the device's own clock if it has one.
template <class Device, class F>
double time_ms(Device& device, F enqueue) {
  if constexpr (requires { device.time_ms(enqueue); }) {
    return device.time_ms(enqueue);
  } else {
    device.finish();
    const auto start = std::chrono::steady_clock::now();
    enqueue();
    device.finish();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
}

}  // namespace nnrt::detail
