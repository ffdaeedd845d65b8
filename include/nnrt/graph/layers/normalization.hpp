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
  const Value spread = rsqrt(cast(variance, f32) + epsilon);
  const Value factor = scale ? cast(scale, f32) * spread : spread;
  const Value shift = bias ? cast(bias, f32) - cast(mean, f32) * factor : -cast(mean, f32) * factor;
  // In f16 the factor could overflow, and the shift could lose the digits that the result consists of.
  return cast(cast(detail::require_float(x), f32) * factor + shift, x.dtype());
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

/// Normalises each channel of each image [N, spatial..., C] on its own.
constexpr Value instance_norm(Value x, Value scale = {}, Value bias = {}, float epsilon = 1e-5F) {
  const op::Normalize op{{}, 1, x.rank() - 1, epsilon, true};
  return detail::scale_and_shift(x.graph->add(op, {x}), scale, bias);
}

/// Normalises each of `groups` runs of channels of each image [N, spatial..., C] on its own.
constexpr Value group_norm(Value x, std::int64_t groups, Value scale = {}, Value bias = {}, float epsilon = 1e-5F) {
  const Value planes = to_channels_first(x);
  const Shape runs{x.dim(0), groups, detail::divide(x, x.dim(-1), groups), planes.shape().product(2, x.rank())};
  const Value normal = reshape(layer_norm(reshape(planes, runs), {}, {}, epsilon, 2), planes.shape());
  return detail::scale_and_shift(to_channels_last(normal), scale, bias);
}

/// Divides by the Euclidean length along `axis`, or by `least` where that is greater.
constexpr Value l2_normalize(Value x, int axis = -1, float least = 1e-6F) {
  const Value wide = cast(detail::require_float(x), f32);  // squares overflow f16
  return cast(wide / maximum(sqrt(sum(square(wide), {axis}, true)), least), x.dtype());
}

/// For `local_response_norm`.
struct LocalResponseOptions {
  std::int64_t size = 5;  ///< of the window; an even one reaches further forwards
  float alpha = 1;        ///< as given: it is not divided by the size
  float beta = 0.5F;
  float bias = 1;
  bool across_channels = true;  ///< if not, the window is a square of pixels within a channel
};

/// x / (bias + alpha * the sum of squares in a window) ^ beta, for images [N, spatial..., C].
constexpr Value local_response_norm(Value x, const LocalResponseOptions& options = {}) {
  if (options.size < 1) return detail::graph_of(x).fail("the window's size ", options.size, " is not positive");
  const Value wide = cast(detail::require_float(x), f32);
  const Value squares = options.across_channels ? reshape(square(wide), {-1, x.dim(-1), 1}) : square(wide);
  const PoolOptions window{options.size, 1, {(options.size - 1) / 2, options.size / 2}};
  const Value sums = reshape(detail::pool(squares, op::Pool::sum, window), x.shape());
  return cast(wide * pow(sums * options.alpha + options.bias, -options.beta), x.dtype());
}

/// (x - mean) / deviation, with one of each for every plane along `axis`: the planes of a YUV picture, say.
constexpr Value normalize_planes(Value x, Value mean, Value deviation, int axis = -1) {
  const Shape planes = Shape{x.dim(axis)} + Shape::filled(x.rank() - 1 - detail::resolve_axis(x, axis), 1);
  return (detail::require_float(x) - reshape(mean, planes)) / reshape(deviation, planes);
}

}  // namespace nnrt
