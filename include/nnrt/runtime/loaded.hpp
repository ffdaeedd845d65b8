#pragma once

// The state behind an `Executor`, and how it turns a schedule into workloads.

#include <algorithm>
#include <list>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/runtime/builtin.hpp"
#include "nnrt/runtime/engine.hpp"
#include "nnrt/runtime/late_refusals.hpp"
#include "nnrt/runtime/lower.hpp"
#include "nnrt/runtime/stages.hpp"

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

/// Hands each of a plan's workloads to a function, as `Engine` asks.
template <class Any>
struct EachStep {
  std::vector<Any>& workloads;

  void operator()(auto f) const {
    for (std::size_t i = 0; i < workloads.size(); ++i)
      std::visit([&](auto& workload) { f(i, workload); }, workloads[i]);
  }
};

/// What is behind an `Executor`: a model, and its plans and workloads for the last few sets of shapes.
template <Backend... Backends>
class Loaded final : Machine {
  /// A plan and its workloads.
  class Prepared final : public Executable {
   public:
    Prepared(Loaded& owner, Lowered lowered)
        : plan{std::move(lowered.network), std::move(lowered.schedule), owner.options_.precision},
          owner_(owner),
          workloads_(plan.schedule.steps.size()) {
      Engine<Backends...>& engine = owner.engine_;
      const std::vector<std::int64_t> scratch = make_workloads();
      engine.prepare_recording(plan);
      plan.plan_memory(scratch, [&](std::size_t backend, std::span<const Block> blocks) {
        std::int64_t most = 0;
        std::int64_t present = 0;  // an arena never shrinks, so a plan that fits it is as good as any
        with_backend<Backends...>(backend, [&]<class B>() {
          most = engine.template on<B>().device.max_allocation();
          if (!owner.recent_.empty()) present = engine.template on<B>().memory.bytes();
        });
        return owner.options_.planner ? owner.options_.planner(blocks, most) : plan_within(blocks, most, present);
      });
    }

    void launch() override { owner_.engine_.launch(plan, each_step()); }

    std::vector<StepInfo> survey(int runs) override {
      std::vector<StepInfo> infos = owner_.engine_.survey(plan, each_step(), runs);
      for (std::size_t i = 0; i < infos.size(); ++i) {
        const Step& step = plan.schedule.steps[i];
        if (step.kind != Step::compute) continue;
        infos[i].refusals =
            refusals(owner_.candidates_, plan.network.graph, step.node, plan.precision, plan.schedule.backend_of(step));
      }
      return infos;
    }

    Footprint footprint() const override {
      Footprint all{0, plan.live_bytes};
      for (const MemoryPlan& memory : plan.memory) all.arena_bytes += memory.bytes();
      return all;
    }

    Plan<Backends...> plan;

   private:
    EachStep<AnyWorkload<Backends...>> each_step() { return {workloads_}; }

    /// Makes every workload, and again each whose kernels turn out not to run. Gives the bytes of scratch memory of
    /// each step. If backends refuse some steps, it notes all of those before it throws.
    std::vector<std::int64_t> make_workloads() {
      const std::vector<Step>& steps = plan.schedule.steps;
      ConstantValues constants = owner_.engine_.constants_of(plan);
      std::vector<std::int64_t> scratch(steps.size());
      std::vector<std::size_t> pending;
      for (std::size_t i = 0; i < steps.size(); ++i) {
        if (steps[i].kind != Step::transfer) pending.push_back(i);
      }
      std::optional<Error> refusal;
      while (!pending.empty()) {
        for (const std::size_t i : pending) {
          try {
            scratch[i] = make_workload(constants, steps[i], workloads_[i]);
          } catch (const Error& error) {
            if (error.code() != ErrorCode::unsupported) throw;
            owner_.late_refusals_.add(plan.network.graph, plan.schedule, steps[i], error.what());
            workloads_[i].template emplace<std::monostate>();
            if (!refusal) refusal = error;
          }
        }
        owner_.engine_.finish_preparing();
        std::erase_if(pending, [&](std::size_t i) {
          return std::visit([](auto& workload) { return finish_building(workload); }, workloads_[i]);
        });
      }
      if (refusal) throw Error(*refusal);
      return scratch;
    }

    /// Gives the bytes of scratch memory that it needs.
    std::int64_t make_workload(ConstantValues& constants, const Step& step, AnyWorkload<Backends...>& workload) {
      std::int64_t scratch = 0;
      with_backend<Backends...>(plan.schedule.backend_of(step), [&]<class B>() {
        const auto make = [&]<class T>(const T& op) {
          if constexpr (Implements<B, T>) {
            auto made = plan.make_workload(owner_.engine_.template on<B>(), constants, step, op);
            scratch = scratch_bytes_of(workload.template emplace<Workload<B, T>>(std::move(made)));
          } else {
            throw Error(ErrorCode::unsupported, B::name, " cannot copy a tensor: list another backend");
          }
        };
        with_primitive<B>(op_of(plan.network.graph, step), make);
      });
      return scratch;
    }

    Loaded& owner_;
    std::vector<AnyWorkload<Backends...>> workloads_;  ///< never grows, so none is moved
  };

  /// How the model runs for one set of input types: by one plan, or else in stages.
  struct Shaped {
    std::vector<TensorType> inputs;
    std::unique_ptr<Prepared> whole = {};
    std::unique_ptr<Stages> stages = {};
  };

 public:
  Loaded(AllResources<Backends...> resources, std::vector<std::uint8_t> order, Model model, LoadOptions options)
      : engine_(std::move(resources)),
        candidates_{{Backends::capabilities...},
                    {std::string(Backends::name)...},
                    std::move(order),
                    [this](std::size_t backend, const Op& op, const Task& task) { return refusal(backend, op, task); }},
        home_(home_of(candidates_)),
        model_(std::move(model)),
        options_(std::move(options)) {
    reshape(
        {std::exchange(options_.shapes, {}), std::exchange(options_.values, {}), std::exchange(options_.sizes, {})});
    if (recent_.front().whole) spare_nodes = std::vector<Node>();  // most models are never traced again
  }
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;

  Ports<Backends...>& ports() { return engine_.ports(); }
  const std::vector<std::uint8_t>& order() const { return candidates_.order; }
  const Model& model() const { return model_; }

  /// The options that would load the model at its present shapes.
  LoadOptions present_options() const {
    LoadOptions present = options_;
    const std::vector<TensorType>& types = recent_.front().inputs;
    for (std::size_t i = 0; i < types.size(); ++i) present.shapes[model_.inputs()[i].name] = types[i].shape;
    return present;
  }

  void start() {
    const Shaped& now = recent_.front();
    engine_.check_ready();
    now.whole ? now.whole->launch() : now.stages->run();
    engine_.flush();
  }

  /// If this throws, the shapes before it are still in force.
  void reshape(const InputShapes& given) {
    std::vector<TensorType> types =
        recent_.empty() ? input_types(model_, given) : input_types(model_, given, recent_.front().inputs);
    Weights values = values_after(given, types);
    ports().check_unmapped();

    std::list<Shaped> fresh;
    auto chosen = std::ranges::find(recent_, types, &Shaped::inputs);
    const bool known = chosen != recent_.end();
    if (!known)
      chosen = fresh.insert(fresh.end(), {types, {}, std::make_unique<Stages>(machine(), model_, options_, types)});
    auto before = ports().snapshot();
    try {
      activate(*chosen, values, given.values);
    } catch (...) {
      ports().restore(before);
      throw;
    }

    recent_.splice(recent_.begin(), known ? recent_ : fresh, chosen);
    if (recent_.size() > remembered_shapes) recent_.pop_back();
    options_.values = std::move(values);
  }

  std::vector<StepInfo> survey(int runs) {
    const Shaped& now = recent_.front();
    return now.whole ? now.whole->survey(runs) : now.stages->survey(runs);
  }

  Footprint footprint() const {
    const Shaped& now = recent_.front();
    return now.whole ? now.whole->footprint() : now.stages->footprint();
  }

 private:
  static constexpr std::size_t remembered_shapes = 8;

  Machine& machine() { return *this; }

  Message refusal(std::size_t backend, const Op& any, const Task& task) {
    Message reason;
    with_backend<Backends...>(backend, [&]<class B>() {
      const auto& device = engine_.template on<B>().device;
      reason = with_primitive<B>(any, [&](const auto& op) { return workload_refusal<B>(device, op, task); });
      if (!IsBuiltin<B, op::Elementwise> && std::ranges::count(task.epilogue, Fn::look_up, &Term::fn) > 0)
        reason = Message::of("it has no tables in expressions");
    });
    return reason ? reason : late_refusals_.find(backend, any, task);
  }

  /// Lowers a network and makes its workloads. Where a backend refuses a step only then, it is lowered again.
  std::unique_ptr<Prepared> lower_and_prepare(const Network& network, bool one_home) {
    std::optional<Error> first;  // it names the cause, and later ones only that no backend is left
    for (;;) {
      const std::size_t known = late_refusals_.size();
      try {
        return std::make_unique<Prepared>(*this, lower(network, options_, candidates_, one_home));
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported) throw;
        if (!first) first = error;
        if (late_refusals_.size() == known) throw Error(*first);
      }
    }
  }

  /// The values that were given for inputs, now or earlier, and that still suit them. A clone starts with these.
  Weights values_after(const InputShapes& given, const std::vector<TensorType>& types) const {
    Weights values = options_.values;
    for (std::size_t i = 0; i < types.size(); ++i) {
      const std::string& name = model_.inputs()[i].name;
      const auto earlier = values.find(name);
      if (earlier != values.end() && (given.shapes.contains(name) || earlier->second.type() != types[i]))
        values.erase(earlier);
    }
    for (const auto& [name, value] : given.values) values[name] = value.copy();
    return values;
  }

  void activate(Shaped& shaped, const Weights& known, const Weights& fresh) {
    if (shaped.stages) {
      std::optional<Network> network = shaped.stages->plan_ahead(known, fresh);
      if (!network) return;
      shaped.whole = lower_and_prepare(*network, false);
      shaped.stages.reset();
    }
    Plan<Backends...>& plan = shaped.whole->plan;
    engine_.activate(plan);
    for (std::size_t i = 0; i < model_.inputs().size(); ++i) {
      if (const auto value = fresh.find(model_.inputs()[i].name); value != fresh.end())
        write(plan.ports[i], value->second);
    }
  }

  // What stages need.
  PortId find(const PortName& name) override { return ports().find(name); }
  void fit(PortId id, const TensorType& type) override { ports().fit(id, type, home_); }
  void copy(PortId from, PortId to, std::int64_t offset) override { ports().copy(from, to, offset); }
  void read(PortId id, Tensor& value) override { ports().handle(id).read(value); }
  void write(PortId id, const Tensor& value) override { ports().handle(id).write(value); }
  void finish() override { engine_.finish(); }
  bool has_arenas() override { return engine_.has_arenas(); }

  std::unique_ptr<Executable> prepare(Network network, std::vector<PortId> ports) override {
    auto prepared = lower_and_prepare(network, true);
    prepared->plan.ports = std::move(ports);
    engine_.reserve(prepared->plan);
    return prepared;
  }

  Engine<Backends...> engine_;
  LateRefusals late_refusals_;
  Candidates candidates_;
  std::uint8_t home_;  ///< the backend of the tensors that stages share
  Model model_;
  LoadOptions options_;
  std::list<Shaped> recent_;  ///< the one in force first
};

}  // namespace nnrt::detail
