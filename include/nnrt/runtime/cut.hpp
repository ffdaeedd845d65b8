// Cuts a part out of a graph that is still being built, so that it can be planned and run on its own.
//
//       x       w                The part for the target `count` is the nodes that it needs: conv, score and count.
//        \     /
//         conv ------ boxes      `boxes` is not in it, and waits for a later part. That one will need `conv`, so this
//          |                     part keeps `conv` as a second output. From then on `conv` is held: it has a tensor of
//        score                   its own, and later parts take it as an input.
//          |
//        count

#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "nnrt/graph/editor.hpp"
#include "nnrt/model/network.hpp"
#include "nnrt/runtime/port_names.hpp"
#include "nnrt/runtime/residence.hpp"

namespace nnrt::detail {

/// The tensor of each node that has been computed already, or that is an input.
using Held = std::unordered_map<NodeId, PortId>;

/// Visits `open` and, where `visit(id)` says so, its operands: each node once.
inline std::set<NodeId> walk_back(const Graph& graph, std::vector<NodeId> open,
                                  const std::function<bool(NodeId)>& visit) {
  std::set<NodeId> seen;
  while (!open.empty()) {
    const NodeId id = open.back();
    open.pop_back();
    if (!seen.insert(id).second || !visit(id)) continue;
    for (const NodeId operand : graph.operands(id)) open.push_back(operand);
  }
  return seen;
}

/// The targets and the nodes that they need, as far back as those that are held.
inline std::set<NodeId> nodes_for(const Graph& graph, const Held& held, const std::vector<NodeId>& targets) {
  return walk_back(graph, targets, [&](NodeId id) { return !held.contains(id); });
}

/// The nodes of `part` that have to be kept so that the `live` values need none of it computed again. For a view it is
/// the value behind it, since layers look through views.
inline std::vector<NodeId> nodes_to_keep(const Graph& graph, const Held& held, const std::set<NodeId>& part,
                                         const std::vector<NodeId>& live) {
  std::vector<NodeId> kept;
  walk_back(graph, live, [&](NodeId id) {
    if (graph[id].constant || held.contains(id)) return false;
    const bool is_view = is_movement(graph[id]) && !std::holds_alternative<op::Concat>(graph[id].op);
    if (is_view || !part.contains(id)) return true;
    kept.push_back(id);
    return false;
  });
  return kept;
}

/// A guess at the live values, for a body that gives no `Lifetimes`: those that nothing uses yet, and the last costly
/// results on the way to the targets.
inline std::vector<NodeId> guess_live(const Graph& graph, const Held& held, const std::vector<NodeId>& targets) {
  std::vector<NodeId> live;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].uses == 0 && !graph[id].constant) live.push_back(id);
  }
  walk_back(graph, targets, [&](NodeId id) {
    if (is_product(graph[id])) live.push_back(id);
    return !is_product(graph[id]) && !held.contains(id);
  });
  return live;
}

/// A network of its own for some nodes of a larger one.
struct Part {
  Network network;
  std::vector<NodeId> inputs;  ///< the held nodes that its inputs stand for
};

inline Part cut_out(const Network& whole, const Held& held, const std::set<NodeId>& nodes,
                    const std::vector<NodeId>& outputs) {
  const Graph& from = whole.graph;
  Part part{{Graph(from.limits()), {}}, {}};
  trace_of(part.network).defers = true;
  Graph& to = part.network.graph;
  std::vector<Node> memory;
  memory.reserve(nodes.size());
  GraphEditor(to).reuse(std::move(memory));
  std::unordered_map<NodeId, Value> copies(nodes.size());
  std::vector<Value> operands;
  std::string_view label;
  for (const NodeId id : nodes) {
    const Node& node = from[id];
    if (from.text(node.label) != label) to.label(label = from.text(node.label));
    if (held.contains(id)) {
      copies[id] = to.input(label, node.type.dtype, node.type.shape);
      part.inputs.push_back(id);
    } else if (!std::holds_alternative<op::Source>(node.op)) {
      operands.clear();
      for (const NodeId operand : from.operands(id)) operands.push_back(copies.at(operand));
      copies[id] = to.add_like(node, operands, from.terms(id));
    } else if (node.constant) {
      copies[id] = part.network.constant(stored_tensor(from, id, whole.weights));
    } else {
      throw Error(ErrorCode::invalid_model, "a value of a loop's body is used outside it (at ", label, ")");
    }
  }
  for (const NodeId id : outputs) to.output("", copies.at(id));
  return part;
}

}  // namespace nnrt::detail
