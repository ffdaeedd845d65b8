#pragma once

#include <algorithm>
#include <map>
#include <unordered_map>
#include <vector>

#include "nnrt/core/tensor.hpp"
#include "nnrt/eval/eval.hpp"
#include "nnrt/graph/graph.hpp"

namespace nnrt::detail {

/// Values that are known already, by node.
using Evaluated = std::unordered_map<NodeId, Tensor>;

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
      if (!known.contains(operand) && users[operand]++ == 0) open.push_back(operand);
    }
  }
  return users;
}

/// Computes `target` with the plain loops. Small results stay in `known`, so that chains of shape arithmetic cost
/// linear time; large ones go after their last use. `input(id)` gives the value of an input.
template <class Input>
Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, Evaluated& known, Input input) {
  constexpr std::int64_t small_bytes = 4096;
  if (const auto found = known.find(target); found != known.end()) return found->second;
  std::map<NodeId, int> users = needed_for(graph, target, known);
  const auto release = [&](NodeId id) {
    const auto entry = users.find(id);
    if (entry != users.end() && --entry->second == 0 && graph[id].type.bytes() > small_bytes) known.erase(id);
  };
  for (const auto& entry : users) {
    const NodeId id = entry.first;
    const Node& node = graph[id];
    std::vector<Tensor> operands;
    for (const NodeId operand : graph.operands(id)) operands.push_back(known.at(operand));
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
    known.emplace(id, std::move(value));
    for (const NodeId operand : graph.operands(id)) release(operand);
  }
  Tensor result = known.at(target);
  release(target);
  return result;
}

/// Computes any value of a graph from named `inputs`.
inline Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, const Weights& inputs = {}) {
  Evaluated known;
  return evaluate(graph, weights, target, known, [&](NodeId id) { return look_up(graph, id, inputs); });
}

}  // namespace nnrt::detail
