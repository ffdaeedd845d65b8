#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "nnrt/io/onnx/resize.hpp"
#include "nnrt/io/onnx/windows.hpp"

// Lowers the operators that read an image between its pixels, at positions that the graph itself computes.

namespace nnrt::detail::onnx {

/// Reads an image [N, spatial..., C] at positions that the graph computes: one gather for each corner of the filter.
struct PointSampler {
  enum Outside { zeros, border, reflection };

  Interpolation mode = Interpolation::linear;
  Outside outside = zeros;
  bool corners = false;  ///< reflects about the centres of the outer pixels, not about their edges

  Value fold(Value at, std::int64_t length) const {
    if (outside == reflection && length > 1) {
      const float edge = corners ? 0 : 0.5F;
      const std::int64_t span = corners ? length - 1 : length;
      at = span - abs(floor_mod(at + edge, 2 * span) - span) - edge;
    }
    return clamp(at, 0, length - 1);
  }

  std::vector<Taps> taps(Value at, std::int64_t length) const {
    const auto inner = [](Value x) { return (x * 1.25F - 2.25F) * x * x + 1; };
    const auto outer = [](Value x) { return (((x - 5) * x + 8) * x - 4) * -0.75F; };
    const Value low = floor(at);
    const Value t = at - low;
    std::vector<Taps> all{{low, 1 - t}, {low + 1, t}};
    if (mode == Interpolation::nearest) all = {{round(at), at.graph->fill(f32, at.shape(), 1)}};
    if (mode == Interpolation::cubic)
      all = {{low - 1, outer(t + 1)}, {low, inner(t)}, {low + 1, inner(1 - t)}, {low + 2, outer(2 - t)}};
    for (auto& [index, weight] : all) {
      const Value folded = fold(index, length);
      if (outside == zeros) weight = where(equal(folded, index), weight, 0);
      index = cast(folded, i32);
    }
    return all;
  }

  /// `positions` has one f32 tensor [N, ...] for each spatial axis. Gives [N, ..., C].
  Value operator()(Value image, std::span<const Value> positions) const {
    std::vector<Taps> points = taps(positions[0], image.dim(1));
    for (int axis = 1; axis < std::ssize(positions); ++axis) {
      std::vector<Taps> longer;
      for (const Taps& tap : taps(positions[axis], image.dim(axis + 1))) {
        for (const Taps& point : points)
          longer.push_back({point.indices * image.dim(axis + 1) + tap.indices, point.weights * tap.weights});
      }
      points = longer;
    }
    const Value pixels = reshape(image, {image.dim(0), -1, image.dim(-1)});
    if (mode == Interpolation::nearest) {  // Nothing is computed, so integers keep all their bits.
      return where(unsqueeze(equal(points[0].weights, 0), -1), 0, gather(pixels, points[0].indices, 1, 1));
    }
    Value total;
    for (const Taps& point : points) {
      total = add_bias(cast(gather(pixels, point.indices, 1, 1), f32) * unsqueeze(point.weights, -1), total);
    }
    return cast(total, image.dtype());
  }
};

inline Value lower_grid_sample(const NodeLowering& n) {
  constexpr Interpolation modes[] = {Interpolation::linear, Interpolation::linear, Interpolation::nearest,
                                     Interpolation::cubic, Interpolation::cubic};
  const PointSampler sampler{
      modes[n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
      static_cast<PointSampler::Outside>(n.choice("padding_mode", {"zeros", "border", "reflection"})),
      n.flag("align_corners")};
  const int axes = n[0].rank() - 2;
  if (axes < 1 || axes > 3 || n[1].dim(-1) != axes) n.fail("the grid ", n[1].shape(), " does not suit the input");
  Results positions;
  for (int axis = 0; axis < axes; ++axis) {
    const std::int64_t length = n[0].dim(axis + 2);
    const Value unit = cast(select(n[1], -1, axes - 1 - axis), f32) + 1;
    const Value at = sampler.corners ? unit / 2 * (length - 1) : (unit * length - 1) / 2;
    const bool folds = sampler.outside != PointSampler::zeros && sampler.mode != Interpolation::cubic;
    positions.push_back(folds ? sampler.fold(at, length) : at);
  }
  return to_channels_first(sampler(to_channels_last(n[0]), positions));
}

inline Value lower_affine_grid(const NodeLowering& n) {
  const Shape size = n.dims(1).slice(2);
  Results coordinates;
  for (int axis = size.rank() - 1; axis >= 0; --axis) {
    const Value i = iota(n.graph(), size[axis], f32, size.rank() - 1 - axis) * 2;
    const Value at = n.flag("align_corners") ? i / std::max<std::int64_t>(size[axis] - 1, 1) : (i + 1) / size[axis];
    coordinates.push_back(broadcast_to(at - 1, size));
  }
  coordinates.push_back(n.graph().fill(f32, size, 1));
  const Value points = cast(flatten(stack(coordinates, -1), -1), n[0].dtype());
  return reshape(nnrt::matmul(points, transpose(n[0], {0, 2, 1})), Shape{n[0].dim(0)} + size + Shape{size.rank()});
}

/// The largest of the weighted taps along `axis` of images [N, H, W, C]. `taps` are [N, size, count].
inline Value largest_tap(Value images, const Taps& taps, int axis) {
  const Shape shape = Shape{taps.weights.dim(0)} + Shape::filled(axis - 1, 1) + taps.weights.shape().slice(1) +
                      Shape::filled(3 - axis, 1);
  return reduce(gather(images, taps.indices, axis, 1) * reshape(taps.weights, shape), Reduction::max, {axis + 1});
}

/// The most samples that any box asks for, as a power of two so that few plans serve all boxes.
inline std::int64_t most_samples(const NodeLowering& n, Value wanted) {
  const Value most = clamp(reduce(cast(wanted, i32), Reduction::max, {0, 1, 2}), 1, 1 << 24);
  const Value powers = apply(Fn::shift_left, {1, iota(n.graph(), 24)});
  return std::int64_t{1} << n.network().evaluate(sum(cast(less(powers, most), i32), {0})).values<std::int32_t>()[0];
}

/// Gives each box the pixels of its image x [N, H, W, C] that its taps read, and points the taps at them. That is the
/// whole image only where the taps are more than its pixels.
inline Value pixels_of_boxes(Value x, Value images, Taps& rows, Taps& columns) {
  const auto count = [](const Taps& taps) { return taps.indices.dim(1) * taps.indices.dim(2); };
  if (count(rows) >= x.dim(1) * x.dim(2) / std::max<std::int64_t>(count(columns), 1)) return gather(x, images);
  const auto take = [&](Taps& taps, int axis) {
    const Value places = flatten(clamp(taps.indices, 0, x.dim(axis) - 1));
    const Shape shape = taps.indices.shape();
    taps.indices = broadcast_to(reshape(iota(*x.graph, count(taps)), shape.with(0, 1)), shape);
    return places;
  };
  const Value lines = unsqueeze(cast(images, i32), 1) * x.dim(1) + take(rows, 1);
  return gather(flatten(x, 3), unsqueeze(lines, 2) * x.dim(2) + unsqueeze(take(columns, 2), 1));
}

inline Value lower_roi_align(const NodeLowering& n) {
  const bool largest = n.choice("mode", {"avg", "max"}) == 1;
  const std::int64_t ratio = n.integer("sampling_ratio", 0);
  const bool half =
      n.opset() >= 16 && n.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const Value edges = unsqueeze(cast(n[1], f32), 2) * n.real("spatial_scale", 1) - (half ? 0.5F : 0);

  // Gives the taps of one axis. Without a ratio, a box has one sample for each pixel of a bin. All boxes get as many
  // taps as the largest needs: a box repeats its last sample, and for an average the repeats count for nothing.
  const auto taps = [&](int column, std::int64_t length, std::int64_t size) {
    const Value start = slice(edges, 1, column, 1);
    const Value extent = slice(edges, 1, column + 2, 1) - start;
    const Value bin = (half ? extent : maximum(extent, 1)) / size;
    const Value own = ratio > 0 ? n.graph().fill(f32, {}, ratio) : ceil(bin);
    const std::int64_t samples = ratio > 0 ? ratio : most_samples(n, own);
    const Value counted = iota(n.graph(), samples, f32);
    const Value sample = largest ? minimum(counted, own - 1) : counted;
    const Value at = start + (iota(n.graph(), size, f32, 1) + (sample + 0.5F) / maximum(own, 1)) * bin;
    const Value taken = logical_and(greater_equal(sample, 0), less(sample, own));
    const Value inside = logical_and(taken, logical_and(greater_equal(at, -1), less_equal(at, length)));
    Taps found = sampling_taps(largest ? clamp(at, 0, length - 1) : at, inside, false);
    found.weights = found.weights * (largest ? Argument(samples) : samples / maximum(own, 1));
    return found;
  };
  Taps rows = taps(1, n[0].dim(2), n.integer("output_height", 1));
  Taps columns = taps(0, n[0].dim(3), n.integer("output_width", 1));
  const Value images = pixels_of_boxes(to_channels_last(require_rank(n[0], 4)), n[2], rows, columns);
  if (!largest) return to_channels_first(resample(images, rows, columns));

  // ONNX takes the largest of the weighted corners, not of the interpolated samples. No weight is negative, so that can
  // be done one axis at a time.
  return to_channels_first(cast(largest_tap(largest_tap(cast(images, f32), rows, 1), columns, 2), n[0].dtype()));
}

/// Gathers each displaced tap, and then convolves them as the channels of one pixel.
inline Value lower_deform_conv(const NodeLowering& n) {
  const Value x = to_channels_last(require_rank(n[0], 4));
  const Value filter = n[1];
  const ConvOptions options = conv_options(n);
  const Value plain = conv(x, to_channels_last(filter), options);
  const op::Window window = plain.made_by<op::Conv>().value().window;
  const std::int64_t groups = n.integer("offset_group", 1);
  const std::int64_t depth = divide(x, x.dim(3), groups);
  const Shape places{x.dim(0) * groups, window.size[1], window.size[2], plain.dim(1), plain.dim(2)};
  const Value offsets = reshape(cast(n[2], f32), places.slice(0, 3) + Shape{2} + places.slice(3));
  Results positions;
  for (int axis = 1; axis < 3; ++axis) {
    const Value tap = iota(n.graph(), places[axis], f32, 4 - axis) * window.dilation[axis];
    const Value pixel = iota(n.graph(), places[axis + 2], f32, 2 - axis) * window.stride[axis];
    positions.push_back(select(offsets, 3, axis - 1) + (tap + pixel - window.before[axis]));
  }
  Value taps = PointSampler{}(to_channels_last(reshape(n[0], {places[0], depth, x.dim(1), x.dim(2)})), positions);
  if (n.optional_input(4)) taps = taps * reshape(n[4], places + Shape{1});
  const Value columns = rearrange(taps, {x.dim(0), groups, window.taps(), places.product(3, 5), depth}, {0, 3, 1, 4, 2},
                                  plain.shape().with(3, -1));
  const Value weights = reshape(filter, {filter.dim(0), 1, 1, -1});
  return to_channels_first(conv(columns, weights, {.groups = options.groups, .bias = n.optional_input(3)}));
}

/// Adds each column back where a convolution's window would have read it.
inline Value lower_col2im(const NodeLowering& n) {
  const Shape image = n.dims(1);
  PoolOptions options{n.dims(2), per_axis(n, "strides"), padding_of(n), per_axis(n, "dilations")};
  const Value numbers = reshape(iota(n.graph(), image.elements()), Shape{1} + image + Shape{1});
  const Value windows = pooling_windows(numbers, max_pool(numbers, options), image.elements());
  const Value places = reshape(move_axis(windows, -1, 0), {-1, 1});
  const Value columns = transpose(reshape(n[0], {-1, places.dim(0)}), {1, 0});
  const Value zeros = n.graph().fill(columns.dtype(), {image.elements(), columns.dim(1)}, 0);
  return reshape(transpose(scatter_nd(zeros, places, columns, ScatterKind::add), {1, 0}),
                 Shape{n[0].dim(0), -1} + image);
}

inline constexpr Operator sampling_operators[] = {
    {"AffineGrid", lower_affine_grid}, {"Col2Im", lower_col2im}, {"DeformConv", lower_deform_conv, "2 spatial axes"},
    {"GridSample", lower_grid_sample}, {"Resize", lower_resize}, {"RoiAlign", lower_roi_align},
    {"Upsample", lower_resize},
};

}  // namespace nnrt::detail::onnx
