#pragma once

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/passes/match.hpp"

// Rewrites a concat that starts with all the parts of an earlier one, so that it starts with that one's result:
//
//   concat(a, b), concat(a, b, c)     become     ab = concat(a, b), concat(ab, c)
//
// The scheduler avoids copies by placing a value inside the concat that uses it, but a value can lie inside only one.
// Once they are nested, all the concats of a DenseNet block are views of one tensor.

namespace nnrt::detail {

constexpr void nest_concats(Graph& graph) {
  struct Joined {
    Value value;
    int axis = 0;
    std::vector<Value> parts;
  };
  std::vector<Joined> known;
  std::vector<std::size_t> latest(graph.size(), 0);  // by first part: one past its last entry in `known`
  GraphEditor(graph).rewrite([&](Value value) -> Value {
    const auto join = value.made_by<op::Concat>();
    if (!join || value.operand(0).id >= latest.size()) return {};
    const std::vector<Value> parts = operands_of(value);
    std::size_t& entry = latest[parts[0].id];
    if (entry != 0) {
      const Joined& earlier = known[entry - 1];
      const auto [end, rest] = std::ranges::mismatch(earlier.parts, parts);
      if (earlier.axis == join->axis && end == earlier.parts.end() && node_of(earlier.value).uses > 0) {
        std::vector<Value> nested{earlier.value};
        nested.insert(nested.end(), rest, parts.end());
        value = concat(nested, join->axis);
      }
    }
    known.push_back({value, join->axis, parts});
    entry = known.size();
    return value;
  });
}

}  // namespace nnrt::detail
