#pragma once

#include "nnrt/passes/fold_pads.hpp"
#include "nnrt/passes/fold_scales.hpp"
#include "nnrt/passes/fold_tables.hpp"
#include "nnrt/passes/merge_projections.hpp"
#include "nnrt/passes/nest_concats.hpp"
#include "nnrt/passes/sink_transposes.hpp"
#include "nnrt/passes/switches.hpp"
#include "nnrt/passes/unflatten_norms.hpp"

// Runs the passes that simplify a graph before its nodes are given to backends.

namespace nnrt::detail {

template <class T>
constexpr bool contains(const Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op.index() == op_index<T> && !graph[id].constant) return true;
  }
  return false;
}

/// The rewrites that do not depend on the backend. Skipping those with nothing to do spares the constant evaluator.
constexpr void simplify(Graph& graph, const Passes& passes) {
  if (passes.sink_transposes && contains<op::Copy>(graph)) sink_transposes(graph);
  if (passes.fold_pads && contains<op::Pad>(graph)) fold_pads(graph);
  if (passes.fold_scales) fold_scales(graph);
  if (passes.merge_projections && contains<op::Attention>(graph)) merge_projections(graph);
  if (passes.fuse && contains<op::Normalize>(graph)) unflatten_norms(graph);
  if (passes.fuse && contains<op::Gather>(graph)) fold_tables(graph);
  if (passes.nest_concats && contains<op::Concat>(graph)) nest_concats(graph);
}

}  // namespace nnrt::detail
