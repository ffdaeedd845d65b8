#pragma once

#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/graph/layers/windows.hpp"

// Scales and biases broadcast against the input, and may be absent.

namespace nnrt {

namespace detail {

constexpr Value scale_and_shift(Value x, Value scale, Value bias) { return add_bias(scale ? x * scale : x, bias); }

}  // namespace detail

/// Batch normalisation with stored statistics, along the last axis.
constexpr Value batch_norm(Value x, Value scale, Value bias, Value mean, Value variance, float epsilon = 1e-5F) {
  const Value factor = scale * rsqrt(variance + epsilon);
  return x * factor + (bias - mean * factor);
}

/// Normalises over the axes from `axis` to the last.
constexpr Value layer_norm(Value x, Value scale = {}, Value bias = {}, float epsilon = 1e-5F, int axis = -1) {
  const op::Normalize op{{}, detail::resolve_axis(x, axis), x.rank(), epsilon, true};
  return detail::scale_and_shift(x.graph->add(op, {x}), scale, bias);
}

/// Divides by the root of the mean square over the axes from `axis` to the last.
constexpr Value rms_norm(Value x, Value scale = {}, float epsilon = 1e-5F, int axis = -1) {
  const op::Normalize op{{}, detail::resolve_axis(x, axis), x.rank(), epsilon, false};
  return detail::scale_and_shift(x.graph->add(op, {x}), scale, {});
}

}  // namespace nnrt
