#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "nnrt/memory/tensor_handle.hpp"
#include "nnrt/runtime/describe.hpp"
#include "nnrt/runtime/plan.hpp"

namespace nnrt {

/// What `Executor` and `StaticExecutor` share: inputs, outputs, state and memory. One thread uses it at a time.
template <Backend... Backends>
class ExecutorBase {
 public:
  using Handle = TensorHandle<Backends...>;

  /// Handles, in the model's order or by name. Looking one up that is not there throws.
  const std::vector<Handle>& inputs() const { return inputs_; }
  const std::vector<Handle>& outputs() const { return outputs_; }
  Handle input(std::size_t index) const { return find(inputs_, "input", index); }
  Handle input(std::string_view name) const { return find(inputs_, "input", name); }
  Handle output(std::size_t index) const { return find(outputs_, "output", index); }
  Handle output(std::string_view name) const { return find(outputs_, "output", name); }

  /// Waits for all that was enqueued.
  void wait() {
    for_each_backend([](auto& resources) { resources.device.finish(); });
  }

  /// An event that passes when all that was enqueued on `B` is done.
  template <class B>
  typename B::Event record() {
    return on<B>().device.record();
  }

  /// Gives every state its first value again.
  void reset() {
    for (const detail::StateLink& link : plan_->network.graph.states()) reset(link, slots_);
  }

  /// The arena on `B`: to release, to acquire, or to share with another executor.
  template <class B>
  MemoryManager<B> memory() {
    return on<B>().memory;
  }

 protected:
  using Plan = detail::Plan<Backends...>;
  using Slot = detail::Slot<Backends...>;
  using Slots = std::vector<std::shared_ptr<Slot>>;
  using AllResources = std::tuple<std::optional<detail::Resources<Backends>>...>;

  explicit ExecutorBase(AllResources resources) : resources_(std::move(resources)) {}

  template <class B>
  detail::Resources<B>& on() {
    auto& resources = std::get<std::optional<detail::Resources<B>>>(resources_);
    if (!resources) throw Error(ErrorCode::no_device, "the runtime has no device for ", B::name);
    return *resources;
  }

  template <class F>
  void for_each_backend(F f) {
    std::apply([&](auto&... each) { ((each ? (void)f(*each) : void()), ...); }, resources_);
  }

  /// Makes the next run wait for an event of any backend.
  template <class Event>
  void wait_for(const Event& event) {
    static_assert((detail::WaitsFor<Backends, Event> || ...), "this is not an event of any of the backends");
    for_each_backend([&]<class B>(detail::Resources<B>& resources) {
      if constexpr (detail::WaitsFor<B, Event>) resources.device.wait_for(event);
    });
  }

  void finish_preparing() {
    for_each_backend([](auto& resources) {
      if constexpr (requires { resources.device.prepared(); }) resources.device.prepared();
      resources.constants->forget_unused();
    });
  }

  /// Switches to `plan`, which must outlive its use. If this throws, the plan before it is still in force.
  void activate(const Plan& plan) {
    const Graph& graph = plan.network.graph;
    check_unmapped();
    for_each_backend([&]<class B>(detail::Resources<B>& resources) {
      resources.arena().reserve(plan.memory[detail::backend_index<B, Backends...>]);
    });
    Slots fresh;
    for (const detail::Port& port : graph.inputs()) fresh.push_back(slot_for(plan, port, fresh.size()));
    for (const detail::Port& port : graph.outputs()) fresh.push_back(slot_for(plan, port, fresh.size()));
    for (const detail::StateLink& link : graph.states()) {
      if (slots_.empty() || !same_place(*slots_[link.input], *fresh[link.input])) reset(link, fresh);
    }
    for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
      const auto frozen = plan.network.frozen().find(fresh[i]->name);
      if (frozen == plan.network.frozen().end()) continue;
      Handle(fresh[i]).write(frozen->second);
      fresh[i]->frozen = frozen->second;
    }
    if (slots_.empty()) expose(graph, fresh);
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      if (slots_[i] != fresh[i]) *slots_[i] = std::move(*fresh[i]);
    }
    plan_ = &plan;
    bound_version_ = 0;
  }

  /// Enqueues one run. `each(f)` calls `f(index, workload)` for every step, where a transfer has `std::monostate`.
  template <class Each>
  void launch(Each each) {
    bind(each);
    each([&](std::size_t index, auto& workload) { enqueue_step(index, workload); });
    const Graph& graph = plan_->network.graph;
    for (const detail::StateLink& link : graph.states()) {
      const Slot& state = *slots_[link.input];
      if (state.type.bytes() == 0) continue;
      std::visit([&](const auto& from, const auto& to) { detail::transfer(from, to, state.type.bytes()); },
                 slots_[graph.inputs().size() + link.output]->region, state.region);
    }
    for_each_backend([](auto& resources) {
      if constexpr (requires { resources.device.flush(); }) resources.device.flush();
    });
  }

  /// Describes the steps; with `runs` above zero, also gives each the median of that many timings. State is kept.
  template <class Each>
  std::vector<StepInfo> survey(Each each, int runs) {
    constexpr std::string_view names[] = {Backends::name...};
    const detail::Schedule& schedule = plan_->schedule;
    std::vector<StepInfo> steps = detail::describe(plan_->network.graph, schedule);
    std::vector<std::vector<double>> times(steps.size());
    if (runs > 0) bind(each);
    for (int run = 0; run < runs; ++run) {
      each([&](std::size_t index, auto& workload) {
        detail::with_backend<Backends...>(schedule.backend_of(schedule.steps[index]), [&]<class B>() {
          times[index].push_back(
              detail::time_ms(on<B>().device, std::function<void()>([&] { enqueue_step(index, workload); })));
        });
      });
    }
    each([&](std::size_t index, const auto& workload) {
      steps[index].backend = names[schedule.backend_of(schedule.steps[index])];
      if constexpr (requires { workload.describe(); }) steps[index].kernel = workload.describe();
    });
    for (std::size_t index = 0; runs > 0 && index < steps.size(); ++index) {
      std::ranges::sort(times[index]);
      steps[index].milliseconds = times[index][times[index].size() / 2];
    }
    return steps;
  }

  const Plan& plan() const { return *plan_; }
  const AllResources& resources() const { return resources_; }

 private:
  static Handle find(const std::vector<Handle>& handles, std::string_view kind, std::size_t index) {
    if (index < handles.size()) return handles[index];
    throw Error(ErrorCode::invalid_argument, "there is no ", kind, " ", index, ": the network has ", handles.size());
  }

  static Handle find(const std::vector<Handle>& handles, std::string_view kind, std::string_view name) {
    std::string names;
    for (const Handle& handle : handles) {
      if (handle.name() == name) return handle;
      names += detail::text(names.empty() ? "'" : ", '", handle.name(), "'");
    }
    throw Error(ErrorCode::invalid_argument, "there is no ", kind, " '", name, "': the network has ", names);
  }

  static bool same_place(const Slot& a, const Slot& b) {
    return a.type == b.type && a.region.index() == b.region.index();
  }

  static void reset(const detail::StateLink& link, const Slots& slots) {
    Tensor first = Tensor::uninitialized(slots[link.input]->type);
    with_element(first.dtype(), [&]<class T>(T) { std::ranges::fill(first.values<T>(), link.initial.as<T>()); });
    Handle(slots[link.input]).write(first);
  }

  /// The slot that a port needs under `plan`, on its present memory if that will do.
  std::shared_ptr<Slot> slot_for(const Plan& plan, const detail::Port& port, std::size_t index) {
    const Graph& graph = plan.network.graph;
    const TensorType& type = graph[port.node].type;
    const std::size_t backend = plan.schedule.storages[index].backend;
    const Slot* old = index < slots_.size() ? slots_[index].get() : nullptr;
    std::shared_ptr<Slot> slot;
    if (old != nullptr && old->region.index() == backend && old->capacity >= type.bytes()) {
      slot = std::make_shared<Slot>(*old);
      slot->type = type;
      slot->frozen.reset();
    } else if (old != nullptr && old->ownership == Ownership::imported) {
      throw Error(ErrorCode::invalid_state, "the memory imported for ", old->title(), " cannot hold ", type,
                  ": unimport() it first");
    } else {
      detail::with_backend<Backends...>(backend, [&]<class B>() {
        const auto region = detail::Region<B>::allocate(on<B>().device, type.bytes());
        slot = std::make_shared<Slot>(Slot{std::string(graph.text(port.name)), type, region, type.bytes()});
      });
    }
    return slot;
  }

  void expose(const Graph& graph, const Slots& slots) {
    const std::size_t inputs = graph.inputs().size();
    std::vector<bool> hidden(slots.size());
    for (const detail::StateLink& link : graph.states())
      hidden[link.input] = hidden[inputs + link.output] = link.internal;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (!hidden[i]) (i < inputs ? inputs_ : outputs_).emplace_back(slots[i]);
    }
    slots_ = slots;
  }

  void check_unmapped() const {
    for (const auto& slot : slots_) {
      if (*slot->maps > 0) throw Error(ErrorCode::invalid_state, slot->title(), " is mapped: end the mapping first");
    }
  }

  template <class B>
  Address<B> address(const detail::Place& place) {
    const detail::Storage& storage = plan_->schedule.storages[place.storage];
    const std::int64_t offset = place.view.offset * size_of(place.view.dtype);
    if (storage.kind == detail::Storage::arena) return arena_address<B>(plan_->blocks[place.storage]) + offset;
    if (storage.kind != detail::Storage::constant)
      return std::get<detail::Region<B>>(slots_[place.storage]->region).address + offset;
    const auto* uploaded = std::get_if<Address<B>>(&plan_->constants[place.storage]);
    return uploaded != nullptr ? *uploaded : Address<B>{};
  }

  template <class B>
  Address<B> arena_address(std::size_t block) {
    if (block == Plan::none) return {};
    return on<B>().arena().address(plan_->memory[detail::backend_index<B, Backends...>].placements[block]);
  }

  /// Binds every workload again if any memory has moved.
  template <class Each>
  void bind(Each each) {
    check_unmapped();
    std::uint64_t version = 0;
    for (const auto& slot : slots_) version += slot->version;
    for_each_backend([&](auto& resources) {
      if (!resources.memory.acquired())
        throw Error(ErrorCode::invalid_state, "the arena is released: acquire() it first");
      version += resources.arena().version;
    });
    if (version == bound_version_) return;
    each([&](std::size_t index, auto& workload) { bind_step(index, workload); });
    bound_version_ = version;
  }

  template <class B>
  std::vector<Address<B>> operand_addresses(const detail::Step& step) {
    std::vector<Address<B>> operands;
    for (const detail::Place& place : plan_->schedule.operands_of(step)) operands.push_back(address<B>(place));
    return operands;
  }

  template <class B, class T>
  void bind_step(std::size_t index, Workload<B, T>& workload) {
    const detail::Step& step = plan_->schedule.steps[index];
    const std::vector<Address<B>> operands = operand_addresses<B>(step);
    workload.bind({operands, address<B>(step.output), arena_address<B>(plan_->scratch[index])});
  }
  void bind_step(std::size_t, std::monostate) {}

  template <class B, class T>
  void enqueue_step(std::size_t, Workload<B, T>& workload) {
    workload.enqueue(on<B>().device);
  }

  void enqueue_step(std::size_t index, std::monostate) {
    const detail::Schedule& schedule = plan_->schedule;
    const detail::Step& step = schedule.steps[index];
    const detail::Place& source = schedule.operands_of(step)[0];
    detail::with_backend<Backends...>(schedule.storages[source.storage].backend, [&]<class From>() {
      detail::with_backend<Backends...>(schedule.backend_of(step), [&]<class To>() {
        detail::transfer<From, To>({on<From>().device, address<From>(source)},
                                   {on<To>().device, address<To>(step.output)}, source.view.type().bytes());
      });
    });
  }

  AllResources resources_;
  const Plan* plan_ = nullptr;
  Slots slots_;  ///< the graph's inputs, then its outputs
  std::vector<Handle> inputs_;
  std::vector<Handle> outputs_;
  std::uint64_t bound_version_ = 0;
};

}  // namespace nnrt
