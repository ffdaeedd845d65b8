#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/memory/tensor_handle.hpp"
#include "nnrt/runtime/describe.hpp"
#include "nnrt/runtime/overlap.hpp"
#include "nnrt/runtime/plan.hpp"

namespace nnrt::detail {

/// Runs plans, for both kinds of executor: it keeps the tensors of the ports, binds workloads and enqueues them.
template <Backend... Backends>
class Engine {
  using Handle = TensorHandle<Backends...>;
  using Slot = detail::Slot<Backends...>;
  using Slots = std::vector<std::shared_ptr<Slot>>;

 public:
  using Plan = detail::Plan<Backends...>;

  explicit Engine(AllResources<Backends...> resources) : resources_(std::move(resources)) {}

  template <class B>
  Resources<B>& on() {
    return resources_.template on<B>();
  }

  /// The constants of `plan`, for making its workloads.
  ConstantValues constants_of(Plan& plan) { return {plan.network, *resources_.identities, plan.held}; }

  /// Ends a load, once all of a plan's workloads are made.
  void finish_preparing() {
    resources_.identities->by_recipe.forget_unused();
    resources_.for_each([](auto& resources) {
      if constexpr (requires { resources.device.prepared(); }) resources.device.prepared();
      resources.constants->forget_unused();
    });
  }

  /// Switches to `plan`, which must outlive its use. If this throws, the plan before it is still in force.
  void activate(const Plan& plan) {
    const Graph& graph = plan.network.graph;
    check_unmapped();
    resources_.for_each([&]<class B>(Resources<B>& resources) {
      resources.arena().reserve(plan.memory[backend_index<B, Backends...>]);
    });
    Slots fresh;
    for (const Port& port : graph.inputs()) fresh.push_back(slot_for(plan, port, fresh.size()));
    for (const Port& port : graph.outputs()) fresh.push_back(slot_for(plan, port, fresh.size()));
    for (const StateLink& link : graph.states()) {
      if (slots_.empty() || !same_place(*slots_[link.input], *fresh[link.input])) reset(link, fresh);
    }
    for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
      const auto frozen = plan.network.frozen().find(fresh[i]->name);
      if (frozen == plan.network.frozen().end()) continue;
      Handle(fresh[i]).write(frozen->second);
      fresh[i]->frozen = frozen->second;
    }
    if (slots_.empty()) slots_ = fresh;
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      if (slots_[i] != fresh[i]) *slots_[i] = std::move(*fresh[i]);
    }
    plan_ = &plan;
    bound_version_ = 0;
  }

  /// Writes those of `values` that decide nothing to their inputs. `activate` has written the others.
  void write_inputs(const Weights& values) {
    for (const auto& slot : slots_) {
      const auto value = values.find(slot->name);
      if (value != values.end() && !slot->role.output && !slot->frozen) Handle(slot).write(value->second);
    }
  }

  /// Enqueues one run. `each(f)` calls `f(index, workload)` for every step, where a transfer has `std::monostate`.
  template <class Each>
  void launch(Each each) {
    bind(each);
    each([&](std::size_t index, auto& workload) { enqueue_step(index, workload); });
    const Graph& graph = plan_->network.graph;
    for (const StateLink& link : graph.states()) {
      const Slot& state = *slots_[link.input];
      if (state.type.bytes() == 0) continue;
      std::visit([&](const auto& from, const auto& to) { transfer(from, to, state.type.bytes()); },
                 slots_[graph.inputs().size() + link.output]->region, state.region);
    }
    resources_.for_each([](auto& resources) {
      if constexpr (requires { resources.device.flush(); }) resources.device.flush();
    });
  }

  /// Describes the steps; with `runs` above zero, also gives each the median of that many timings. State is kept.
  template <class Each>
  std::vector<StepInfo> survey(Each each, int runs) {
    constexpr std::string_view names[] = {Backends::name...};
    const Schedule& schedule = plan_->schedule;
    std::vector<StepInfo> steps = describe(plan_->network.graph, schedule);
    std::vector<std::vector<double>> times(steps.size());
    if (runs > 0) bind(each);
    for (int run = 0; run < runs; ++run) {
      each([&](std::size_t index, auto& workload) {
        with_backend<Backends...>(schedule.backend_of(schedule.steps[index]), [&]<class B>() {
          times[index].push_back(
              time_ms(on<B>().device, std::function<void()>([&] { enqueue_step(index, workload); })));
        });
      });
    }
    each([&](std::size_t index, const auto& workload) {
      steps[index].backend = names[schedule.backend_of(schedule.steps[index])];
      steps[index].kernel = description_of(workload);
    });
    for (std::size_t index = 0; runs > 0 && index < steps.size(); ++index) {
      std::ranges::sort(times[index]);
      steps[index].milliseconds = times[index][times[index].size() / 2];
    }
    return steps;
  }

  /// Gives every state its first value again.
  void reset() {
    for (const StateLink& link : plan_->network.graph.states()) reset(link, slots_);
  }

  /// Hands out the ports that are not a state's. They stay the same under every plan.
  void expose(std::vector<Handle>& inputs, std::vector<Handle>& outputs) const {
    const Graph& graph = plan_->network.graph;
    const std::size_t first_output = graph.inputs().size();
    std::vector<bool> hidden(slots_.size());
    for (const StateLink& link : graph.states())
      hidden[link.input] = hidden[first_output + link.output] = link.internal;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (!hidden[i]) (i < first_output ? inputs : outputs).emplace_back(slots_[i]);
    }
  }

  const Plan& plan() const { return *plan_; }

 private:
  static bool same_place(const Slot& a, const Slot& b) {
    return a.type == b.type && a.region.index() == b.region.index();
  }

  static void reset(const StateLink& link, const Slots& slots) {
    Tensor first = Tensor::uninitialized(slots[link.input]->type);
    with_element(first.dtype(),
                 [&]<class T>(T) { std::fill_n(first.values<T>().data(), first.elements(), link.initial.as<T>()); });
    Handle(slots[link.input]).write(first);
  }

  /// The slot that a port needs under `plan`, on its present memory if that will do.
  std::shared_ptr<Slot> slot_for(const Plan& plan, const Port& port, std::size_t index) {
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
      with_backend<Backends...>(backend, [&]<class B>() {
        const auto region = Region<B>::allocate(on<B>().device, type.bytes());
        slot = std::make_shared<Slot>(Slot{std::string(graph.text(port.name)), type, region, type.bytes()});
      });
      slot->role = {identity_, index >= graph.inputs().size()};
      slot->version = old != nullptr ? old->version + 1 : 0;
    }
    return slot;
  }

  void check_unmapped() const {
    for (const auto& slot : slots_) {
      if (*slot->maps > 0) throw Error(ErrorCode::invalid_state, slot->title(), " is mapped: end the mapping first");
    }
  }

  template <class B>
  Address<B> address(const Place& place) {
    const Storage& storage = plan_->schedule.storages[place.storage];
    const std::int64_t offset = place.view.offset * size_of(place.view.dtype);
    if (storage.kind == Storage::arena) return arena_address<B>(plan_->blocks[place.storage]) + offset;
    if (storage.kind != Storage::constant) return std::get<Region<B>>(slots_[place.storage]->region).address + offset;
    const auto* uploaded = std::get_if<Address<B>>(&plan_->constants[place.storage]);
    return uploaded != nullptr ? *uploaded : Address<B>{};
  }

  template <class B>
  Address<B> arena_address(std::size_t block) {
    if (block == Plan::none) return {};
    return on<B>().arena().address(plan_->memory[backend_index<B, Backends...>].placements[block]);
  }

  /// Binds every workload again if any memory has moved.
  template <class Each>
  void bind(Each each) {
    check_unmapped();
    std::uint64_t version = 0;
    for (const auto& slot : slots_) {
      version += slot->version;
      if (slot->source_moved && slot->source_moved(slot->type)) {
        throw Error(ErrorCode::invalid_state, "the tensor that ", slot->title(),
                    " imported has moved or changed its shape: import it again");
      }
    }
    resources_.for_each([&](auto& resources) {
      if (!resources.memory.acquired())
        throw Error(ErrorCode::invalid_state, "the arena is released: acquire() it first");
      version += resources.arena().version;
    });
    if (version == bound_version_) return;
    check_ports_apart(slots_);
    each([&](std::size_t index, auto& workload) { bind_step(index, workload); });
    bound_version_ = version;
  }

  /// The addresses of a step. Out of line, or each type of workload would compile a copy.
  template <class B>
  struct Addresses {
    [[gnu::noinline]] Addresses(Engine& engine, std::size_t index) {
      const Plan& plan = *engine.plan_;
      const Step& step = plan.schedule.steps[index];
      for (const Place& place : plan.schedule.operands_of(step)) operands.push_back(engine.address<B>(place));
      bindings = {operands, engine.address<B>(step.output), engine.arena_address<B>(plan.scratch[index])};
    }
    [[gnu::noinline]] ~Addresses() = default;

    std::vector<Address<B>> operands;
    Bindings<B> bindings;
  };

  template <class B, class T>
  void bind_step(std::size_t index, Workload<B, T>& workload) {
    workload.bind(Addresses<B>(*this, index).bindings);
  }
  void bind_step(std::size_t, std::monostate) {}

  template <class B, class T>
  void enqueue_step(std::size_t, Workload<B, T>& workload) {
    workload.enqueue(on<B>().device);
  }

  void enqueue_step(std::size_t index, std::monostate) {
    const Schedule& schedule = plan_->schedule;
    const Step& step = schedule.steps[index];
    const Place& source = schedule.operands_of(step)[0];
    with_backend<Backends...>(schedule.storages[source.storage].backend, [&]<class From>() {
      with_backend<Backends...>(schedule.backend_of(step), [&]<class To>() {
        transfer<From, To>({on<From>().device, address<From>(source)}, {on<To>().device, address<To>(step.output)},
                           source.view.type().bytes());
      });
    });
  }

  AllResources<Backends...> resources_;
  std::shared_ptr<const void> identity_ = std::make_shared<char>();  ///< see `Role`
  const Plan* plan_ = nullptr;
  Slots slots_;  ///< the graph's inputs, then its outputs
  std::uint64_t bound_version_ = 0;
};

}  // namespace nnrt::detail
