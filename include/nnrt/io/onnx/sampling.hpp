#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "nnrt/graph/layers/resize.hpp"
#include "nnrt/io/onnx/windows.hpp"

// Operators that read an image between its pixels.

namespace nnrt::detail::onnx {

/// How Resize changes one axis. Its arithmetic is in f32, as ONNX Runtime's is, since that decides ties.
struct ResizedAxis {
  enum Mapping { half_pixel, symmetric, pytorch, corners, asymmetric, shifted, crop };

  std::int64_t length = 1;
  std::int64_t size = 1;
  float scale = 1;
  float first = 0;  ///< of the region of interest
  float last = 1;

  bool changes() const { return size != length || scale != 1 || first != 0 || last != 1; }

  float position(Mapping mapping, std::int64_t index) const {
    const auto i = static_cast<float>(index);
    const auto from = static_cast<float>(length);
    const auto to = static_cast<float>(size);
    const float centered = (i + 0.5F) / scale - 0.5F;
    switch (mapping) {
      case half_pixel: return centered;
      case symmetric: return from / 2 * (1 - to / (scale * from)) + centered;
      case pytorch: return size > 1 ? centered : 0;
      case corners: return size > 1 ? i * (from - 1) / (to - 1) : 0;
      case asymmetric: return i / scale;
      case shifted: return (i + 0.5F) / scale;
      default: break;
    }
    return size > 1 ? first * (from - 1) + i * (last - first) * (from - 1) / (to - 1) : (first + last) * (from - 1) / 2;
  }
};

inline std::vector<ResizedAxis> resized_axes(const Call& n, bool cropped) {
  const Shape shape = n[0].shape();
  const auto reals = [&](std::size_t i) {
    return n.optional_input(i) ? n.known_input(i).to<float>() : std::vector<float>();
  };
  const Dims axes = n.has("axes") ? Dims(n.integers("axes")) : Dims::iota(shape.rank());
  const Dims sizes = n.dims(3);
  std::vector<float> scales(n.reals("scales").begin(), n.reals("scales").end());
  if (scales.empty() && sizes.empty()) scales = reals(n.opset() < 11 ? 1 : 2);
  const std::vector<float> region = cropped ? reals(1) : std::vector<float>();
  if ((sizes.empty() ? std::ssize(scales) : sizes.rank()) != axes.rank() ||
      (cropped && std::ssize(region) != 2 * axes.rank())) {
    n.fail("the scales, sizes or region do not suit the axes ", axes);
  }
  for (int i = 0; i < sizes.rank(); ++i)
    scales.push_back(static_cast<float>(sizes[i]) / static_cast<float>(n[0].dim(axes[i])));
  const int policy = sizes.empty() ? 0 : n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != 0) scales.assign(scales.size(), policy == 1 ? std::ranges::min(scales) : std::ranges::max(scales));

  std::vector<ResizedAxis> all;
  for (const std::int64_t length : shape) all.push_back({length, length});
  for (int i = 0; i < axes.rank(); ++i) {
    ResizedAxis& axis = all[resolve_axis(n[0], axes[i])];
    if (!(scales[i] > 0)) n.fail("a scale or size is not positive");
    axis.scale = scales[i];
    const float exact = axis.scale * static_cast<float>(axis.length);
    axis.size = sizes.empty() ? convert<std::int64_t>(exact)
                : policy == 0 ? sizes[i]
                              : convert<std::int64_t>(exact + 0.5F);
    if (cropped) axis = {axis.length, axis.size, axis.scale, region[i], region[i + axes.rank()]};
  }
  return all;
}

inline Taps resize_taps(const Call& n, const ResizedAxis& axis, ResizedAxis::Mapping mapping, Interpolation mode) {
  if (!axis.changes()) {
    return make_taps(n.graph(), axis.length, axis.size, {Interpolation::nearest},
                     [](std::int64_t i) { return static_cast<double>(i); });
  }
  const bool widens = n.flag("antialias") && axis.scale < 1;
  const Filter filter{mode, widens ? 1 / double{axis.scale} : 1, n.real("cubic_coeff_a", -0.75F),
                      n.flag("exclude_outside")};
  const int rounding = n.opset() < 11
                           ? (axis.scale < 1 ? 3 : 2)
                           : n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  return make_taps(n.graph(), axis.length, axis.size, filter, [&](std::int64_t i) {
    const double at = axis.position(mapping, i);
    if (mode != Interpolation::nearest) return at;
    return rounding == 0 ? std::ceil(at - 0.5) : rounding == 1 ? at + 0.5 : rounding == 2 ? at : std::ceil(at);
  });
}

inline Value lower_resize(const Call& n) {
  const auto mode = static_cast<Interpolation>(n.choice("mode", {"nearest", "linear", "cubic"}));
  const auto mapping = n.opset() < 11
                           ? ResizedAxis::asymmetric
                           : static_cast<ResizedAxis::Mapping>(
                                 n.choice("coordinate_transformation_mode",
                                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  const std::vector<ResizedAxis> axes = resized_axes(n, mapping == ResizedAxis::crop);
  const auto taps = [&](const ResizedAxis& axis) { return resize_taps(n, axis, mapping, mode); };
  Value y = n[0];
  const int rank = y.rank();
  if (rank == 4 && !axes[0].changes() && !axes[1].changes()) {
    y = to_channels_first(resample(to_channels_last(y), taps(axes[2]), taps(axes[3])));
  } else {
    for (int axis = 0; axis < rank; ++axis) {
      if (!axes[axis].changes()) continue;
      const int count = axis + 1 < rank && axes[axis + 1].changes() ? 2 : 1;
      const ResizedAxis second = count == 2 ? axes[axis + 1] : ResizedAxis{};
      const Shape shape = y.shape();
      const Value image =
          reshape(y, {shape.product(0, axis), shape[axis], second.length, shape.product(axis + count, rank)});
      y = reshape(
          resample(image, taps(axes[axis]), taps(second)),
          shape.slice(0, axis) + Shape{axes[axis].size, second.size}.slice(0, count) + shape.slice(axis + count));
      axis += count - 1;
    }
  }
  for (int axis = 0; axis < rank && mapping == ResizedAxis::crop; ++axis) {
    std::vector<std::uint8_t> inside;
    for (std::int64_t i = 0; i < axes[axis].size && axes[axis].changes(); ++i) {
      const float at = axes[axis].position(mapping, i);
      inside.push_back(at >= 0 && at <= static_cast<float>(axes[axis].length - 1) ? 1 : 0);
    }
    if (std::ranges::count(inside, 0) == 0) continue;
    const Value mask = n.graph().literal(Shape::filled(rank, 1).with(axis, std::ssize(inside)), inside);
    y = where(cast(mask, boolean), y, n.real("extrapolation_value", 0));
  }
  return y;
}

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
    const auto near = [](Value x) { return (x * 1.25F - 2.25F) * x * x + 1; };
    const auto far = [](Value x) { return (((x - 5) * x + 8) * x - 4) * -0.75F; };
    const Value low = floor(at);
    const Value t = at - low;
    std::vector<Taps> all{{low, 1 - t}, {low + 1, t}};
    if (mode == Interpolation::nearest) all = {{round(at), at.graph->fill(f32, at.shape(), 1)}};
    if (mode == Interpolation::cubic)
      all = {{low - 1, far(t + 1)}, {low, near(t)}, {low + 1, near(1 - t)}, {low + 2, far(2 - t)}};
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
    Value total;
    for (const Taps& point : points) {
      total = add_bias(cast(gather(pixels, point.indices, 1, 1), f32) * unsqueeze(point.weights, -1), total);
    }
    return cast(total, image.dtype());
  }
};

inline Value lower_grid_sample(const Call& n) {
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

inline Value lower_affine_grid(const Call& n) {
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

inline Value lower_roi_align(const Call& n) {
  n.choice("mode", {"avg"});
  const std::int64_t samples = n.integer("sampling_ratio", 0);
  if (samples < 1) n.unsupported("an adaptive sampling_ratio");
  const bool half =
      n.opset() >= 16 && n.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const Value edges = unsqueeze(cast(n[1], f32), 2) * n.real("spatial_scale", 1) - (half ? 0.5F : 0);
  const auto taps = [&](int column, std::int64_t length, std::int64_t size) {
    const Value start = slice(edges, 1, column, 1);
    const Value extent = slice(edges, 1, column + 2, 1) - start;
    const Value along = iota(n.graph(), size, f32, 1) + (iota(n.graph(), samples, f32) + 0.5F) / samples;
    const Value at = start + along * ((half ? extent : maximum(extent, 1)) / size);
    return sampling_taps(at, logical_and(greater_equal(at, -1), less_equal(at, length)), false);
  };
  return to_channels_first(resample(gather(to_channels_last(n[0]), n[2]),
                                    taps(1, n[0].dim(2), n.integer("output_height", 1)),
                                    taps(0, n[0].dim(3), n.integer("output_width", 1))));
}

/// Gathers each displaced tap, and then convolves them as the channels of one pixel.
inline Value lower_deform_conv(const Call& n) {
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
inline Value lower_col2im(const Call& n) {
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
    {"AffineGrid", lower_affine_grid},
    {"Col2Im", lower_col2im},
    {"DeformConv", lower_deform_conv, "2 spatial axes"},
    {"GridSample", lower_grid_sample},
    {"Resize", lower_resize},
    {"RoiAlign", lower_roi_align, "averaging, with a fixed sampling_ratio"},
    {"Upsample", lower_resize},
};

}  // namespace nnrt::detail::onnx
