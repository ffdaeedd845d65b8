#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"

// Resizing and cropping of images [N, H, W, C]. Each is one `op::Resample`, and differs only in its tables.

namespace nnrt {

/// How a new pixel is made from the old ones round it.
enum class Interpolation : std::uint8_t { nearest, linear, cubic, area };

/// How the pixels of the output lie over those of the input.
enum class Alignment : std::uint8_t {
  half_pixel,  ///< the outer edges of the two images meet
  corners,     ///< the centres of their corner pixels meet
  origin,      ///< the centres of their first pixels meet
};

/// For `resize`.
struct ResizeOptions {
  Interpolation mode = Interpolation::linear;
  Alignment alignment = Alignment::half_pixel;  ///< `area` always meets at the outer edges
  bool antialias = false;                       ///< widens a linear or cubic filter when shrinking
};

namespace detail {

constexpr std::int64_t floor_of(double x) {
  const auto whole = convert<std::int64_t>(std::clamp(x, -1e15, 1e15));
  return whole - (static_cast<double>(whole) > x ? 1 : 0);
}

/// The weight that a pixel has in a sample.
struct Filter {
  Interpolation mode = Interpolation::linear;
  double width = 1;  ///< in input pixels, of one unit of the filter
  double cubic_slope = -0.75;
  bool inside_only = false;  ///< pixels past the edge count for nothing, instead of repeating it

  constexpr double radius() const {
    return mode == Interpolation::area ? (width + 1) / 2 : mode == Interpolation::cubic ? 2 * width : width;
  }
  constexpr double operator()(double offset) const {
    const double distance = offset < 0 ? -offset : offset;
    if (distance >= radius()) return 0;
    if (mode == Interpolation::area) return std::min({radius() - distance, width, 1.0});
    const double x = distance / width;
    const double a = cubic_slope;
    if (mode == Interpolation::linear) return 1 - x;
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
  }
};

/// The operands of `op::Resample` for one axis.
struct Taps {
  Value indices;
  Value weights;
};

/// The taps that sample an axis of `length` pixels at `position(i)`, for each i below `size`. `nearest` rounds down.
template <class Position>
constexpr Taps make_taps(Graph& graph, std::int64_t length, std::int64_t size, const Filter& filter,
                         Position position) {
  constexpr std::int64_t most = 1 << 24;
  const bool nearest = filter.mode == Interpolation::nearest;
  const std::int64_t taps = nearest ? 1 : std::max<std::int64_t>(-floor_of(-2 * filter.radius()), 1);
  if (length < 1 || size < 1 || size > most / taps) {
    const Value failure = graph.fail("cannot resize an axis of ", length, " to ", size);
    return {failure, failure};
  }
  std::vector<std::int32_t> indices;
  std::vector<float> weights;
  for (std::int64_t i = 0; i < size; ++i) {
    const double center = position(i);
    const std::int64_t first = nearest ? floor_of(center) : floor_of(center - filter.radius()) + 1;
    const auto weight = [&](std::int64_t pixel) {
      if (nearest) return 1.0;
      return filter.inside_only && (pixel < 0 || pixel >= length) ? 0 : filter(static_cast<double>(pixel) - center);
    };
    double total = 0;
    for (std::int64_t pixel = first; pixel < first + taps; ++pixel) total += weight(pixel);
    for (std::int64_t pixel = first; pixel < first + taps; ++pixel) {
      indices.push_back(static_cast<std::int32_t>(std::clamp<std::int64_t>(pixel, 0, length - 1)));
      weights.push_back(total == 0 ? 0 : static_cast<float>(weight(pixel) / total));
    }
  }
  return {graph.literal({1, size, taps}, indices), graph.literal({1, size, taps}, weights)};
}

/// Resamples axis 1 or 2 of an i64 image, with weights of 24 bits, which is all that an f32 holds.
constexpr Value resample_wide_axis(Value x, const Taps& taps, int axis) {
  constexpr int bits = 24;
  Graph& graph = *x.graph;
  // Rounding the running sums, and not the weights themselves, keeps the total at exactly one.
  const Value total = slice(cumulative_sum(taps.weights, -1), -1, taps.weights.dim(-1) - 1, 1);
  const auto sums = [&](bool exclusive) {
    return cast(round(cumulative_sum(taps.weights, -1, {exclusive}) / total * (1 << bits)), i32);
  };
  const Taps along{taps.indices, sums(false) - sums(true)};
  const Shape other{1, x.dim(3 - axis), 1};
  const Taps unchanged{reshape(iota(graph, other[1]), other), graph.fill(i32, other, 1)};
  const auto weighted = [&](Value part) {
    const Taps& rows = axis == 1 ? along : unchanged;
    const Taps& columns = axis == 1 ? unchanged : along;
    return graph.add(op::Resample{}, {part, rows.indices, rows.weights, columns.indices, columns.weights});
  };
  // The high and the low bits are weighted apart, so that no product overflows.
  const Value low = weighted(apply(Fn::bit_and, {x, (1 << bits) - 1}));
  return weighted(apply(Fn::shift_right, {x, bits})) + apply(Fn::shift_right, {low + (1 << bits >> 1), bits});
}

/// Resamples integers of any size to within one step, one axis after the other.
constexpr Value resample_wide(Value x, const Taps& rows, const Taps& columns) {
  const DType dtype = x.dtype();
  const int fraction = dtype == i64 ? 0 : 8;  // bits that are kept between the two axes
  const Value fine = resample_wide_axis(resample_wide_axis(cast(x, i64) * (1 << fraction), rows, 1), columns, 2);
  const Value rounded = apply(Fn::shift_right, {fine + (1 << fraction >> 1), fraction});
  return cast(clamp(rounded, lowest(dtype), highest(dtype)), dtype);
}

/// Integers are weighted in fixed point with `bits` for each axis, so that they give the same on every backend.
constexpr Value resample(Value x, const Taps& rows, const Taps& columns, int bits = 10) {
  Graph& graph = graph_of(x);
  const DType dtype = x.dtype();
  if (is_float(dtype))
    return graph.add(op::Resample{}, {x, rows.indices, rows.weights, columns.indices, columns.weights});
  if (rows.indices.dim(-1) == 1 && columns.indices.dim(-1) == 1) bits = 0;
  if (bits != 0 && size_of(dtype) >= 4) return resample_wide(x, rows, columns);
  const auto fixed = [&](Value weights) {  // Rounding the running sum keeps the total at exactly one.
    const auto sums = [&](bool exclusive) { return round(cumulative_sum(weights, -1, {exclusive}) * (1 << bits)); };
    return cast(sums(false) - sums(true), i32);
  };
  const Value wide = bits == 0 || size_of(dtype) == 1 ? x : cast(x, i64);
  const Value sum =
      graph.add(op::Resample{}, {wide, rows.indices, fixed(rows.weights), columns.indices, fixed(columns.weights)});
  if (bits == 0) return cast(sum, dtype);
  const Value rounded =
      apply(Fn::shift_right, {sum + (1 << 2 * bits >> 1) - cast(less(sum, 0), sum.dtype()), 2 * bits});
  return cast(clamp(rounded, lowest(dtype), highest(dtype)), dtype);
}

/// Positions are worked out in f32, as other frameworks do, since that decides which pixel is nearest at a tie.
constexpr Taps resize_taps(Graph& graph, std::int64_t length, std::int64_t size, const ResizeOptions& options) {
  const bool area = options.mode == Interpolation::area;
  const Alignment alignment = area ? Alignment::half_pixel : options.alignment;
  const int inset = alignment == Alignment::corners && size > 1 ? 1 : 0;
  const float step = static_cast<float>(length - inset) / static_cast<float>(std::max<std::int64_t>(size - inset, 1));
  const bool widens = area || (options.antialias && step > 1);
  return make_taps(graph, length, size, {options.mode, widens ? step : 1, -0.75, widens}, [&](std::int64_t i) {
    const bool half = alignment == Alignment::half_pixel;
    const float position = (static_cast<float>(i) + (half ? 0.5F : 0)) * step;
    if (options.mode != Interpolation::nearest) return position - (half ? 0.5 : 0);
    return position + (alignment == Alignment::corners ? 0.5 : 0);
  });
}

/// Taps for `positions` [boxes, size, samples] that the graph computes. The samples of one output are averaged, and
/// those that are not `inside` count as zero.
constexpr Taps sampling_taps(Value positions, Value inside, bool nearest) {
  const Value share = where(inside, 1.0 / static_cast<double>(std::max<std::int64_t>(positions.dim(2), 1)), 0);
  if (nearest) return {cast(floor(positions + 0.5F), i32), share};
  const Value low = floor(positions);
  const Value fraction = where(inside, positions - low, 0);
  return {concat({cast(low, i32), cast(low + 1, i32)}, 2), concat({(1 - fraction) * share, fraction * share}, 2)};
}

}  // namespace detail

/// Scales images to `height` x `width`. Integers are rounded, and keep their type.
constexpr Value resize(Value x, std::int64_t height, std::int64_t width, const ResizeOptions& options = {}) {
  const Shape shape = detail::require_rank(x, 4).shape();
  return detail::resample(x, detail::resize_taps(*x.graph, shape[1], height, options),
                          detail::resize_taps(*x.graph, shape[2], width, options));
}

/// For `crop_and_resize`.
struct CropOptions {
  bool nearest = false;  ///< instead of bilinear
  float outside = 0;     ///< for samples past the image's edge
  Value images = {};     ///< [boxes]: the image of each box. If absent there is one image, or one for each box.
};

/// Cuts `boxes` [count, 4] out of images, and scales each to `height` x `width`. A box is top, left, bottom and right,
/// where 0 and 1 are the centres of the first and the last pixel. Integer images give f32.
constexpr Value crop_and_resize(Value x, Value boxes, std::int64_t height, std::int64_t width,
                                const CropOptions& options = {}) {
  const Shape shape = detail::require_rank(x, 4).shape();
  if (boxes.rank() != 2 || boxes.dim(1) != 4) return x.graph->fail("the boxes ", boxes.shape(), " are not [count, 4]");
  detail::Taps taps[2];
  Value inside[2];
  for (int axis = 0; axis < 2; ++axis) {
    const std::int64_t size = axis == 0 ? height : width;
    const Value edges = unsqueeze(cast(boxes, f32), 2) * (shape[axis + 1] - 1);
    const Value first = slice(edges, 1, axis, 1);
    const Value last = slice(edges, 1, axis + 2, 1);
    const Value along = size > 1 ? iota(*x.graph, size, f32, 1) / (size - 1) : x.graph->fill(f32, {size, 1}, 0.5);
    const Value positions = first * (1 - along) + last * along;
    inside[axis] = logical_and(greater_equal(positions, 0), less_equal(positions, shape[axis + 1] - 1));
    taps[axis] = detail::sampling_taps(positions, inside[axis], options.nearest);
  }
  const Value real = is_float(x.dtype()) ? x : cast(x, f32);
  const Value images = options.images ? gather(real, options.images) : broadcast_to(real, shape.with(0, boxes.dim(0)));
  const Value crops = detail::resample(images, taps[0], taps[1]);
  if (options.outside == 0) return crops;
  return where(logical_and(unsqueeze(inside[0], 2), unsqueeze(inside[1], 1)), crops, options.outside);
}

}  // namespace nnrt
