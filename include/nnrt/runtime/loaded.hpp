#pragma once

// The state behind an `Executor`, and how it turns a schedule into workloads.

#include <algorithm>
#include <list>
#include <memory>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/runtime/builtin.hpp"
#include "nnrt/runtime/engine.hpp"
#include "nnrt/runtime/lower.hpp"

namespace nnrt::detail {

template <class B, class... Ops>
  requires(!InLibrary<B>)
auto workloads_of(const std::variant<Ops...>*) -> decltype(std::tuple_cat(
    std::declval<std::conditional_t<Implements<B, Ops>, std::tuple<Workload<B, Ops>*>, std::tuple<>>>()...));

template <InLibrary B>
auto workloads_of(const Op*) -> std::tuple<Workload<B, Op>*>;

/// Calls `f` with the primitive in the form that the workloads of `B` take it.
template <class B, class F>
auto with_primitive(const Op& op, F f) {
  if constexpr (InLibrary<B>) {
    return f(op);
  } else {
    return std::visit(f, op);
  }
}

template <class... Workloads>
auto variant_of(std::tuple<Workloads*...>) -> std::variant<std::monostate, Workloads...>;

/// Any workload of these backends, or nothing for a transfer.
template <class... Backends>
using AnyWorkload = decltype(variant_of(std::tuple_cat(workloads_of<Backends>(static_cast<const Op*>(nullptr))...)));

/// What is behind an `Executor`: a model, and its plans and workloads for the last few sets of shapes.
template <Backend... Backends>
class Loaded {
  struct Prepared {
    InputShapes key;
    Plan<Backends...> plan;
    std::vector<AnyWorkload<Backends...>> workloads = {};
  };

  auto each_step() {
    return [&workloads = plans_.front()->workloads](auto f) {
      for (std::size_t i = 0; i < workloads.size(); ++i)
        std::visit([&](auto& workload) { f(i, workload); }, workloads[i]);
    };
  }

 public:
  Loaded(AllResources<Backends...> resources, std::vector<std::uint8_t> order, Model model, LoadOptions options)
      : engine_(std::move(resources)),
        order_(std::move(order)),
        model_(std::move(model)),
        options_(std::move(options)) {
    reshape({std::exchange(options_.shapes, {}), std::exchange(options_.values, {})});
  }

  Engine<Backends...>& engine() { return engine_; }
  const std::vector<std::uint8_t>& order() const { return order_; }
  const Model& model() const { return model_; }
  const LoadOptions& options() const { return options_; }

  void start() { engine_.launch(each_step()); }

  void reshape(const InputShapes& given) {
    LoadOptions options = options_;
    for (const auto& [name, shape] : given.shapes) {
      options.values.erase(name);
      options.shapes[name] = shape;
    }
    for (const auto& [name, value] : given.values) {
      options.shapes.erase(name);
      options.values[name] = value.copy();
    }
    const auto known = std::ranges::find_if(plans_, [&](const auto& prepared) {
      return prepared->key.shapes == options.shapes && prepared->key.values == options.values;
    });
    if (known != plans_.end()) {
      engine_.activate((*known)->plan);
      plans_.splice(plans_.begin(), plans_, known);
    } else {
      std::list<std::unique_ptr<Prepared>> fresh;
      fresh.push_back(prepare(options));
      engine_.activate(fresh.front()->plan);
      plans_.splice(plans_.begin(), fresh);
      if (plans_.size() > remembered_plans) plans_.pop_back();
    }
    options_ = std::move(options);
    engine_.write_inputs(given.values);
  }

  std::vector<StepInfo> survey(int runs) {
    std::vector<StepInfo> infos = engine_.survey(each_step(), runs);
    const Candidates all = candidates();
    const auto& plan = engine_.plan();
    for (std::size_t i = 0; i < infos.size(); ++i) {
      const Step& step = plan.schedule.steps[i];
      if (step.kind != Step::compute) continue;
      infos[i].refusals = refusals(all, plan.network.graph, step.node, plan.precision, plan.schedule.backend_of(step));
    }
    return infos;
  }

 private:
  static constexpr std::size_t remembered_plans = 8;

  Candidates candidates() {
    const auto refuses = [this](std::size_t backend, const Op& any, const Task& task) {
      Message reason;
      with_backend<Backends...>(backend, [&]<class B>() {
        const auto& device = engine_.template on<B>().device;
        reason = with_primitive<B>(any, [&](const auto& op) { return workload_refusal<B>(device, op, task); });
      });
      return reason;
    };
    return {{Backends::capabilities...}, {std::string(Backends::name)...}, order_, refuses};
  }

  std::unique_ptr<Prepared> prepare(const LoadOptions& options) {
    auto [network, schedule] = lower(model_, options, candidates());
    auto prepared = std::make_unique<Prepared>(
        Prepared{{options.shapes, options.values}, {std::move(network), std::move(schedule), options.precision}});
    auto& plan = prepared->plan;
    ConstantValues constants = engine_.constants_of(plan);
    std::vector<std::int64_t> scratch;
    prepared->workloads = decltype(Prepared::workloads)(plan.schedule.steps.size());  // never grows, so none is moved
    for (const Step& step : plan.schedule.steps) {
      auto& workload = prepared->workloads[scratch.size()];
      scratch.push_back(0);
      if (step.kind == Step::transfer) continue;
      with_backend<Backends...>(plan.schedule.backend_of(step), [&]<class B>() {
        const auto make = [&]<class T>(const T& op) {
          if constexpr (Implements<B, T>) {
            auto made = plan.make_workload(engine_.template on<B>(), constants, step, op);
            scratch.back() = scratch_bytes_of(workload.template emplace<Workload<B, T>>(std::move(made)));
          } else {
            throw Error(ErrorCode::unsupported, B::name, " cannot copy a tensor: list another backend");
          }
        };
        with_primitive<B>(op_of(plan.network.graph, step), make);
      });
    }
    engine_.finish_preparing();
    plan.plan_memory(scratch, [&](std::size_t backend, std::span<const Block> blocks) {
      std::int64_t most = 0;
      with_backend<Backends...>(backend, [&]<class B>() { most = engine_.template on<B>().device.max_allocation(); });
      return options.planner ? options.planner(blocks, most) : plan_arena(blocks, most);
    });
    return prepared;
  }

  Engine<Backends...> engine_;
  std::vector<std::uint8_t> order_;
  Model model_;
  LoadOptions options_;
  std::list<std::unique_ptr<Prepared>> plans_;  ///< the one in force first
};

}  // namespace nnrt::detail
