#pragma once

#include "nnrt/core/hide_macros.inc"

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "nnrt/graph/layers.hpp"
#include "nnrt/passes/decompose_attention.hpp"
#include "nnrt/passes/decompose_recurrent.hpp"
#include "nnrt/passes/fuse_elementwise.hpp"
#include "nnrt/passes/fuse_separable.hpp"
#include "nnrt/passes/passes.hpp"
#include "nnrt/runtime/builtin.hpp"
#include "nnrt/runtime/engine.hpp"
#include "nnrt/runtime/executor_base.hpp"
#include "nnrt/runtime/runtime.hpp"
#include "nnrt/runtime/scheduler.hpp"

namespace nnrt {

namespace detail {

/// A compile error that names this template has the mistake as its argument.
template <Message mistake>
struct TheGraphHasAMistake {
  static_assert(!mistake, "the graph has a mistake: see the argument of TheGraphHasAMistake");
  static constexpr bool checked = true;
};

/// The vectors that `Stage::make().pools()` gives, as constant arrays. Memory cannot leave a constant expression, so
/// the stage runs once for the sizes and once for the contents.
template <class Stage>
struct Frozen {
  static constexpr auto sizes = [] {
    auto made = Stage::make();
    return std::apply([](const auto&... pool) { return std::array{pool.size()...}; }, Stage::pools(made));
  }();

  static constexpr auto tables = []<std::size_t... I>(std::index_sequence<I...>) {
    auto made = Stage::make();
    const auto pools = Stage::pools(made);
    const auto freeze = []<class T, std::size_t size>(const std::vector<T>& pool,
                                                      std::integral_constant<std::size_t, size>) {
      std::array<T, size> table{};
      std::copy(pool.begin(), pool.end(), table.begin());
      return table;
    };
    return std::tuple{freeze(std::get<I>(pools), std::integral_constant<std::size_t, sizes[I]>{})...};
  }(std::make_index_sequence<sizes.size()>{});

  static constexpr auto thaw() {
    decltype(Stage::make()) made;
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (std::get<I>(Stage::pools(made)).assign(std::get<I>(tables).begin(), std::get<I>(tables).end()), ...);
    }(std::make_index_sequence<sizes.size()>{});
    return made;
  }
};

/// The pipeline of a loaded model, inside the compiler. Each stage is a constant expression of its own, since compilers
/// limit the steps of one.
template <void (*build)(Graph&), class B>
struct Compiled {
  static constexpr Message mistake = [] {
    Graph graph;
    build(graph);
    return graph.error();
  }();

  struct GraphStage {
    static constexpr auto pools(Graph& graph) { return GraphEditor(graph).pools(); }
  };
  struct Built : GraphStage {
    static constexpr Graph make() {
      Graph graph;
      if (!mistake) build(graph);
      GraphEditor(graph).tidy();
      return graph;
    }
  };
  struct Simplified : GraphStage {
    static constexpr Graph make() {
      Graph graph = Frozen<Built>::thaw();
      if (contains<op::Recurrent>(graph)) {
        decompose_recurrent(graph, [](Value value) { return Implements<B, op::Recurrent> && suits_any_device(value); });
      }
      simplify(graph, {});
      if (!Implements<B, op::Attention> && contains<op::Attention>(graph))
        decompose_attention(graph, [](Value) { return false; });
      return graph;
    }
  };
  struct Fused : GraphStage {
    static constexpr Graph make() {
      Graph graph = Frozen<Simplified>::thaw();
      fuse_elementwise(graph, [](Value) { return true; });
      // There is no device yet that could be asked which blocks it takes.
      constexpr bool may_refuse = requires { Builtin<B>::refuses_some_separable_blocks; };
      if (Implements<B, op::Separable> && !may_refuse) fuse_separable(graph, [](Value) { return true; });
      return graph;
    }
  };
  struct Scheduled {
    static constexpr auto pools(Schedule& schedule) { return schedule.pools(); }
    static constexpr Schedule make() { return make_schedule(Frozen<Fused>::thaw(), {{&B::capabilities, 1}}); }
  };
  struct Planned {
    static constexpr auto pools(MemoryPlan& plan) { return std::tie(plan.placements, plan.buffers); }
    static constexpr MemoryPlan make() {
      return plan_arena(Frozen<Scheduled>::thaw().blocks(0), std::numeric_limits<std::int64_t>::max());
    }
  };

  static constexpr const auto& nodes = std::get<0>(Frozen<Fused>::tables);
  static constexpr const auto& steps = std::get<0>(Frozen<Scheduled>::tables);
  static constexpr std::int64_t arena_bytes = Frozen<Planned>::thaw().bytes();

  template <std::size_t step>
  using OpAt = std::variant_alternative_t<
      steps[step].kind == Step::compute ? nodes[steps[step].node].op.index() : op_index<op::Elementwise>, Op>;
};

}  // namespace detail

/// A network that the compiler checks, fuses and plans. `build` is a `constexpr` function that adds it to a graph. Only
/// the workloads that it uses are instantiated, and its results have the same bits as an `Executor`'s.
template <void (*build)(Graph&), Backend B>
class StaticExecutor : public ExecutorBase<B> {
  using Base = ExecutorBase<B>;
  using Plan = detail::Plan<B>;
  using Compiled = detail::Compiled<build, B>;
  static_assert(detail::TheGraphHasAMistake<Compiled::mistake>::checked);

 public:
  /// The number of steps in a run.
  static constexpr std::size_t steps = Compiled::steps.size();
  /// The memory for intermediate tensors. A kernel's scratch depends on the device, and comes on top.
  static constexpr std::int64_t arena_bytes = Compiled::arena_bytes;

  /// Binds the graph's parameters to `weights` by name. Without an `arena`, it has one of its own.
  StaticExecutor(const typename B::Device& device, Weights weights, std::optional<MemoryManager<B>> arena = {})
      : Base(std::tuple(std::optional(detail::Resources<B>{device, arena ? *arena : MemoryManager<B>(device)}))),
        engine_(this->resources()),
        plan_(std::make_unique<Plan>(Plan{{detail::Frozen<typename Compiled::Fused>::thaw(), std::move(weights)},
                                          detail::Frozen<typename Compiled::Scheduled>::thaw()})),
        workloads_(make_workloads(std::make_index_sequence<steps>{})) {
    engine_.finish_preparing();
    std::vector<std::int64_t> scratch;
    each_step()([&](std::size_t step, auto& workload) {
      replace_until_built(step, workload);
      scratch.push_back(detail::scratch_bytes_of(workload));
    });
    plan_->plan_memory(scratch, [](std::size_t, std::span<const Block> blocks) { return with_scratch(blocks); });
    engine_.prepare_recording(*plan_);
    engine_.activate(*plan_);
    this->adopt_ports(engine_.ports());
  }

  template <class... Backends>
  StaticExecutor(const Runtime<Backends...>& runtime, Weights weights, std::optional<MemoryManager<B>> arena = {})
      : StaticExecutor(runtime.template device<B>(), std::move(weights), std::move(arena)) {}

  /// Runs the network and waits for it.
  void run() {
    enqueue();
    this->wait();
  }

  /// Starts a run, once `events` have passed.
  template <class... Events>
  void enqueue(const Events&... events) {
    this->alive();
    (this->wait_for(events), ...);
    engine_.check_ready();
    engine_.launch(*plan_, each_step());
    engine_.flush();
  }

  /// Gives every state its first value again.
  void reset() {
    this->alive();
    engine_.ports().reset();
  }

  /// The steps, with the median time of each over `runs` runs.
  std::vector<StepInfo> profile(int runs = 10) {
    this->alive();
    return engine_.survey(*plan_, each_step(), std::max(runs, 1));
  }

 private:
  template <std::size_t... I>
  static auto workload_types(std::index_sequence<I...>)
      -> std::tuple<Workload<B, typename Compiled::template OpAt<I>>...>;
  using Workloads = decltype(workload_types(std::make_index_sequence<steps>{}));

  template <std::size_t... I>
  Workloads make_workloads(std::index_sequence<I...>) {
    const Graph& graph = plan_->network.graph;
    detail::ConstantValues constants = engine_.constants_of(*plan_);
    [[maybe_unused]] const auto make = [&]<class T>(const detail::Step& step, std::type_identity<T>) {
      static_assert(Implements<B, T>, "the backend has no workload for a primitive of this graph");
      return plan_->make_workload(engine_.template on<B>(), constants, step, std::get<T>(detail::op_of(graph, step)));
    };
    return Workloads{make(plan_->schedule.steps[I], std::type_identity<typename Compiled::template OpAt<I>>{})...};
  }

  template <class T>
  void replace_until_built([[maybe_unused]] std::size_t index, [[maybe_unused]] Workload<B, T>& workload) {
    if constexpr (detail::BuildsLate<Workload<B, T>>) {
      while (!workload.finish_building()) {
        detail::ConstantValues constants = engine_.constants_of(*plan_);
        const detail::Step& step = plan_->schedule.steps[index];
        workload = plan_->make_workload(engine_.template on<B>(), constants, step,
                                        std::get<T>(detail::op_of(plan_->network.graph, step)));
      }
    }
  }

  auto each_step() {
    return [this](auto f) {
      std::apply([&, index = std::size_t{0}](auto&... workload) mutable { (f(index++, workload), ...); }, workloads_);
    };
  }

  /// The compiler's plan, and one more buffer that all scratch shares.
  static MemoryPlan with_scratch(std::span<const Block> blocks) {
    MemoryPlan plan = detail::Frozen<typename Compiled::Planned>::thaw();
    const std::size_t buffer = plan.buffers.size();
    for (const Block& scratch : blocks.subspan(plan.placements.size())) {
      plan.placements.push_back({buffer, 0});
      plan.buffers.resize(buffer + 1);
      plan.buffers[buffer] = std::max(plan.buffers[buffer], scratch.bytes);
    }
    return plan;
  }

  detail::Engine<B> engine_;
  std::unique_ptr<Plan> plan_;
  Workloads workloads_;
};

}  // namespace nnrt

#include "nnrt/core/restore_macros.inc"
