#pragma once

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "nnrt/core/tensor.hpp"
#include "nnrt/eval/cost.hpp"
#include "nnrt/eval/eval.hpp"
#include "nnrt/graph/graph.hpp"

namespace nnrt::detail {

/// Holds evaluation to `Limits::constant_work`. Work in proportion to the weights is free: a large model has much of
/// it, and only a large file can ask for it.
class WorkMeter {
 public:
  static WorkMeter unlimited() {
    WorkMeter meter;
    meter.spent_ = -std::numeric_limits<double>::infinity();
    return meter;
  }

  void credit(const Tensor& weights) {
    constexpr double steps_per_weight = 256;
    if (credited_.insert(weights.data().get()).second) spent_ -= steps_per_weight * eval::count(weights.shape());
  }

  /// Counts `steps` that are about to be taken for the node `id`.
  void spend(const Graph& graph, NodeId id, double steps) {
    spent_ += steps;
    if (spent_ <= static_cast<double>(graph.limits().constant_work)) return;
    throw past_limit("constant_work", graph.limits().constant_work, "evaluating the constants up to the ",
                     name_of(graph[id].op), " ", graph[id].type, " (at ", graph.text(graph[id].label), ")");
  }

 private:
  double spent_ = 0;
  std::unordered_set<const void*> credited_;
};

/// What evaluations of one graph share.
struct Evaluated {
  std::unordered_map<NodeId, Tensor> values = {};
  WorkMeter work = {};
};

/// The tensor that `tensors` holds for a parameter or an input, after checking its type.
inline const Tensor& look_up(const Graph& graph, NodeId id, const Weights& tensors) {
  const std::string_view name = graph.text(graph[id].label);
  const auto found = tensors.find(name);
  if (found == tensors.end()) throw Error(ErrorCode::invalid_argument, "the weights have no tensor '", name, "'");
  if (found->second.type() != graph[id].type) {
    throw Error(ErrorCode::invalid_argument, "'", name, "' is ", found->second.type(), ", but the graph needs ",
                graph[id].type);
  }
  return found->second;
}

/// The nodes that `target` needs and that are not `known`, each with the number of its users among them.
inline std::map<NodeId, int> needed_for(const Graph& graph, NodeId target, const Evaluated& known) {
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

/// Computes `target` with the plain loops. Small results stay in `known`, so that chains of shape arithmetic cost
/// linear time; large ones go after their last use. `input(id)` gives the value of an input.
template <class Input>
Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, Evaluated& known, Input input) {
  constexpr std::int64_t small_bytes = 4096;
  auto& values = known.values;
  if (const auto found = values.find(target); found != values.end()) return found->second;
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
    if (const auto* source = std::get_if<op::Source>(&node.op); source == nullptr) {
      const std::span<const Tensor> all = operands;
      value = eval::node(node.op, all.first(node.inputs), all.subspan(node.inputs), graph.terms(id), node.type);
    } else if (source->kind == op::Source::literal) {
      value = Tensor::uninitialized(node.type);
      std::ranges::copy(graph.literal_bytes(id), value.bytes().begin());
    } else {
      value = source->kind == op::Source::parameter ? look_up(graph, id, weights) : input(id);
    }
    values.emplace(id, std::move(value));
    for (const NodeId operand : graph.operands(id)) release(operand);
  }
  Tensor result = values.at(target);
  release(target);
  return result;
}

/// Computes any value of a graph from named `inputs`, however long that takes.
inline Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, const Weights& inputs = {}) {
  Evaluated known{.work = WorkMeter::unlimited()};
  return evaluate(graph, weights, target, known, [&](NodeId id) { return look_up(graph, id, inputs); });
}

}  // namespace nnrt::detail
