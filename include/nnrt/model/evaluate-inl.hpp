#pragma once

// The bodies of evaluate.hpp, and of `Network::evaluate`.

#include <functional>
#include <map>
#include <vector>

#include "nnrt/core/build.hpp"
#include "nnrt/eval/cost.hpp"
#include "nnrt/eval/eval.hpp"
#include "nnrt/graph/layers.hpp"
#include "nnrt/model/evaluate.hpp"

namespace nnrt::detail {

NNRT_FUNC std::map<NodeId, int> needed_for(const Graph& graph, NodeId target, const Evaluated& known) {
  std::map<NodeId, int> users{{target, 1}};
  for (std::vector<NodeId> open{target}; !open.empty();) {
    const NodeId id = open.back();
    open.pop_back();
    for (const NodeId operand : graph.operands(id)) {
      if (!known.values.contains(operand) && users[operand]++ == 0) open.push_back(operand);
    }
  }
  return users;
}

/// Counts the work of all `nodes` before any is done, so that a refusal costs none.
inline void pay_for(const Graph& graph, const Weights& weights, const std::map<NodeId, int>& nodes, WorkMeter& work) {
  for (const auto& [id, users] : nodes) {
    const auto* source = std::get_if<op::Source>(&graph[id].op);
    if (source != nullptr && source->kind == op::Source::parameter) work.credit(look_up(graph, id, weights));
  }
  std::vector<TensorType> operands;
  for (const auto& [id, users] : nodes) {
    const Node& node = graph[id];
    operands.clear();
    for (const NodeId operand : graph.operands(id)) operands.push_back(graph[operand].type);
    const Types all = operands;
    work.spend(graph, id,
               eval::steps(node.op, all.first(node.inputs), all.subspan(node.inputs), graph.terms(id), node.type));
  }
}

/// A constant that has no operand: stored data, or an expression of numbers alone.
inline Tensor leaf_value(const Graph& graph, NodeId id, const Weights& weights) {
  if (graph[id].terms.count == 0) return stored_value(graph, id, weights);
  return eval::expression(graph.terms(id), {}, {}, graph[id].type.shape);
}

// network.hpp may include this file before evaluate.hpp has declared this.
Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, Evaluated& known,
                const std::function<Tensor(NodeId)>& input);

/// The recurrent primitive has no plain loop of its own: its steps are unrolled, and evaluated.
inline Tensor evaluate_recurrent(const op::Recurrent& op, std::span<const Tensor> operands, const Limits& limits,
                                 WorkMeter& work) {
  Network steps(Graph{limits}, {});
  std::vector<Value> inputs;
  for (const Tensor& operand : operands) inputs.push_back(steps.constant(operand));
  const Value result = unroll_recurrent(op, inputs);
  Evaluated known{.work = work};
  Tensor value = evaluate(steps.graph, steps.weights, result.id, known, {});
  work = std::move(known.work);
  return value;
}

NNRT_FUNC Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, Evaluated& known,
                          const std::function<Tensor(NodeId)>& input) {
  constexpr std::int64_t small_bytes = 4096;
  auto& values = known.values;
  if (const auto found = values.find(target); found != values.end()) return found->second;
  if (graph[target].operands.count == 0 && graph[target].constant && graph[target].type.bytes() <= small_bytes) {
    known.work.spend(graph, target, eval::call_steps);
    return leaf_value(graph, target, weights);
  }

  std::map<NodeId, int> users = needed_for(graph, target, known);
  pay_for(graph, weights, users, known.work);
  const auto release = [&](NodeId id) {
    const auto entry = users.find(id);
    if (entry != users.end() && --entry->second == 0 && graph[id].type.bytes() > small_bytes) values.erase(id);
  };
  for (const auto& entry : users) {
    const NodeId id = entry.first;
    const Node& node = graph[id];
    std::vector<Tensor> operands;
    for (const NodeId operand : graph.operands(id)) operands.push_back(values.at(operand));
    Tensor value;
    if (const auto* recurrent = std::get_if<op::Recurrent>(&node.op)) {
      value = evaluate_recurrent(*recurrent, operands, graph.limits(), known.work);
    } else if (const auto* source = std::get_if<op::Source>(&node.op); source == nullptr) {
      const std::span<const Tensor> all = operands;
      value = eval::node(node.op, all.first(node.inputs), all.subspan(node.inputs), graph.terms(id), node.type);
    } else {
      value = source->kind == op::Source::input ? input(id) : stored_value(graph, id, weights);
    }
    values.emplace(id, std::move(value));
    for (const NodeId operand : graph.operands(id)) release(operand);
  }
  Tensor result = values.at(target);
  release(target);
  return result;
}

NNRT_FUNC Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, const Weights& inputs) {
  Evaluated known{.work = WorkMeter::unlimited()};
  return evaluate(graph, weights, target, known, [&](NodeId id) { return look_up(graph, id, inputs); });
}

}  // namespace nnrt::detail

NNRT_FUNC nnrt::Tensor nnrt::Network::evaluate(Value value) {
  constexpr double steps_per_element = 32;  // what the caller does with it, such as making a list of i64
  known_.work.spend(detail::graph_of(value), value.id, steps_per_element * detail::eval::count(value.shape()));
  if (trace_.trip && !value.is_constant()) throw detail::DiffersByTrip{};
  if (trace_.on_backends && !value.is_constant()) return trace_.tracer->decide(value);
  return detail::evaluate(graph, weights, value.id, known_, [&](NodeId id) {
    const std::string_view name = graph.text(graph[id].label);
    if (graph[id].type.shape.elements() > frozen_elements) {
      throw Error(ErrorCode::unsupported, "a shape or branch depends on the data of the input '", name, "'");
    }
    if (trace_.tracer != nullptr) return trace_.tracer->decide({&graph, id});
    if (!given_.contains(name)) {
      throw Error(ErrorCode::invalid_argument, "the input '", name, "' decides a shape or branch: give its value");
    }
    return frozen_[std::string(name)] = detail::look_up(graph, id, given_);
  });
}
