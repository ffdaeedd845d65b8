// Operators whose results have a size that follows the data. Only that size is read back: the rest is ordinary layers.

#pragma once

#include <cstdint>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/model/evaluate.hpp"

namespace nnrt::detail {

/// The indices that sort a vector. Equal entries keep their order.
inline Value sorting_order(Value x) { return top_k(x, x.dim(0), 0, false).indices; }

/// The row-major positions of the elements that are not zero, as an i64 vector.
inline Value nonzero_positions(Network& network, Value x) {
  const Value mask = reshape(cast(x, boolean), {x.shape().elements()});
  if (mask.is_constant() || !trace_of(network).on_backends) {
    const Tensor known = network.evaluate(mask);
    std::vector<std::int64_t> positions;
    for (std::int64_t i = 0; i < known.elements(); ++i) {
      if (known.values<bool>()[i]) positions.push_back(i);
    }
    return network.constant(Tensor({std::ssize(positions)}, positions));
  }

  const Value ones = cast(mask, i32);
  const std::int64_t count = network.evaluate(sum(ones, {0})).values<std::int32_t>()[0];
  if (count == 0 || count == mask.dim(0)) return iota(network.graph, count, i64);
  return top_k(ones, count).indices;  // among equals, the lower index comes first
}

/// The coordinates of those elements, stacked along `axis`: [rank, count] or [count, rank].
inline Value nonzero_coordinates(Network& network, Value x, int axis) {
  const Shape shape = with_rank(x.shape(), 1);
  const Value positions = nonzero_positions(network, x);
  std::vector<Value> coordinates;
  for (int i = 0; i < shape.rank(); ++i) {
    coordinates.push_back(floor_mod(positions / shape.product(i + 1, shape.rank()), shape[i]));
  }
  return stack(coordinates, axis);
}

/// What `distinct_rows` gives, all i64.
struct Distinct {
  Value first;    ///< for each distinct row, where it first occurs
  Value inverse;  ///< for each row, which distinct one it is
  Value counts;
};

/// Finds the distinct rows of a matrix, in ascending order or else in the order in which they first occur.
inline Distinct distinct_rows(Network& network, Value rows, bool ascending) {
  Graph& graph = network.graph;
  const std::int64_t count = rows.dim(0);
  Value order = iota(graph, count, i64);
  if (count == 0) return {order, order, order};

  // A stable sort by each column, from the last to the first, sorts whole rows.
  for (std::int64_t column = rows.dim(1); column-- > 0;) {
    order = gather(order, sorting_order(gather(select(rows, 1, column), order)));
  }
  const Value sorted = gather(rows, order);
  const Value changes = sum(cast(not_equal(slice(sorted, 0, 1, count - 1), slice(sorted, 0, 0, count - 1)), i32), {1});
  const Value begins = concat({graph.fill(i32, {1}, 1), minimum(changes, 1)}, 0);
  const Value starts = nonzero_positions(network, begins);
  const Value ends = concat({slice(starts, 0, 1, starts.dim(0) - 1), graph.fill(i64, {1}, count)}, 0);
  const Value groups = cast(cumulative_sum(begins, 0) - 1, i64);
  const Distinct found{gather(order, starts), gather(groups, sorting_order(order)), ends - starts};
  if (ascending) return found;

  const Value by_place = sorting_order(found.first);
  return {gather(found.first, by_place), gather(sorting_order(by_place), found.inverse),
          gather(found.counts, by_place)};
}

}  // namespace nnrt::detail
