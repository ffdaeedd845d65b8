#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/memory/slot.hpp"
#include "nnrt/runtime/options.hpp"
#include "nnrt/runtime/port_names.hpp"
#include "nnrt/runtime/preparation.hpp"
#include "nnrt/runtime/resources.hpp"
#include "nnrt/runtime/schedule.hpp"

namespace nnrt::detail {

/// Why `B` does not take a task; empty if it does.
template <class B, class T>
Message workload_refusal(const typename B::Device& device, const T& op, const Task& task) {
  if constexpr (!Implements<B, T>) {
    return Message::of("it has no ", T::name);
  } else {
    return refusal_of<Workload<B, T>>(device, op, task);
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
  std::vector<std::shared_ptr<const void>> held = {};                              ///< the identities of its constants
  std::vector<std::vector<std::shared_ptr<const void>>> packed = {};  ///< by step: its constants on the device

  std::vector<PortId> ports = {};                      ///< the tensors behind the graph's inputs, and then its outputs
  std::pair<std::uint64_t, std::uint64_t> bound = {};  ///< the versions of the memory that its workloads are bound to

  /// Set for a backend that runs every step, and can replay them.
  std::tuple<std::shared_ptr<Recording<Backends>>...> recordings = {};

  /// Makes the workload of a step, and uploads the constants that it does not pack. Those of an earlier workload of
  /// the step are let go.
  template <class B, class T>
  Workload<B, T> make_workload(Resources<B>& resources, ConstantValues& values, const Step& step, const T& op) {
    Making<B> making(*this, resources, values, step);
    making.check(name_of(op), workload_refusal<B>(resources.device, op, making.task));
    Workload<B, T> workload(making.preparation, op, making.task);
    making.finish();
    return workload;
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

 private:
  /// The part of `make_workload` that is the same for every primitive. Out of line, or each would compile a copy.
  template <class B>
  struct Making {
    using Operands = std::vector<typename Preparation<B>::Operand>;

    [[gnu::noinline]] Making(Plan& of, Resources<B>& resources, ConstantValues& values, const Step& at)
        : plan(of),
          step(at),
          task(task_of(plan.network.graph, plan.schedule, step, plan.precision)),
          operands(list_operands()),
          preparation(resources.device, values, *resources.constants, operands, packed) {}
    [[gnu::noinline]] ~Making() = default;

    Operands list_operands() const {
      Operands all;
      for (const Place& place : plan.schedule.operands_of(step))
        all.push_back({plan.schedule.storages[place.storage].index, place.view.dtype});
      return all;
    }

    [[gnu::noinline]] void check(std::string_view primitive, const Message& refusal) const {
      if (!refusal) return;
      const Graph& graph = plan.network.graph;
      throw Error(ErrorCode::unsupported, B::name, " does not take the ", primitive, " of '",
                  graph.text(graph[step.node].label), "': ", refusal);
    }

    [[gnu::noinline]] void finish() {
      const std::span<const Place> places = plan.schedule.operands_of(step);
      plan.constants.resize(plan.schedule.storages.size());
      for (std::size_t i = 0; i < places.size(); ++i) {
        if (!task.constant[i] || operands[i].packed) continue;
        plan.constants[places[i].storage] =
            Address<B>{preparation.packed(i, "", [](const Tensor& dense) { return dense; })};
      }
      plan.packed.resize(plan.schedule.steps.size());
      plan.packed[static_cast<std::size_t>(&step - plan.schedule.steps.data())] = std::move(packed);
    }

    Plan& plan;
    const Step& step;
    const Task task;
    Operands operands;
    std::vector<std::shared_ptr<const void>> packed;
    Preparation<B> preparation;
  };
};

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
