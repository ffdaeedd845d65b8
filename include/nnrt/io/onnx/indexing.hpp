#pragma once

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/io/onnx/shapes.hpp"

// Operators that take or give indices.

namespace nnrt::detail::onnx {

inline ScatterKind scatter_kind(const Call& n) {
  return static_cast<ScatterKind>(n.choice("reduction", {"none", "add", "mul", "max", "min"}));
}

inline Value lower_scatter_elements(const Call& n) {
  return scatter_elements(n[0], n[1], n[2], n.axis(0), scatter_kind(n));
}

inline Value lower_one_hot(const Call& n) {
  const std::int64_t depth = n.number(1).integer;
  const Value indices = cast(n[0], i64);
  const int axis = resolve_axis(n.graph(), n.integer("axis", -1), indices.rank() + 1);
  return one_hot(where(less(indices, 0), indices + depth, indices), depth, select(n[2], 0, 1), select(n[2], 0, 0),
                 axis);
}

inline Results lower_top_k(const Call& n) {
  const std::int64_t k = n.opset() < 10 ? n.integer("k") : n.number(1).integer;
  const auto [values, indices] = top_k(n[0], k, n.axis(-1), n.flag("largest", true));
  return {values, indices};
}

inline Value lower_reverse_sequence(const Call& n) {
  const int batch = resolve_axis(n[0], n.integer("batch_axis", 1));
  return move_axis(reverse_sequences(move_axis(n[0], batch, 0), n[1]), 0, batch);
}

inline Value lower_tensor_scatter(const Call& n) {
  const int axis = n.axis(-2);
  const int rank = n[0].rank();
  Value places = iota(n.graph(), n[1].dim(axis), i64, rank - 1 - axis);
  if (n.optional_input(2)) places = places + reshape(n[2], Shape::filled(rank, 1).with(0, -1));
  if (n.choice("mode", {"linear", "circular"}) == 1) places = floor_mod(places, n[0].dim(axis));
  return scatter_elements(n[0], broadcast_to(places, n[1].shape()), n[1], axis);
}

/// The row-major positions of the elements that are not zero. They decide a shape, so they are found at load.
inline Value nonzero_positions(const Call& n, Value x) {
  const Tensor mask = n.network().evaluate(cast(x, boolean));
  std::vector<std::int64_t> positions;
  for (std::int64_t i = 0; const bool set : mask.values<bool>()) {
    if (set) positions.push_back(i);
    ++i;
  }
  return n.network().constant(Tensor({std::ssize(positions)}, positions));
}

inline Value lower_nonzero(const Call& n) {
  const Shape shape = with_rank(n[0].shape(), 1);
  const Value positions = nonzero_positions(n, n[0]);
  Results coordinates;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    coordinates.push_back(floor_mod(positions / shape.product(axis + 1, shape.rank()), shape[axis]));
  }
  return stack(coordinates, 0);
}

inline Value lower_compress(const Call& n) {
  const Value positions = nonzero_positions(n, n[1]);
  return n.has("axis") ? gather(n[0], positions, n.axis({})) : gather(reshape(n[0], {-1}), positions);
}

inline Value lower_suppression(const Call& n) {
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
  const Value positions = nonzero_positions(n, greater_equal(kept, 0));
  const Value row = positions / suppress.limit;
  return stack({row / kept.dim(1), floor_mod(row, kept.dim(1)), gather(reshape(kept, {-1}), positions)}, 1);
}

inline constexpr Operator indexing_operators[] = {
    {"Compress", lower_compress, "the condition is known at load"},
    {"CumSum",
     [](const Call& n) {
       return cumulative_sum(n[0], resolve_axis(n[0], n.number(1).integer), {n.flag("exclusive"), n.flag("reverse")});
     }},
    {"Gather", [](const Call& n) { return gather(n[0], n[1], n.axis(0)); }},
    {"GatherElements", [](const Call& n) { return gather_elements(n[0], n[1], n.axis(0)); }},
    {"GatherND", [](const Call& n) { return gather_nd(n[0], n[1], resolve_axis(n[0], n.integer("batch_dims", 0))); }},
    {"NonMaxSuppression", lower_suppression, "the inputs are known at load, since they decide the result's shape"},
    {"NonZero", lower_nonzero, "the input is known at load"},
    {"OneHot", lower_one_hot},
    {"ReverseSequence", lower_reverse_sequence},
    {"Scatter", lower_scatter_elements},
    {"ScatterElements", lower_scatter_elements},
    {"ScatterND", [](const Call& n) { return scatter_nd(n[0], n[1], n[2], scatter_kind(n)); }},
    {"TensorScatter", lower_tensor_scatter},
    {"TopK", lower_top_k},
};

}  // namespace nnrt::detail::onnx
