#pragma once

// Lowers the TFLite operators that take a tensor of indices: gathers, scatters and sums over segments.
//
// TFLite stops with an error at an index that is out of range. A run in nnrt cannot stop, so indices that are constants
// are checked at load. Others are clamped by a gather, and skipped by a scatter.

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/io/common/selection.hpp"
#include "nnrt/io/tflite/conversion.hpp"

namespace nnrt::detail::tflite {

/// Refuses input `i` if it is a constant with an index that is out of range. Its entries are tuples of one index for
/// each of `sizes`.
inline void check_indices(const TfliteCall& n, std::size_t i, const Shape& sizes, bool may_be_negative = false) {
  if (!n[i].is_constant() || sizes.empty()) return;
  int axis = 0;
  for (const std::int64_t index : n.list(i)) {
    if (index >= sizes[axis] || (index < 0 && !may_be_negative)) {
      n.fail("the index ", index, " is out of range for a size of ", sizes[axis]);
    }
    axis = (axis + 1) % sizes.rank();
  }
}

/// The same for tuples that lie along the last axis of input `i`, and index the leading axes of `shape`.
inline void check_tuples(const TfliteCall& n, std::size_t i, const Shape& shape) {
  if (n[i].dim(-1) <= shape.rank()) check_indices(n, i, shape.slice(0, static_cast<int>(n[i].dim(-1))));
}

inline Value lower_gather(const TfliteCall& n) {
  const int axis = n.options().integer("axis");
  const int batch = n.options().integer("batch_dims");
  check_indices(n, 1, {n[0].dim(axis)});
  return gather(n[0], n[1], axis, batch < 0 ? batch + n[1].rank() : batch);
}

inline Value lower_gather_nd(const TfliteCall& n) {
  check_tuples(n, 1, n[0].shape());
  return gather_nd(n[0], n[1]);
}

/// A quantised table with a float result is dequantised after the look-up, so that it stays small in memory.
inline Value lower_embedding_lookup(const TfliteCall& n) {
  check_indices(n, 0, {n[1].dim(0)});
  const Value rows = gather(n[1], n[0]);
  const DType dtype = n.result().dtype();
  if (!is_float(dtype)) return rows;
  const quantized::Operand table = n.operand(1);
  const auto& [scales, zero_points, axis] = table.quantization;
  if (scales.size() <= 1) return float_weights(table.with(rows), dtype);
  if (axis != 0) return gather(float_weights(table, dtype), n[0]);
  const auto of_rows = [&](const auto& numbers) { return gather(along(n[1], numbers, 0), n[0]); };
  if (std::ranges::count(zero_points, 0) != std::ssize(zero_points)) {
    return cast(cast(cast(rows, i32) - of_rows(zero_points), f32) * of_rows(scales), dtype);
  }
  return cast(float_weights({rows, {{1}, {0}}}, f32) * of_rows(scales), dtype);
}

inline Value lower_reverse_sequence(const TfliteCall& n) {
  const int time = resolve_axis(n[0], n.options().integer("seq_dim"));
  const int batch = resolve_axis(n[0], n.options().integer("batch_dim"));
  for (const std::int64_t length : n[1].is_constant() ? n.list(1) : std::vector<std::int64_t>{}) {
    if (length < 0 || length > n[0].dim(time))
      n.fail("the length ", length, " is out of range for ", n[0].dim(time), " steps");
  }
  Dims order{batch, time};
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    if (axis != batch && axis != time) order.push_back(axis);
  }
  return permute(reverse_sequences(transpose(n[0], order), n[1]), order);
}

inline Value lower_scatter_nd(const TfliteCall& n) {
  const Shape shape = n.dims(2);
  check_tuples(n, 0, shape);
  const ScatterKind kind = n[1].dtype() == boolean ? ScatterKind::max : ScatterKind::add;
  return scatter_nd(n.graph().fill(n[1].dtype(), shape, 0), n[0], n[1], kind);
}

inline Value lower_sparse_to_dense(const TfliteCall& n) {
  const Shape shape = n.dims(1);
  const Value indices = reshape(n[0], {-1, shape.rank()});
  check_indices(n, 0, shape);
  return scatter_nd(broadcast_to(reshape(n[3], {}), shape), indices, broadcast_to(n[2], {indices.dim(0)}));
}

/// Writes input 1 into input 0. As the operator defines, a start that would make it overhang is moved back.
inline Value lower_update_slice(const TfliteCall& n) {
  Value positions = n.graph().fill(i64, {}, 0);
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    const Value start = clamp(cast(select(n[2], 0, axis), i64), 0, n[0].dim(axis) - n[1].dim(axis));
    positions = unsqueeze(positions * n[0].dim(axis) + start, -1) + iota(n.graph(), n[1].dim(axis), i64);
  }
  return reshape(scatter_nd(reshape(n[0], {-1}), unsqueeze(positions, -1), n[1]), n[0].shape());
}

/// Combines the rows of input 0 into `count` segments, as input 1 assigns them. A negative segment drops its row, and
/// a segment without rows holds `empty`.
inline Value segments(const TfliteCall& n, std::int64_t count, ScatterKind kind, Scalar empty) {
  check_indices(n, 1, {count}, true);
  const Value start = n.graph().fill(n[0].dtype(), Shape{count} + n[0].shape().slice(n[1].rank()), empty);
  return scatter_nd(start, unsqueeze(where(less(n[1], 0), count, n[1]), -1), n[0], kind);
}

inline Value lower_segment_sum(const TfliteCall& n) {
  const Value count = reduce(n[1], Reduction::max, {0}) + 1;
  return segments(n, n.network().evaluate(reshape(count, {})).to<std::int64_t>()[0], ScatterKind::add, 0);
}

inline Results lower_unique(const TfliteCall& n) {
  const Distinct found = distinct_rows(n.network(), unsqueeze(require_rank(n[0], 1), 1), false);
  return {gather(n[0], found.first), cast(found.inverse, n.result(1).dtype())};
}

inline constexpr OperatorRow indexing_operators[] = {
    {"DYNAMIC_UPDATE_SLICE", kept, lower_update_slice},
    {"EMBEDDING_LOOKUP", kept, lower_embedding_lookup},
    {"GATHER", kept, lower_gather},
    {"GATHER_ND", kept, lower_gather_nd},
    {"ONE_HOT", refused,
     [](const TfliteCall& n) { return one_hot(n[0], n.number(1).integer, n[2], n[3], n.options().integer("axis")); }},
    {"REVERSE_SEQUENCE", kept, lower_reverse_sequence},
    {"SCATTER_ND", kept, lower_scatter_nd},
    {"SEGMENT_SUM", refused, lower_segment_sum},
    {"SPARSE_TO_DENSE", kept, lower_sparse_to_dense},
    {"UNIQUE", kept, lower_unique},
    {"UNSORTED_SEGMENT_PROD", refused,
     [](const TfliteCall& n) { return segments(n, n.number(2).integer, ScatterKind::mul, 1); }},
    {"UNSORTED_SEGMENT_SUM", refused,
     [](const TfliteCall& n) { return segments(n, n.number(2).integer, ScatterKind::add, 0); }},
    {"WHERE", kept, [](const TfliteCall& n) { return nonzero_coordinates(n.network(), n[0], 1); }},
};

}  // namespace nnrt::detail::tflite
