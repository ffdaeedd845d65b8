#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "nnrt/passes/match.hpp"
#include "nnrt/runtime/backend.hpp"

// On which backend each value lives, and in which type it is stored there.

namespace nnrt::detail {

/// What the schedule is told of the backends.
struct Targets {
  std::span<const Capabilities> capabilities;  ///< by the runtime's list
  std::uint8_t mover = 0;                      ///< the backend for copies that another cannot make
  Precision precision = Precision::fp32;
  bool in_place = true;
};

struct Residence {
  std::uint8_t backend = 0;
  DType dtype = f32;
};

constexpr bool is_movement(const Node& node) {
  const std::size_t index = node.op.index();
  return index == op_index<op::Reshape> || index == op_index<op::Copy> || index == op_index<op::Concat>;
}

/// Whether a backend runs this node as a workload.
constexpr bool is_computed(const Node& node) {
  return !node.constant && !is_movement(node) && node.op.index() != op_index<op::Source>;
}

constexpr bool is_product(const Node& node) {
  const std::size_t index = node.op.index();
  return index == op_index<op::Conv> || index == op_index<op::ConvTranspose> || index == op_index<op::Separable> ||
         index == op_index<op::MatMul>;
}

/// Whether an f32 result is stored as f16 when that precision is asked for. Sums can pass the range of a half, and an
/// expression on exact inputs may be a mask or a coordinate; those stay.
constexpr bool may_narrow(const Graph& graph, NodeId id, const std::vector<Residence>& earlier) {
  const Node& node = graph[id];
  const auto narrowed = [&](NodeId operand) { return earlier[operand].dtype == f16; };
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
    return reduce->kind != op::Reduce::sum && reduce->kind != op::Reduce::product && node.terms.count == 0 &&
           narrowed(graph.operands(id)[0]);
  }
  if (is_product(node) || std::holds_alternative<op::Normalize>(node.op)) return true;
  const bool exact = std::holds_alternative<op::Custom>(node.op) || std::holds_alternative<op::CumSum>(node.op);
  return !exact && std::ranges::any_of(graph.operands(id), narrowed);
}

constexpr std::vector<Residence> residences(const Graph& graph, const Targets& targets) {
  const auto mover_for = [&](std::uint8_t backend) {
    return targets.capabilities[backend].views ? backend : targets.mover;
  };

  // Backwards: an input starts out where it is first used.
  std::vector<Residence> all(graph.size(), {targets.mover});
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    if (node.constant) continue;
    const bool copies = is_movement(node) && !std::holds_alternative<op::Reshape>(node.op);
    const std::uint8_t backend = is_computed(node) ? node.backend
                                 : copies          ? mover_for(all[id].backend)
                                                   : all[id].backend;
    all[id].backend = backend;
    for (const NodeId operand : graph.operands(id)) all[operand].backend = backend;
  }

  // Forwards: a view stays with what it shows.
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    Residence& here = all[id];
    here.dtype = node.type.dtype;
    if (is_computed(node)) {
      here.backend = node.backend;
      if (!targets.capabilities[node.backend].half_storage) {
        if (here.dtype == f16 && !std::holds_alternative<op::Custom>(node.op)) here.dtype = f32;
      } else if (here.dtype == f32 && targets.precision == Precision::fp16 && may_narrow(graph, id, all)) {
        here.dtype = f16;
      }
    } else if (!node.constant && is_movement(node)) {
      here = all[*std::ranges::find_if(graph.operands(id), [&](NodeId operand) { return !graph[operand].constant; })];
      if (!std::holds_alternative<op::Reshape>(node.op)) here.backend = mover_for(here.backend);
      if (here.dtype == f16 && !targets.capabilities[here.backend].half_storage) here.dtype = f32;
    }
  }
  return all;
}

}  // namespace nnrt::detail
