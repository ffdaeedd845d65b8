// Runs plans, for both kinds of executor.

#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "nnrt/runtime/builtin.hpp"
#include "nnrt/runtime/describe.hpp"
#include "nnrt/runtime/plan.hpp"
#include "nnrt/runtime/ports.hpp"

namespace nnrt::detail {

/// Binds the workloads of a plan to the ports and the arenas, and enqueues them. Its functions get the workloads from
/// `each(f)`, which calls `f(index, workload)` for every step. A transfer has `std::monostate` for a workload.
template <Backend... Backends>
class Engine {
 public:
  using Plan = detail::Plan<Backends...>;

  explicit Engine(AllResources<Backends...> resources) : resources_(std::move(resources)), ports_(resources_) {}

  template <class B>
  Resources<B>& on() {
    return resources_.template on<B>();
  }

  Ports<Backends...>& ports() { return ports_; }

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

  /// Lets a plan's runs be recorded, if they have enough steps to gain by it and all are on one backend that can do so.
  void prepare_recording(Plan& plan) {
    constexpr std::size_t min_steps = 8;
    const Schedule& schedule = plan.schedule;
    resources_.for_each([&]<class B>(Resources<B>& resources) {
      if constexpr (requires { Builtin<B>::recording(resources.device); }) {
        const auto is_own = [&](const Step& step) {
          return step.kind != Step::transfer && schedule.backend_of(step) == backend_index<B, Backends...>;
        };
        if (schedule.steps.size() < min_steps || !std::ranges::all_of(schedule.steps, is_own)) return;
        auto& recording = std::get<backend_index<B, Backends...>>(plan.recordings);
        recording = Builtin<B>::recording(resources.device);
        std::erase_if(resources.arena().recordings, [](const auto& weak) { return weak.expired(); });
        if (recording) resources.arena().recordings.push_back(recording);
      }
    });
  }

  /// Grows the arenas to hold `plan`.
  void reserve(const Plan& plan) {
    resources_.for_each([&]<class B>(Resources<B>& resources) {
      resources.arena().reserve(plan.memory[backend_index<B, Backends...>]);
    });
  }

  /// Gives the ports the shapes and the backends of a plan for the whole network.
  void activate(Plan& plan) {
    const Graph& graph = plan.network.graph;
    reserve(plan);
    std::vector<PortId> ids;
    for (const PortName& name : port_names(graph)) {
      const std::size_t i = ids.size();
      const Port& port = i < graph.inputs().size() ? graph.inputs()[i] : graph.outputs()[i - graph.inputs().size()];
      ids.push_back(ports_.find(name));
      ports_.fit(ids[i], graph[port.node].type, plan.schedule.storages[i].backend);
    }
    plan.ports = std::move(ids);
  }

  bool has_arenas() {
    bool all = true;
    resources_.for_each([&](auto& resources) { all = all && resources.memory.acquired(); });
    return all;
  }

  /// Throws unless a run may start.
  void check_ready() {
    ports_.check_usable();
    if (!has_arenas()) throw Error(ErrorCode::invalid_state, "the arena is released: acquire() it first");
  }

  /// Enqueues the steps of a plan, and then the copies that give its states their next values.
  template <class Each>
  void launch(Plan& plan, Each each) {
    bind(plan, each);
    const auto enqueue_all = [&] {
      each([&](std::size_t index, auto& workload) { enqueue_step(plan, index, workload); });
    };
    bool recorded = false;
    each_recording(plan, [&]<class B>(Recording<B>& recording) {
      recording.enqueue(on<B>().device, std::cref(enqueue_all));
      recorded = true;
    });
    if (!recorded) enqueue_all();
    const Graph& graph = plan.network.graph;
    for (const StateLink& link : graph.states()) {
      ports_.copy(plan.ports[graph.inputs().size() + link.output], plan.ports[link.input]);
    }
  }

  /// Starts what was enqueued, or waits for it.
  void flush() {
    resources_.for_each([](auto& resources) {
      if constexpr (requires { resources.device.flush(); }) resources.device.flush();
    });
  }
  void finish() {
    resources_.for_each([](auto& resources) { resources.device.finish(); });
  }

  /// Describes the steps; with `runs` above zero, also gives each the median of that many timings. State is kept.
  template <class Each>
  std::vector<StepInfo> survey(Plan& plan, Each each, int runs) {
    constexpr std::string_view names[] = {Backends::name...};
    const Schedule& schedule = plan.schedule;
    std::vector<StepInfo> steps = describe(plan.network.graph, schedule);
    std::vector<std::vector<double>> times(steps.size());
    if (runs > 0) {
      check_ready();
      bind(plan, each);
    }
    for (int run = 0; run < runs; ++run) {
      each([&](std::size_t index, auto& workload) {
        with_backend<Backends...>(schedule.backend_of(schedule.steps[index]), [&]<class B>() {
          times[index].push_back(
              time_ms(on<B>().device, std::function<void()>([&] { enqueue_step(plan, index, workload); })));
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

 private:
  template <class F>
  static void each_recording(Plan& plan, F f) {
    std::apply([&](auto&... one) { ((one ? f(*one) : void()), ...); }, plan.recordings);
  }

  template <class B>
  Address<B> address(const Plan& plan, const Place& place) {
    const Storage& storage = plan.schedule.storages[place.storage];
    const std::int64_t offset = place.view.offset * size_of(place.view.dtype);
    if (storage.kind == Storage::arena) return arena_address<B>(plan, plan.blocks[place.storage]) + offset;
    if (storage.kind != Storage::constant) {
      return std::get<Region<B>>(ports_[plan.ports[place.storage]].region).address + offset;
    }
    const auto* uploaded = std::get_if<Address<B>>(&plan.constants[place.storage]);
    return uploaded != nullptr ? *uploaded : Address<B>{};
  }

  template <class B>
  Address<B> arena_address(const Plan& plan, std::size_t block) {
    if (block == Plan::none) return {};
    return on<B>().arena().address(plan.memory[backend_index<B, Backends...>].placements[block]);
  }

  /// Binds every workload again if any memory has moved. Versions only rise, so their sum tells.
  template <class Each>
  void bind(Plan& plan, Each each) {
    std::pair<std::uint64_t, std::uint64_t> versions{0, ports_.restorations()};
    for (const PortId id : plan.ports) versions.first += ports_[id].version;
    resources_.for_each([&](auto& resources) { versions.first += resources.arena().version; });
    if (versions == plan.bound) return;
    ports_.check_apart();
    plan.bound = {};
    each_recording(plan, [](auto& recording) { recording.forget(); });
    each([&](std::size_t index, auto& workload) { bind_step(plan, index, workload); });
    plan.bound = versions;
  }

  /// The addresses of a step. Out of line, or each type of workload would compile a copy.
  template <class B>
  struct Addresses {
    [[gnu::noinline]] Addresses(Engine& engine, const Plan& plan, std::size_t index) {
      const Step& step = plan.schedule.steps[index];
      for (const Place& place : plan.schedule.operands_of(step)) operands.push_back(engine.address<B>(plan, place));
      bindings = {operands, engine.address<B>(plan, step.output), engine.arena_address<B>(plan, plan.scratch[index])};
    }
    [[gnu::noinline]] ~Addresses() = default;

    std::vector<Address<B>> operands;
    Bindings<B> bindings;
  };

  template <class B, class T>
  void bind_step(const Plan& plan, std::size_t index, Workload<B, T>& workload) {
    workload.bind(Addresses<B>(*this, plan, index).bindings);
  }
  void bind_step(const Plan&, std::size_t, std::monostate) {}

  template <class B, class T>
  void enqueue_step(const Plan&, std::size_t, Workload<B, T>& workload) {
    workload.enqueue(on<B>().device);
  }
  void enqueue_step(const Plan& plan, std::size_t index, std::monostate) {
    const Schedule& schedule = plan.schedule;
    const Step& step = schedule.steps[index];
    const Place& source = schedule.operands_of(step)[0];
    with_backend<Backends...>(schedule.storages[source.storage].backend, [&]<class From>() {
      with_backend<Backends...>(schedule.backend_of(step), [&]<class To>() {
        transfer<From, To>({on<From>().device, address<From>(plan, source)},
                           {on<To>().device, address<To>(plan, step.output)}, source.view.type().bytes());
      });
    });
  }

  AllResources<Backends...> resources_;
  Ports<Backends...> ports_;
};

}  // namespace nnrt::detail
