#pragma once

#include <vector>

#include "nnrt/passes/fold_tables.hpp"
#include "nnrt/passes/fuse_elementwise.hpp"

// Makes a table of bytes part of the epilogue of the product that gives its index:
//
//   conv -> gather(table) + add(skip)     becomes     conv with the epilogue look_up(..., table) + skip
//
// It runs after elementwise fusion, so each of the two nodes has its whole epilogue.

namespace nnrt::detail {

constexpr Value as_product_with_table(Value value) {
  if (!reads_byte_table(value)) return {};
  const Graph& graph = *value.graph;
  const Value product = value.operand(1);
  const bool fits = (is<op::Conv>(product) || is<op::MatMul>(product)) && has_one_use(product) &&
                    !graph.terms(product.id).empty() && node_of(product).backend == node_of(value).backend;
  if (!fits) return {};

  const std::vector<Value> first = operands_of(product);
  const std::vector<Value> second = operands_of(value);
  Splice splice({first[0], first[1]});
  splice.append(graph.terms(product.id), std::span(first).subspan(2));
  splice.look_up(second[0]);
  splice.append(graph.terms(value.id), std::span(second).subspan(2));
  return splice.finish(product, value.type());
}

/// `takes(value)` says whether the backend of a fused node can run it.
template <class Takes>
constexpr void fuse_tables(Graph& graph, Takes takes) {
  GraphEditor(graph).rewrite([&](Value value) {
    const Value fused = as_product_with_table(value);
    return fused && takes(fused) ? fused : Value{};
  });
}

}  // namespace nnrt::detail
