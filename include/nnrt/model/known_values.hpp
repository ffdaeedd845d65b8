#pragma once

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "nnrt/core/deferred.hpp"
#include "nnrt/graph/graph.hpp"

// Finds the stored constants of a graph, and keeps count of the work that evaluating the others takes.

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
    if (credited_.insert(weights.data().get()).second)
      spent_ -= steps_per_weight * static_cast<double>(weights.elements());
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

/// The tensor of a literal or a parameter, which may be deferred.
inline Tensor stored_tensor(const Graph& graph, NodeId id, const Weights& weights) {
  if (std::get<op::Source>(graph[id].op).kind != op::Source::literal) return look_up(graph, id, weights);
  Tensor value = Tensor::uninitialized(graph[id].type);
  std::ranges::copy(graph.literal_bytes(id), value.bytes().begin());
  return value;
}

/// The same with its elements.
inline Tensor stored_value(const Graph& graph, NodeId id, const Weights& weights) {
  return in_memory(stored_tensor(graph, id, weights));
}

}  // namespace nnrt::detail
