// Unrolls the recurrent primitive over its steps, for a backend or an exporter that lacks it.

#pragma once

#include <vector>

#include "nnrt/graph/layers.hpp"
#include "nnrt/passes/match.hpp"

namespace nnrt::detail {

/// Whether nnrt's backends take this primitive on every device. A compile-time graph has no device to ask.
constexpr bool suits_any_device(Value recurrent) {
  using enum op::Recurrent::Input;
  constexpr std::int64_t most_width = 256;
  const auto is_constant = [&](std::size_t input) { return recurrent.operand(input).is_constant(); };
  return is_constant(weights) && is_constant(vectors) && is_constant(projection) && recurrent.dim(3) <= most_width;
}

/// Unrolls each one for which `keep(value)` is false.
template <class Keep>
constexpr void decompose_recurrent(Graph& graph, Keep keep) {
  GraphEditor(graph).rewrite([&](Value value) -> Value {
    const auto op = value.made_by<op::Recurrent>();
    if (!op || keep(value)) return {};
    std::vector<Value> inputs;
    for (const NodeId operand : graph.operands(value.id)) inputs.push_back({&graph, operand});
    return unroll_recurrent(*op, inputs);
  });
}

}  // namespace nnrt::detail
