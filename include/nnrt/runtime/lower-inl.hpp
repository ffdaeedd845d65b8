#pragma once

// The bodies of lower.hpp: the passes of a load, in their order.

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "nnrt/core/build.hpp"
#include "nnrt/model/evaluate.hpp"
#include "nnrt/passes/decompose_attention.hpp"
#include "nnrt/passes/decompose_packed.hpp"
#include "nnrt/passes/decompose_recurrent.hpp"
#include "nnrt/passes/fuse_elementwise.hpp"
#include "nnrt/passes/fuse_prologues.hpp"
#include "nnrt/passes/fuse_separable.hpp"
#include "nnrt/passes/fuse_tables.hpp"
#include "nnrt/passes/passes.hpp"
#include "nnrt/passes/recognize_activations.hpp"
#include "nnrt/passes/recognize_attention.hpp"
#include "nnrt/passes/recognize_group_norms.hpp"
#include "nnrt/passes/recognize_norms.hpp"
#include "nnrt/passes/recognize_rotations.hpp"
#include "nnrt/passes/share_heads.hpp"
#include "nnrt/runtime/lower.hpp"
#include "nnrt/runtime/scheduler.hpp"

namespace nnrt::detail {

/// Evaluates the constants of one element, such as a scale worked out from a shape, so that passes can read them.
inline void fold_scalars(Network& network) {
  Graph& graph = network.graph;
  Evaluated known;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].constant || graph[id].type.shape.elements() != 1 || Value{&graph, id}.scalar()) continue;
    const Tensor value = evaluate(graph, network.weights, id, known, [](NodeId) { return Tensor{}; });
    with_element(value.dtype(), [&]<class T>(T) { GraphEditor(graph).set_scalar(id, value.values<T>()[0]); });
  }
}

NNRT_FUNC void recognize(Network& network) {
  Graph& graph = network.graph;
  fold_scalars(network);
  GraphEditor(graph).tidy();
  recognize_norms(graph);
  recognize_rotations(graph);
  recognize_activations(graph);
  recognize_attention(graph);
  share_heads(graph);
}

/// Why `backend` does not take the node, were its tensors dense; empty if it does.
inline Message refusal(const Candidates& candidates, std::size_t backend, const Graph& graph, NodeId id,
                       Precision precision) {
  if (graph[id].type.shape.elements() == 0) return {};
  const bool widens =
      !candidates.capabilities[backend].half_storage && !std::holds_alternative<op::Custom>(graph[id].op);
  const auto dense = [&](NodeId node) {
    const auto& [dtype, shape] = graph[node].type;
    return View::dense({dtype == f16 && widens ? f32 : dtype, shape});
  };
  std::vector<View> operands;
  for (const NodeId operand : graph.operands(id)) operands.push_back(dense(operand));
  return candidates.refuses(backend, graph[id].op, task_of(graph, id, operands, dense(id), precision));
}

NNRT_FUNC std::string refusals(const Candidates& candidates, const Graph& graph, NodeId id, Precision precision,
                               int chosen) {
  std::string all;
  for (const std::uint8_t backend : candidates.order) {
    if (backend == chosen) break;
    const Message reason = refusal(candidates, backend, graph, id, precision);
    if (reason) all += text(all.empty() ? "" : "; ", candidates.names[backend], ": ", reason);
  }
  return all;
}

/// Puts each node on the first backend that takes it. That comes before fusion, which then joins only what one backend
/// takes as a whole: so a node never falls back for the sake of its neighbour.
inline void assign_backends(Graph& graph, const Candidates& candidates, Precision precision) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_computed(graph[id])) continue;
    const auto takes = [&](std::uint8_t backend) { return !refusal(candidates, backend, graph, id, precision); };
    const auto chosen = std::ranges::find_if(candidates.order, takes);
    if (chosen == candidates.order.end()) {
      throw Error(ErrorCode::unsupported, "no listed backend takes the ", name_of(graph[id].op), " of '",
                  graph.text(graph[id].label), "' (", refusals(candidates, graph, id, precision, -1),
                  "): list another backend");
    }
    GraphEditor(graph).set_backend(id, *chosen);
  }
}

NNRT_FUNC Lowered lower(Network network, const LoadOptions& options, const Candidates& candidates, bool one_home) {
  Graph& graph = network.graph;
  const Passes& passes = options.passes;
  const auto takes = [&](std::size_t backend, Value value) {
    return !refusal(candidates, backend, graph, value.id, options.precision);
  };

  if (passes.recognize) {
    recognize(network);
  } else {
    GraphEditor(graph).tidy();
  }
  const auto best_takes = [&](Value value) { return takes(candidates.order[0], value); };
  decompose_packed(graph, best_takes);
  decompose_recurrent(graph, best_takes);
  simplify(graph, passes);
  if (passes.sink_transposes && contains<op::Normalize>(graph)) recognize_group_norms(graph, best_takes);
  decompose_attention(graph, best_takes);
  assign_backends(graph, candidates, options.precision);
  if (passes.fuse) {
    const auto own_backend_takes = [&](Value value) { return takes(node_of(value).backend, value); };
    // Only the CPU avoids these steps: on OpenCL, an epilogue is part of a layer's name in users' tuning files.
    const auto wasteful = [&](Value value) {
      return candidates.names[node_of(value).backend] == "cpu" && widens_its_bytes(value);
    };
    fuse_elementwise(graph, [&](Value value) { return !wasteful(value) && own_backend_takes(value); });
    fuse_tables(graph, own_backend_takes);
    fuse_separable(graph, own_backend_takes);
    fuse_prologues(graph, own_backend_takes);
  }

  const Targets targets{candidates.capabilities, home_of(candidates), options.precision, passes.in_place, one_home};
  Schedule schedule = make_schedule(graph, targets);
  return {std::move(network), std::move(schedule)};
}

}  // namespace nnrt::detail
