#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "nnrt/passes/match.hpp"
#include "nnrt/runtime/backend.hpp"

// Decides on which backend each value lives, and in which type it is stored there. Every rule that makes a stored type
// differ from the graph's type is in this file:
//
//   graph's type   stored as   where
//   f32            f16         fp16 is asked for, the backend has `half_storage`, and `may_narrow` allows it
//   f16            f32         the backend lacks `half_storage`
//   f64            f32         always
//
// The network's inputs and outputs, and the operands and results of custom operators, keep the graph's type.

namespace nnrt::detail {

/// What the schedule is told of the backends.
struct Targets {
  std::span<const Capabilities> capabilities;  ///< by the runtime's list
  std::uint8_t mover = 0;                      ///< the backend for copies that another cannot make
  Precision precision = Precision::fp32;
  bool in_place = true;
  bool ports_on_mover = false;  ///< and not where each is first used or made
};

/// Where one value lives, and the type that it is stored in.
struct Residence {
  std::uint8_t backend = 0;
  DType dtype = f32;
};

/// Whether a node only rearranges elements, so that it may become a view.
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
  if (const auto* row = std::get_if<op::RowProduct>(&node.op)) return !row->packed;
  return index == op_index<op::Conv> || index == op_index<op::ConvTranspose> || index == op_index<op::Separable> ||
         index == op_index<op::MatMul>;
}

/// The type that a backend's primitives take and give in place of `dtype`.
constexpr DType workable_type(DType dtype, const Capabilities& backend) {
  return dtype == f64 || (dtype == f16 && !backend.half_storage) ? f32 : dtype;
}

constexpr bool overflows_half(Scalar number) {
  const double size = number.real < 0 ? -number.real : number.real;
  return size > largest_half && size < infinity;
}

/// Whether a node puts a number that f16 cannot hold into its result, as a mask of -1e9 does. Such a number does no
/// harm as the bound of a clamp, in a comparison or as a divisor.
constexpr bool brings_huge_number(const Graph& graph, NodeId id) {
  if (const auto* pad = std::get_if<op::Pad>(&graph[id].op)) return overflows_half(pad->value);
  const std::span<const Term> terms = graph.terms(id);
  const auto huge = [](const Term& term) { return term.fn == Fn::constant && overflows_half(term.value); };
  for (const Term& term : terms) {
    if (term.fn != Fn::select && term.fn != Fn::add && term.fn != Fn::sub && term.fn != Fn::mul) continue;
    for (int i = 0; i < function_of(term.fn).arity; ++i) {
      if (huge(terms[term.args[i]])) return true;
    }
  }
  return !terms.empty() && huge(terms.back());
}

/// For each value, whether it may hold numbers that are too large for f16. Masks are the usual source: stored as f16
/// they become -infinity, and the softmax of a row that is wholly masked then becomes NaN. Two kinds of value count:
///
///   - what a huge number flows into, through expressions and views
///   - what an expression with side operands makes on the way to a softmax, since any operand may be a mask
constexpr std::vector<std::uint8_t> needs_f32_range(const Graph& graph) {
  const auto passes_on = [](const Node& node) {
    return is_movement(node) || node.op.index() == op_index<op::Elementwise>;
  };
  std::vector<std::uint8_t> feeds_softmax(graph.size(), 0);
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    if (node.op.index() == op_index<op::Softmax>) feeds_softmax[graph.operands(id)[0]] = 1;
    if (feeds_softmax[id] == 0 || !passes_on(node)) continue;
    for (const NodeId operand : graph.operands(id)) feeds_softmax[operand] = 1;
  }
  std::vector<std::uint8_t> needs(graph.size(), 0);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!is_float(node.type.dtype)) continue;
    const bool joins_operands = node.terms.count != 0 && node.operands.count > std::max(node.inputs, 1U);
    bool wide = brings_huge_number(graph, id) || (feeds_softmax[id] != 0 && joins_operands);
    for (const NodeId operand : graph.operands(id).subspan(passes_on(node) ? 0 : node.inputs)) {
      wide = wide || needs[operand] != 0;
    }
    needs[id] = wide ? 1 : 0;
  }
  return needs;
}

/// Whether the last step of a node's expression is a square, which passes the range of f16 from 256 on.
constexpr bool ends_with_square(const Graph& graph, NodeId id) {
  const std::span<const Term> terms = graph.terms(id);
  if (terms.empty() || terms.back().fn != Fn::mul) return false;
  const Term& a = terms[terms.back().args[0]];
  const Term& b = terms[terms.back().args[1]];
  const std::span<const NodeId> sides = graph.operands(id).subspan(graph[id].inputs);
  return &a == &b || (a.fn == Fn::operand && b.fn == Fn::operand && sides[a.args[0]] == sides[b.args[0]]);
}

/// Whether a node's expression ends by choosing between values, of which one is a side operand that is stored as f32.
constexpr bool may_pick_f32(const Graph& graph, NodeId id, const std::vector<Residence>& earlier) {
  const std::span<const Term> terms = graph.terms(id);
  if (terms.empty() || terms.back().fn != Fn::select) return false;
  const std::span<const NodeId> sides = graph.operands(id).subspan(graph[id].inputs);
  const auto is_f32 = [&](const Term& term) {
    return term.fn == Fn::operand && earlier[sides[term.args[0]]].dtype == f32;
  };
  return is_f32(terms[terms.back().args[1]]) || is_f32(terms[terms.back().args[2]]);
}

/// Whether an f32 result is stored as f16 when that precision is asked for. Products and normalisations are. Sums and
/// squares are not, since they can pass the range of f16. Anything else is if one of its operands is: a value that is
/// computed from f32 inputs alone may be a mask or a coordinate.
constexpr bool may_narrow(const Graph& graph, NodeId id, const std::vector<Residence>& earlier) {
  const Node& node = graph[id];
  const auto narrowed = [&](NodeId operand) { return earlier[operand].dtype == f16; };
  if (ends_with_square(graph, id) || may_pick_f32(graph, id, earlier)) return false;
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
    return reduce->kind != op::Reduce::sum && reduce->kind != op::Reduce::product && node.terms.count == 0 &&
           narrowed(graph.operands(id)[0]);
  }
  if (const auto* pool = std::get_if<op::Pool>(&node.op); pool != nullptr && pool->kind == op::Pool::sum) return false;
  if (is_product(node) || node.op.index() == op_index<op::Normalize> || node.op.index() == op_index<op::GroupNorm>)
    return true;
  if (std::holds_alternative<op::Scatter>(node.op)) {  // Like a concat, it must not narrow either source.
    return narrowed(graph.operands(id)[0]) && narrowed(graph.operands(id)[2]);
  }
  const bool exact = std::holds_alternative<op::Custom>(node.op) || std::holds_alternative<op::CumSum>(node.op) ||
                     std::holds_alternative<op::Recurrent>(node.op);
  return !exact && std::ranges::any_of(graph.operands(id), narrowed);
}

/// The type in which the primitive of `node` reads an input of the graph's type `type`, which is stored as `stored`.
/// With `exact` it takes no other type. Without, `dtype` only applies if the input is a constant or is copied anyway.
struct InputType {
  DType dtype;
  bool exact;

  constexpr InputType(const Node& node, const TensorType& type, DType stored, const Targets& targets) {
    const Capabilities& backend = targets.capabilities[node.backend];
    const bool custom = std::holds_alternative<op::Custom>(node.op);
    dtype = custom ? type.dtype : workable_type(stored, backend);
    exact = custom || !backend.half_storage || type.dtype == f64;
    const bool multiplied = is_product(node) && type.shape.rank() > 1;
    if (dtype == f32 && !exact && multiplied && targets.precision == Precision::fp16) dtype = f16;
  }
};

/// The residence of each node's value.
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

  for (const Port& input : graph.inputs()) {
    if (targets.ports_on_mover) all[input.node].backend = targets.mover;
  }

  // Forwards: a computed value lives where it is made, and a view lives with the value that it is a view of.
  const bool halves = targets.precision == Precision::fp16;
  const std::vector<std::uint8_t> wide = halves ? needs_f32_range(graph) : std::vector<std::uint8_t>();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    Residence& here = all[id];
    here.dtype = node.type.dtype;
    if (is_computed(node)) {
      here.backend = node.backend;
      const Capabilities& backend = targets.capabilities[node.backend];
      if (halves && backend.half_storage && here.dtype == f32 && wide[id] == 0 && may_narrow(graph, id, all)) {
        here.dtype = f16;
      }
      if (!std::holds_alternative<op::Custom>(node.op)) here.dtype = workable_type(here.dtype, backend);
    } else if (!node.constant && is_movement(node)) {
      here = all[*std::ranges::find_if(graph.operands(id), [&](NodeId operand) { return !graph[operand].constant; })];
      if (!std::holds_alternative<op::Reshape>(node.op)) here.backend = mover_for(here.backend);
      for (const NodeId part : graph.operands(id)) {  // A concat is f16 only if no part would lose by it.
        // Of a constant, only one repeated number can be seen to fit.
        const bool is_number = graph[part].terms.count == 1 && graph[part].operands.count == 0;
        const bool matters = !graph[part].constant || (halves && (!is_number || wide[part] != 0));
        if (matters && all[part].dtype == f32) here.dtype = f32;
      }
      here.dtype = workable_type(here.dtype, targets.capabilities[here.backend]);
    }
  }
  return all;
}

}  // namespace nnrt::detail
