// Turns packed weights into floats, for a backend or an exporter that has no product for them.

#pragma once

#include "nnrt/graph/layers.hpp"
#include "nnrt/passes/match.hpp"

namespace nnrt::detail {

/// Does so for each product for which `keep(value)` is false.
template <class Keep>
constexpr void decompose_packed(Graph& graph, Keep keep) {
  GraphEditor(graph).rewrite([&](Value value) -> Value {
    const auto op = value.made_by<op::PackedMatMul>();
    if (!op || keep(value)) return {};
    const Value zeros = node_of(value).inputs == 4 ? value.operand(3) : Value{};
    return unpacked_matmul(value.operand(0), {*op, value.operand(1), value.operand(2), zeros});
  });
}

}  // namespace nnrt::detail
