#pragma once

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/io/common/selection.hpp"
#include "nnrt/io/onnx/packed.hpp"
#include "nnrt/io/onnx/shapes.hpp"

// Lowers the operators that take or give indices, running sums and products, and the determinant.

namespace nnrt::detail::onnx {

/// Input 1, after checking it if it is a constant. Its entries are indices into axes of the given `sizes`, taken in
/// turn. Indices that are only known as the model runs are clamped by a gather and skipped by a scatter.
inline Value checked_indices(const NodeLowering& n, const Shape& sizes) {
  if (!n[1].is_constant() || sizes.empty() || is_float(n[1].dtype())) return n[1];
  const std::vector<std::int64_t> indices = n.list(1);
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    const std::int64_t size = sizes[i % sizes.rank()];
    if (indices[i] < -size || indices[i] >= size)
      n.fail("the index ", indices[i], " is out of range for an axis of ", size);
  }
  return n[1];
}
inline Value indices_along_axis(const NodeLowering& n) { return checked_indices(n, {n[0].dim(n.axis(0))}); }

/// For indices whose last axis holds tuples, which address the axes of input 0 from `first` on.
inline Value index_tuples(const NodeLowering& n, int first) {
  if (n[1].dim(-1) > n[0].rank() - first) n.fail("the indices ", n[1].shape(), " do not suit the data ", n[0].shape());
  return checked_indices(n, n[0].shape().slice(first, first + static_cast<int>(n[1].dim(-1))));
}

inline Value lower_gather(const NodeLowering& n) {
  const Value indices = indices_along_axis(n);
  const Value dequantized = is_float(n[0].dtype()) ? gather_blocked(n, indices) : Value{};
  if (dequantized) return dequantized;

  // An embedding that is tied to the last product may be its transpose. Picking columns spares a copy of the table.
  const auto copy = n[0].is_constant() && n[0].rank() == 2 && n.axis(0) == 0 ? n[0].made_by<op::Copy>() : std::nullopt;
  if (copy && copy->axes == Dims{1, 0} && copy->is_transpose(n[0].operand(0).shape()))
    return move_axis(gather(n[0].operand(0), indices, 1), 0, -1);
  return gather(n[0], indices, n.axis(0));
}

inline Value lower_gather_nd(const NodeLowering& n) {
  const int batch = resolve_axis(n[0], n.integer("batch_dims", 0));
  return gather_nd(n[0], index_tuples(n, batch), batch);
}

inline Value lower_cumulative_sum(const NodeLowering& n) {
  const CumSumOptions options{n.flag("exclusive"), n.flag("reverse")};
  return cast(cumulative_sum(n[0], resolve_axis(n[0], n.number(1).integer), options), n[0].dtype());
}

/// One multiplication for each entry, in order. Any other grouping could overflow where the true products do not.
inline Value lower_cumulative_product(const NodeLowering& n) {
  const int axis = resolve_axis(n[0], n.number(1).integer);
  const bool exclusive = n.flag("exclusive");
  const bool backwards = n.flag("reverse");
  const Value x = cast(backwards ? reverse(n[0], axis) : n[0], compute_type(n[0].dtype()));
  if (x.dim(axis) == 0) return n[0];
  Results products;
  Value product = n.graph().fill(x.dtype(), x.shape().with(axis, 1), 1);
  for (std::int64_t i = 0; i < x.dim(axis); ++i) {
    const Value next = product * slice(x, axis, i, 1);
    products.push_back(exclusive ? product : next);
    product = next;
  }
  if (backwards) std::ranges::reverse(products);
  return cast(concat(products, axis), n[0].dtype());
}

/// Gaussian elimination with partial pivoting. Each step takes the row with the largest first entry out of the matrix,
/// and subtracts multiples of it from the other rows, which leaves a matrix that is one smaller.
inline Value lower_determinant(const NodeLowering& n) {
  const Shape shape = require_float(n[0]).shape();
  if (n[0].dim(-1) != n[0].dim(-2)) n.fail("the matrices ", shape, " are not square");
  const Shape batch = shape.slice(0, shape.rank() - 2);
  Value matrix = reshape(cast(n[0], f32), {batch.elements(), shape[-1], shape[-1]});
  Value determinant = n.graph().fill(f32, {batch.elements(), 1, 1}, 1);
  for (std::int64_t rest = shape[-1] - 1; rest >= 0; --rest) {
    const Value chosen = arg_max(abs(select(matrix, 2, 0)), 1, true);
    const Value row = gather(matrix, chosen, 1, 1);
    const Value pivot = slice(row, 2, 0, 1);
    // Moving a row to the top past an odd number of others changes the sign.
    determinant = determinant * where(equal(floor_mod(unsqueeze(chosen, 2), 2), 0), pivot, -pivot);
    if (rest == 0) break;
    const Value places = iota(n.graph(), rest, i64);
    const Value others = gather(matrix, places + cast(greater_equal(places, chosen), i64), 1, 1);
    const Value factors = slice(others, 2, 0, 1) / where(equal(pivot, 0), 1, pivot);
    matrix = slice(others, 2, 1, rest) - factors * slice(row, 2, 1, rest);
  }
  return cast(reshape(determinant, batch), n[0].dtype());
}

inline ScatterKind scatter_kind(const NodeLowering& n) {
  return static_cast<ScatterKind>(n.choice("reduction", {"none", "add", "mul", "max", "min"}));
}

inline Value lower_scatter_elements(const NodeLowering& n) {
  return scatter_elements(n[0], indices_along_axis(n), n[2], n.axis(0), scatter_kind(n));
}

inline Value lower_one_hot(const NodeLowering& n) {
  const std::int64_t depth = n.number(1).integer;
  const Value indices = cast(n[0], i64);
  const int axis = resolve_axis(n.graph(), n.integer("axis", -1), indices.rank() + 1);
  return one_hot(where(less(indices, 0), indices + depth, indices), depth, select(n[2], 0, 1), select(n[2], 0, 0),
                 axis);
}

inline Results lower_top_k(const NodeLowering& n) {
  const std::int64_t k = n.opset() < 10 ? n.integer("k") : n.number(1).integer;
  const auto [values, indices] = top_k(n[0], k, n.axis(-1), n.flag("largest", true));
  return {values, indices};
}

inline Value lower_reverse_sequence(const NodeLowering& n) {
  const int batch = resolve_axis(n[0], n.integer("batch_axis", 1));
  if (batch + resolve_axis(n[0], n.integer("time_axis", 0)) != 1) n.fail("batch_axis and time_axis are not 0 and 1");
  return move_axis(reverse_sequences(move_axis(n[0], batch, 0), n[1]), 0, batch);
}

inline Value lower_tensor_scatter(const NodeLowering& n) {
  const int axis = n.axis(-2);
  const int rank = n[0].rank();
  Value places = iota(n.graph(), n[1].dim(axis), i64, rank - 1 - axis);
  if (n.optional_input(2)) places = places + reshape(n[2], Shape::filled(rank, 1).with(0, -1));
  if (n.choice("mode", {"linear", "circular"}) == 1) places = floor_mod(places, n[0].dim(axis));
  return scatter_elements(n[0], broadcast_to(places, n[1].shape()), n[1], axis);
}

inline Results lower_unique(const NodeLowering& n) {
  const Value x = n.has("axis") ? n[0] : reshape(n[0], {n[0].shape().elements()});
  const int axis = resolve_axis(x, n.integer("axis", 0));
  const auto [first, inverse, counts] =
      distinct_rows(n.network(), flatten(move_axis(x, axis, 0)), n.flag("sorted", true));
  return {gather(x, first, axis), first, inverse, counts};
}

inline Value lower_compress(const NodeLowering& n) {
  const Value positions = nonzero_positions(n.network(), n[1]);
  return n.has("axis") ? gather(n[0], positions, n.axis({})) : gather(reshape(n[0], {-1}), positions);
}

inline Value lower_suppression(const NodeLowering& n) {
  Value boxes = require_rank(n[0], 3);
  if (n.flag("center_point_box")) {
    const Value centers = slice(boxes, 2, 0, 2);
    const Value reach = slice(boxes, 2, 2, 2) * 0.5F;
    boxes = concat({centers - reach, centers + reach}, 2);
  }
  const op::Suppress suppress{{},
                              std::clamp<std::int64_t>(n.number(2, 0).integer, 0, boxes.dim(1)),
                              n.number(3, 0).as<float>(),
                              n.number(4, -infinity).as<float>()};
  const Value kept = cast(n.graph().add(suppress, {boxes, n[1]}), i64);
  const Value positions = nonzero_positions(n.network(), greater_equal(kept, 0));
  const Value row = positions / suppress.limit;
  return stack({row / kept.dim(1), floor_mod(row, kept.dim(1)), gather(reshape(kept, {-1}), positions)}, 1);
}

inline constexpr Operator indexing_operators[] = {
    {"Compress", lower_compress},
    {"CumProd", lower_cumulative_product, "unrolled, so for short axes"},
    {"CumSum", lower_cumulative_sum},
    {"Det", lower_determinant, "unrolled, so for small matrices"},
    {"Gather", lower_gather},
    {"GatherElements", [](const NodeLowering& n) { return gather_elements(n[0], indices_along_axis(n), n.axis(0)); }},
    {"GatherND", lower_gather_nd},
    {"NonMaxSuppression", lower_suppression},
    {"NonZero", [](const NodeLowering& n) { return nonzero_coordinates(n.network(), n[0], 0); }},
    {"OneHot", lower_one_hot},
    {"ReverseSequence", lower_reverse_sequence},
    {"Scatter", lower_scatter_elements},
    {"ScatterElements", lower_scatter_elements},
    {"ScatterND", [](const NodeLowering& n) { return scatter_nd(n[0], index_tuples(n, 0), n[2], scatter_kind(n)); }},
    {"TensorScatter", lower_tensor_scatter},
    {"TopK", lower_top_k},
    {"Unique", lower_unique},
};

}  // namespace nnrt::detail::onnx
