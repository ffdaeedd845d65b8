#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "nnrt/graph/graph.hpp"
#include "nnrt/memory/planner.hpp"
#include "nnrt/runtime/backend.hpp"

namespace nnrt::detail {

/// A block of memory that tensors are views of.
struct Storage {
  enum Kind : std::uint8_t { arena, input, output, constant, merged };
  Kind kind = arena;
  std::uint8_t backend = 0;
  std::uint32_t index = 0;  ///< the port, the constant's node, or the storage that it was merged into
  Block block = {};
};

/// Where a tensor is.
struct Place {
  std::uint32_t storage = 0;
  View view;

  constexpr bool operator==(const Place&) const = default;
};

struct Step {
  enum Kind : std::uint8_t {
    compute,   ///< the node's primitive and expression
    copy,      ///< an `Elementwise` workload that only moves and converts
    transfer,  ///< dense bytes from one backend to another
  };
  Kind kind = compute;
  NodeId node = 0;
  Range operands;
  Place output;
};

/// What runs, in order, and on which memory. The storages of the inputs come first, then those of the outputs.
struct Schedule {
  std::vector<Step> steps;
  std::vector<Place> operands;
  std::vector<Storage> storages;

  constexpr std::span<const Place> operands_of(const Step& step) const {
    return {operands.data() + step.operands.first, step.operands.count};
  }
  constexpr std::uint8_t backend_of(const Step& step) const { return storages[step.output.storage].backend; }
  constexpr auto pools() { return std::tie(steps, operands, storages); }

  /// The blocks of one backend's arena, in the order of the storages.
  constexpr std::vector<Block> blocks(std::size_t backend) const {
    std::vector<Block> found;
    for (const Storage& storage : storages) {
      if (storage.kind == Storage::arena && storage.backend == backend) found.push_back(storage.block);
    }
    return found;
  }
};

/// The descriptor that a step's workload is made from.
constexpr Op op_of(const Graph& graph, const Step& step) {
  return step.kind == Step::compute ? graph[step.node].op : Op{op::Elementwise{}};
}

/// The task of a node whose operands and output are these views.
inline Task task_of(const Graph& graph, NodeId id, std::span<const View> operands, const View& output,
                    Precision precision) {
  Task task{.inputs = {}, .sides = {}, .epilogue = {}, .output = output, .constant = {}, .precision = precision};
  task.epilogue.assign(graph.terms(id).begin(), graph.terms(id).end());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    i < graph[id].inputs ? task.inputs.push_back(operands[i]) : add_side(task, operands[i]);
    task.constant.push_back(graph[graph.operands(id)[i]].constant);
  }
  return task;
}

inline Task task_of(const Graph& graph, const Schedule& schedule, const Step& step, Precision precision) {
  std::vector<View> views;
  for (const Place& place : schedule.operands_of(step)) views.push_back(place.view);
  if (step.kind == Step::compute) return task_of(graph, step.node, views, step.output.view, precision);
  const bool constant = schedule.storages[schedule.operands_of(step)[0].storage].kind == Storage::constant;
  return {{}, views, {{Fn::operand, views[0].dtype}}, step.output.view, {constant}, precision};
}

}  // namespace nnrt::detail
