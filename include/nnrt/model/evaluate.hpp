#pragma once

// Computes values of a graph on the host, with the plain loops of eval/: its constants at load, and the tests' answers.

#include <functional>
#include <map>

#include "nnrt/model/network.hpp"

namespace nnrt::detail {

/// The nodes that `target` needs and that are not `known`, each with the number of its users among them.
std::map<NodeId, int> needed_for(const Graph& graph, NodeId target, const Evaluated& known);

/// Computes `target`. Small results stay in `known`, so that chains of shape arithmetic cost linear time; large ones go
/// after their last use. `input(id)` gives the value of an input.
Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, Evaluated& known,
                const std::function<Tensor(NodeId)>& input);

/// Computes any value of a graph from named `inputs`, however long that takes.
Tensor evaluate(const Graph& graph, const Weights& weights, NodeId target, const Weights& inputs = {});

}  // namespace nnrt::detail
