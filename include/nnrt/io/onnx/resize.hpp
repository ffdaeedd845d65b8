#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "nnrt/graph/layers/resize.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers Resize and Upsample. For each axis that changes, the host makes a table of the input pixels that each output
// pixel reads and of their weights. The primitive `Resample` then applies the tables of two axes at a time.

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

inline std::vector<ResizedAxis> resized_axes(const NodeLowering& n, bool cropped) {
  const Shape shape = n[0].shape();
  const auto reals = [&](std::size_t i) {
    return n.optional_input(i) ? n.known_input(i).to<float>() : std::vector<float>();
  };
  const Dims axes = n.has("axes") ? Dims(n.integers("axes")) : Dims::iota(shape.rank());
  const Dims sizes = n.dims(3);
  std::vector<float> scales(n.reals("scales").begin(), n.reals("scales").end());
  if (n.has("height_scale")) scales = {1, 1, n.real("height_scale"), n.real("width_scale")};
  if (scales.empty() && sizes.empty()) scales = reals(n.opset() < 11 ? 1 : 2);
  const std::vector<float> region = cropped ? reals(1) : std::vector<float>();
  if ((sizes.empty() ? std::ssize(scales) : sizes.rank()) != axes.rank() ||
      (cropped && std::ssize(region) != 2 * axes.rank())) {
    n.fail("the scales, sizes or region do not suit the axes ", axes);
  }
  for (int i = 0; i < sizes.rank(); ++i)
    scales.push_back(static_cast<float>(sizes[i]) / static_cast<float>(n[0].dim(axes[i])));
  const int asked = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const int policy = sizes.empty() ? 0 : asked;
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

/// The attributes that say how each output pixel is found.
struct ResizeRule {
  enum Rounding { prefer_floor, prefer_ceil, down, up };

  Interpolation mode;
  ResizedAxis::Mapping mapping = ResizedAxis::asymmetric;
  Rounding rounding;
  bool rounds_by_scale;  ///< before opset 11: up when shrinking, and down when enlarging
  bool antialias;
  bool exclude_outside;
  float cubic_coefficient;
  float outside;

  explicit ResizeRule(const NodeLowering& n)
      : mode(n.text("mode", "") == "bilinear"
                 ? Interpolation::linear
                 : static_cast<Interpolation>(n.choice("mode", {"nearest", "linear", "cubic"}))),
        rounding(static_cast<Rounding>(
            n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))),
        rounds_by_scale(n.opset() < 11 && !n.has("nearest_mode")),
        antialias(n.flag("antialias")),
        exclude_outside(n.flag("exclude_outside")),
        cubic_coefficient(n.real("cubic_coeff_a", -0.75F)),
        outside(n.real("extrapolation_value", 0)) {
    if (n.opset() < 11) return;
    mapping = static_cast<ResizedAxis::Mapping>(n.choice(
        "coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  }

  Taps taps(Graph& graph, const ResizedAxis& axis) const {
    if (!axis.changes()) {
      return make_taps(graph, axis.length, axis.size, {Interpolation::nearest},
                       [](std::int64_t i) { return static_cast<double>(i); });
    }
    const bool shrinks = axis.scale < 1;
    const Filter filter{mode, antialias && shrinks ? 1 / double{axis.scale} : 1, cubic_coefficient, exclude_outside};
    const Rounding way = !rounds_by_scale ? rounding : shrinks ? up : down;
    return make_taps(graph, axis.length, axis.size, filter, [&](std::int64_t i) {
      const double at = axis.position(mapping, i);
      if (mode != Interpolation::nearest) return at;
      // `make_taps` rounds down.
      return way == prefer_floor  ? std::ceil(at - 0.5)
             : way == prefer_ceil ? at + 0.5
             : way == down        ? at
                                  : std::ceil(at);
    });
  }

  /// Weights of ten bits, which `resample` gives to 16-bit integers as TFLite does, would be off by many steps.
  Value apply(Value image, const Taps& rows, const Taps& columns) const {
    const bool fine = mode != Interpolation::nearest && !is_float(image.dtype()) && size_of(image.dtype()) > 1;
    return fine ? resample_wide(image, rows, columns) : resample(image, rows, columns);
  }
};

inline Value lower_resize(const NodeLowering& n) {
  const ResizeRule rule(n);
  const ResizedAxis::Mapping mapping = rule.mapping;
  const std::vector<ResizedAxis> axes = resized_axes(n, mapping == ResizedAxis::crop);
  const auto taps = [&](const ResizedAxis& axis) { return rule.taps(n.graph(), axis); };
  Value y = n[0];
  const int rank = y.rank();
  if (rank == 4 && !axes[0].changes() && !axes[1].changes()) {
    y = to_channels_first(rule.apply(to_channels_last(y), taps(axes[2]), taps(axes[3])));
  } else {
    for (int axis = 0; axis < rank; ++axis) {
      if (!axes[axis].changes()) continue;
      const int count = axis + 1 < rank && axes[axis + 1].changes() ? 2 : 1;
      const ResizedAxis second = count == 2 ? axes[axis + 1] : ResizedAxis{};
      const Shape shape = y.shape();
      const Value image =
          reshape(y, {shape.product(0, axis), shape[axis], second.length, shape.product(axis + count, rank)});
      y = reshape(
          rule.apply(image, taps(axes[axis]), taps(second)),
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
    y = where(cast(mask, boolean), y, rule.outside);
  }
  return y;
}

}  // namespace nnrt::detail::onnx
