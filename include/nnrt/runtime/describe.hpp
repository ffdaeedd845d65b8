#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "nnrt/runtime/options.hpp"
#include "nnrt/runtime/schedule.hpp"

namespace nnrt::detail {

inline double operations_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto shape = [&](std::size_t operand) { return graph[graph.operands(id)[operand]].type.shape; };
  const auto twice = [](std::int64_t sums, std::int64_t terms) {
    return 2.0 * static_cast<double>(sums) * static_cast<double>(terms);
  };
  const std::int64_t outputs = node.type.shape.elements();
  if (std::holds_alternative<op::MatMul>(node.op) || std::holds_alternative<op::PackedMatMul>(node.op) ||
      std::holds_alternative<op::RowProduct>(node.op))
    return twice(outputs, shape(0)[-1]);
  if (std::holds_alternative<op::Conv>(node.op)) return twice(outputs, shape(1).slice(1).elements());
  if (std::holds_alternative<op::ConvTranspose>(node.op))
    return twice(shape(0).with(-1, 1).elements(), shape(1).elements());
  if (std::holds_alternative<op::Separable>(node.op)) {
    return twice(node.type.shape.with(-1, 1).elements(), shape(1).elements() + shape(2).elements());
  }
  if (std::holds_alternative<op::Attention>(node.op)) return twice(shape(0).elements() + outputs, shape(1)[1]);
  if (std::holds_alternative<op::CachedAttention>(node.op) || std::holds_alternative<op::TokenAttention>(node.op))
    return twice(shape(0).elements() + outputs, shape(3)[1]);
  if (std::holds_alternative<op::Recurrent>(node.op)) return twice(shape(0).elements(), shape(1)[1]);
  return 0;
}

/// The bytes that a view names, counting repeated elements once.
inline double bytes_of(const View& view) {
  auto bytes = static_cast<double>(size_of(view.dtype));
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.strides[axis] != 0) bytes *= static_cast<double>(view.shape[axis]);
  }
  return bytes;
}

/// All that the schedule itself can say of its steps.
inline std::vector<StepInfo> describe(const Graph& graph, const Schedule& schedule) {
  std::vector<StepInfo> steps;
  std::vector<std::vector<std::size_t>> writers(schedule.storages.size());
  for (const Step& step : schedule.steps) {
    StepInfo info;
    info.op = step.kind == Step::compute ? name_of(graph[step.node].op) : step.kind == Step::copy ? "copy" : "transfer";
    info.layer = graph.text(graph[step.node].label);
    info.output = step.output.view.type();
    info.bytes = bytes_of(step.output.view);
    for (const Place& operand : schedule.operands_of(step)) {
      info.bytes += bytes_of(operand.view);
      info.reads.insert(info.reads.end(), writers[operand.storage].begin(), writers[operand.storage].end());
    }
    if (step.kind == Step::compute) {
      info.operations = operations_of(graph, step.node);
      for (const Term& term : graph.terms(step.node)) {
        if (term.fn > Fn::constant) info.fused += text(info.fused.empty() ? "" : " ", function_of(term.fn).name);
      }
    }
    const auto operands = schedule.operands_of(step);
    if (std::ranges::find(operands, step.output) != operands.end()) writers[step.output.storage].clear();
    writers[step.output.storage].push_back(steps.size());
    steps.push_back(std::move(info));
  }
  return steps;
}

}  // namespace nnrt::detail
