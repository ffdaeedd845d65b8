#pragma once

#include "nnrt/graph/layers/elementwise.hpp"
#include "nnrt/graph/layers/views.hpp"

// Layers that combine the entries along some axes: sums, means, maxima and softmax.

namespace nnrt {

/// What `reduce` computes.
using Reduction = op::Reduce::Kind;

/// Reduces `axes`, which stay with size one if `keep` is set. Narrow integers sum and multiply in i32.
constexpr Value reduce(Value x, Reduction kind, const Dims& axes, bool keep = false) {
  const Shape shape = x.shape();
  unsigned reduced = 0;
  for (const std::int64_t axis : axes) reduced |= 1U << detail::resolve_axis(x, axis);
  Dims before;  // the axes that stay, on either side of the last reduced one
  Dims inside;
  Dims after;
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool goes = (reduced >> axis & 1) != 0;
    (goes ? inside : reduced >> axis != 0 ? before : after).push_back(axis);
    if (!goes || keep) result.push_back(goes ? 1 : shape[axis]);
  }
  const op::Reduce op{{}, kind, before.rank(), before.rank() + inside.rank()};
  return reshape(x.graph->add(op, {transpose(x, before + inside + after)}), result);
}

constexpr Value sum(Value x, const Dims& axes, bool keep = false) { return reduce(x, Reduction::sum, axes, keep); }
constexpr Value mean(Value x, const Dims& axes, bool keep = false) { return reduce(x, Reduction::mean, axes, keep); }

/// The i64 index of the first best entry.
constexpr Value arg_max(Value x, int axis, bool keep = false) { return reduce(x, Reduction::arg_max, {axis}, keep); }
constexpr Value arg_min(Value x, int axis, bool keep = false) { return reduce(x, Reduction::arg_min, {axis}, keep); }

/// [N, spatial..., C] to [N, 1..., C].
constexpr Value global_average_pool(Value x) { return mean(x, Dims::iota(x.rank() - 1).slice(1), true); }
constexpr Value global_max_pool(Value x) { return reduce(x, Reduction::max, Dims::iota(x.rank() - 1).slice(1), true); }

/// The softmax of `beta` * x.
constexpr Value softmax(Value x, int axis = -1, float beta = 1) {
  return detail::graph_of(x).add(op::Softmax{{}, detail::resolve_axis(x, axis), false}, {beta == 1 ? x : x * beta});
}
constexpr Value log_softmax(Value x, int axis = -1, float beta = 1) {
  return detail::graph_of(x).add(op::Softmax{{}, detail::resolve_axis(x, axis), true}, {beta == 1 ? x : x * beta});
}

}  // namespace nnrt
