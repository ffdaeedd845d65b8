#pragma once

// The members of `Executor` that instantiate passes and workloads.

#include <algorithm>
#include <list>
#include <memory>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/runtime/interface.hpp"
#include "nnrt/runtime/lower.hpp"

namespace nnrt {

namespace detail {

template <class B, class... Ops>
auto workloads_of(const std::variant<Ops...>*) -> decltype(std::tuple_cat(
    std::declval<std::conditional_t<Implements<B, Ops>, std::tuple<Workload<B, Ops>*>, std::tuple<>>>()...));

template <class... Workloads>
auto variant_of(std::tuple<Workloads*...>) -> std::variant<std::monostate, Workloads...>;

/// Any workload of these backends, or nothing for a transfer.
template <class... Backends>
using AnyWorkload = decltype(variant_of(std::tuple_cat(workloads_of<Backends>(static_cast<const Op*>(nullptr))...)));

/// A plan with its workloads.
template <class... Backends>
struct Prepared {
  InputShapes key;
  Plan<Backends...> plan;
  std::vector<AnyWorkload<Backends...>> workloads = {};
};

}  // namespace detail

template <Backend... Backends>
Executor<Backends...>::Executor(typename Base::AllResources resources, std::vector<std::uint8_t> order, Model model,
                                LoadOptions options)
    : Base(std::move(resources)), order_(std::move(order)), model_(std::move(model)), options_(std::move(options)) {
  reshape({std::exchange(options_.shapes, {}), std::exchange(options_.values, {})});
}

template <Backend... Backends>
Executor<Backends...>::Executor(Executor&&) noexcept = default;
template <Backend... Backends>
Executor<Backends...>& Executor<Backends...>::operator=(Executor&&) noexcept = default;
template <Backend... Backends>
Executor<Backends...>::~Executor() = default;

template <Backend... Backends>
auto Executor<Backends...>::each_step() {
  return [&workloads = plans_.front()->workloads](auto f) {
    for (std::size_t i = 0; i < workloads.size(); ++i)
      std::visit([&](auto& workload) { f(i, workload); }, workloads[i]);
  };
}

template <Backend... Backends>
void Executor<Backends...>::start() {
  this->launch(each_step());
}

template <Backend... Backends>
detail::Candidates Executor<Backends...>::candidates() {
  const auto refuses = [this](std::size_t backend, const Op& any, const Task& task) {
    Message reason;
    detail::with_backend<Backends...>(backend, [&]<class B>() {
      const auto& device = this->template on<B>().device;
      reason = std::visit([&](const auto& op) { return detail::workload_refusal<B>(device, op, task); }, any);
    });
    return reason;
  };
  return {{Backends::capabilities...}, {std::string(Backends::name)...}, order_, refuses};
}

template <Backend... Backends>
auto Executor<Backends...>::prepare(const LoadOptions& options) -> std::unique_ptr<Prepared> {
  auto [network, schedule] = detail::lower(model_, options, candidates());
  auto prepared = std::make_unique<Prepared>(
      Prepared{{options.shapes, options.values}, {std::move(network), std::move(schedule), options.precision}});
  auto& plan = prepared->plan;
  detail::Constants constants(plan.network.graph, plan.network.weights);
  std::vector<std::int64_t> scratch;
  prepared->workloads = decltype(Prepared::workloads)(plan.schedule.steps.size());  // never grows, so none is moved
  for (const detail::Step& step : plan.schedule.steps) {
    auto& workload = prepared->workloads[scratch.size()];
    scratch.push_back(0);
    if (step.kind == detail::Step::transfer) continue;
    detail::with_backend<Backends...>(plan.schedule.backend_of(step), [&]<class B>() {
      const auto make = [&]<class T>(const T& op) {
        if constexpr (Implements<B, T>) {
          auto made = plan.make_workload(this->template on<B>(), constants, step, op);
          scratch.back() = detail::scratch_bytes_of(workload.template emplace<Workload<B, T>>(std::move(made)));
        } else {
          throw Error(ErrorCode::unsupported, B::name, " cannot copy a tensor: list another backend");
        }
      };
      std::visit(make, detail::op_of(plan.network.graph, step));
    });
  }
  this->finish_preparing();
  plan.plan_memory(scratch, [&](std::size_t backend, std::span<const Block> blocks) {
    std::int64_t most = 0;
    detail::with_backend<Backends...>(backend,
                                      [&]<class B>() { most = this->template on<B>().device.max_allocation(); });
    return options.planner ? options.planner(blocks, most) : plan_arena(blocks, most);
  });
  return prepared;
}

template <Backend... Backends>
void Executor<Backends...>::reshape(const InputShapes& given) {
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
    this->activate((*known)->plan);
    plans_.splice(plans_.begin(), plans_, known);
  } else {
    std::list<std::unique_ptr<Prepared>> fresh;
    fresh.push_back(prepare(options));
    this->activate(fresh.front()->plan);
    plans_.splice(plans_.begin(), fresh);
    if (plans_.size() > remembered_plans) plans_.pop_back();
  }
  options_ = std::move(options);
}

template <Backend... Backends>
Executor<Backends...> Executor<Backends...>::clone() const {
  typename Base::AllResources resources = this->resources();
  const auto fork = [](auto& one) {
    if (!one) return;
    if constexpr (requires { one->device.fork(); }) one->device = one->device.fork();
    one->memory = decltype(one->memory)(one->device, one->arena().allocator);
  };
  std::apply([&](auto&... each) { (fork(each), ...); }, resources);
  return {std::move(resources), order_, model_, options_};
}

template <Backend... Backends>
std::vector<StepInfo> Executor<Backends...>::survey(int runs) {
  std::vector<StepInfo> infos = Base::survey(each_step(), runs);
  const detail::Candidates all = candidates();
  const auto& plan = this->plan();
  for (std::size_t i = 0; i < infos.size(); ++i) {
    const detail::Step& step = plan.schedule.steps[i];
    if (step.kind != detail::Step::compute) continue;
    infos[i].refusals =
        detail::refusals(all, plan.network.graph, step.node, plan.precision, plan.schedule.backend_of(step));
  }
  return infos;
}

template <Backend... Backends>
std::vector<StepInfo> Executor<Backends...>::steps() {
  return survey(0);
}

template <Backend... Backends>
std::vector<StepInfo> Executor<Backends...>::profile(int runs) {
  return survey(std::max(runs, 1));
}

template <Backend... Backends>
std::int64_t Executor<Backends...>::arena_bytes() const {
  std::int64_t bytes = 0;
  for (const MemoryPlan& memory : this->plan().memory) bytes += memory.bytes();
  return bytes;
}

}  // namespace nnrt
