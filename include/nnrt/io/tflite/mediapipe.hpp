#pragma once

// Lowers the custom operators of MediaPipe's models: the pooling, unpooling and transposed convolution of its
// segmenters, and the three operators with which its face mesh cuts the lips and eyes out of a feature map.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "nnrt/io/tflite/flex_map.hpp"
#include "nnrt/io/tflite/windows.hpp"

namespace nnrt::detail::tflite {

/// The options of the first three operators are not a FlexBuffer, but the bytes of one of TFLite's C structures.
template <class Structure>
Structure stored_options(const TfliteCall& n) {
  Structure options{};
  if (n.custom_options().size() < sizeof(options)) n.fail("the options are too short");
  std::memcpy(&options, n.custom_options().data(), sizeof(options));
  return options;
}

struct StoredStrides {
  std::int32_t padding;
  std::int32_t stride_w;
  std::int32_t stride_h;

  /// These structures count from 1 for "same", while the schema counts from 0.
  Padding rule() const { return padding == 1 ? Padding::same() : Padding(); }
};

struct StoredPool {
  StoredStrides strides;
  std::int32_t filter_width;
  std::int32_t filter_height;
  std::int32_t activation;
};

/// With "same" padding, the result is cropped by as much as a plain convolution would pad an image of the input's
/// size. So it is not always the input times the stride: 5 pixels at stride 2 give 9.
inline Value lower_transpose_bias(const TfliteCall& n) {
  const auto stored = stored_options<StoredStrides>(n);
  ConvOptions options{{stored.stride_h, stored.stride_w}, stored.rule(), 1, 1, n.optional(2)};
  const op::Window window = make_conv(require_rank(n[0], 4), n[1], options).window;
  options.padding = {{window.before[1], window.before[2]}, {window.after[1], window.after[2]}};
  return convolve<op::ConvTranspose>(n, 0, n.operand(1), options, no_activation);
}

/// Gives the maxima, and as a float the position of each in its window: row * width + column + 0.1. Among equal values
/// the first wins.
inline Results lower_pool_with_argmax(const TfliteCall& n) {
  const auto [strides, width, height, activation] = stored_options<StoredPool>(n);
  const Value x = require_float(require_rank(n[0], 4));
  const PoolOptions options{{height, width}, {strides.stride_h, strides.stride_w}, strides.rule()};
  const Shape shape = max_pool(x, options).shape();
  const op::Window window = make_window(x, options.size, options.stride, 1, options.padding);
  const Value padded = pad(x, {0, window.before[1], window.before[2], 0}, {0, window.after[1], window.after[2], 0},
                           PadMode::constant, -infinity);
  const auto at = [&](std::int64_t tap) {
    const Value rows = slice(padded, 1, tap / window.size[2], shape[1], window.stride[1]);
    return slice(rows, 2, tap % window.size[2], shape[2], window.stride[2]);
  };
  constexpr float fraction = 0.1F;
  Value best = at(0);
  Value position = n.graph().fill(x.dtype(), shape, fraction);
  for (std::int64_t tap = 1; tap < window.taps(); ++tap) {
    const Value candidate = at(tap);
    position = where(greater(candidate, best), static_cast<float>(tap) + fraction, position);
    best = maximum(best, candidate);
  }
  return {activate(n, best, activation), position};
}

/// Turns each pixel into a window of zeros, with the pixel's value at the position that input 1 gives.
inline Value lower_unpooling(const TfliteCall& n) {
  const auto [strides, width, height, activation] = stored_options<StoredPool>(n);
  if (strides.stride_w != width || strides.stride_h != height) n.unsupported("a stride other than the window's size");
  if (!is_float(n[1].dtype())) n.unsupported("the form whose indices are ", n[1].dtype());
  if (width < 1 || height < 1) n.fail("the window is empty");
  const Shape shape = require_rank(n[0], 4).shape();
  const Shape spread{shape[0], shape[1], 1, shape[2], 1, shape[3]};
  const Value taps = reshape(iota(n.graph(), std::int64_t{height} * width), {height, 1, width, 1});
  const Value y = where(equal(cast(reshape(n[1], spread), i32), taps), reshape(n[0], spread), 0);
  return reshape(y, {shape[0], shape[1] * height, shape[2] * width, shape[3]});
}

/// The x and the y of points, as two tensors that broadcast together.
struct Points {
  Value x;
  Value y;

  Points rotated(Value cosine, Value sine) const { return {x * cosine - y * sine, x * sine + y * cosine}; }

  /// Applies the first two rows of `matrices` [N, 4, 4] to points of the shape [N, count] that lie in the plane z = 0.
  Points transformed(Value matrices) const {
    const Value entries = reshape(matrices, {-1, 16});
    const auto row = [&](int first) {
      return x * slice(entries, 1, first, 1) + y * slice(entries, 1, first + 1, 1) + slice(entries, 1, first + 3, 1);
    };
    return {row(0), row(4)};
  }
};

/// The height and the width of a crop, from an operator's options.
inline std::array<std::int32_t, 2> crop_size(const TfliteCall& n, const FlexMap& options) {
  const auto height = convert<std::int32_t>(options.number("output_height").value_or(0));
  const auto width = convert<std::int32_t>(options.number("output_width").value_or(0));
  if (height < 1 || width < 1) n.fail("'output_height' and 'output_width' must be given, and positive");
  return {height, width};
}

/// From landmarks [N, count, 3], makes the matrices [N, 4, 4] that map the pixels of a crop to the image. The crop is
/// turned so that the line between two of the landmarks lies at a given angle. It covers the bounding box of a subset
/// of the landmarks, enlarged about its centre.
inline Value lower_landmarks_to_matrix(const TfliteCall& n) {
  const FlexMap options(n.custom_options());
  const std::vector<double> subset = options.numbers("subset_idxs");
  if (subset.empty()) n.unsupported("version 1, which has no 'subset_idxs',");
  const auto number = [&](const char* key) { return options.number(key).value_or(0); };
  const auto [height, width] = crop_size(n, options);
  const Value landmarks = require_rank(n[0], 3);
  const auto points = [&](const std::vector<double>& which) {
    std::vector<std::int32_t> indices;
    for (const double entry : which) {
      const auto index = convert<std::int32_t>(entry);
      if (index < 0 || index >= landmarks.dim(1))
        n.fail("the landmark ", index, " is out of range for ", landmarks.shape());
      indices.push_back(index);
    }
    const Value chosen = gather(landmarks, n.graph().literal({std::ssize(indices)}, indices), 1);
    return Points{select(chosen, 2, 0), select(chosen, 2, 1)};
  };
  const Points left = points({number("left_rotation_idx")});
  const Points right = points({number("right_rotation_idx")});
  const Value angle = apply(Fn::atan2, {right.y - left.y, right.x - left.x}) - number("target_rotation_radians");
  const Value cosine = cos(angle);
  const Value sine = sin(angle);

  const Points upright = points(subset).rotated(cosine, -sine);
  const auto corner = [&](Reduction kind) {
    return Points{reduce(upright.x, kind, {1}, true), reduce(upright.y, kind, {1}, true)};
  };
  const Points low = corner(Reduction::min);
  const Points high = corner(Reduction::max);
  const Points size{(high.x - low.x) * number("scale_x"), (high.y - low.y) * number("scale_y")};
  const Points origin = Points{(low.x + high.x - size.x) / 2, (low.y + high.y - size.y) / 2}.rotated(cosine, sine);
  const Points pixel{size.x / width, size.y / height};

  const Value zero = n.graph().fill(angle.dtype(), angle.shape(), 0);
  const Value one = n.graph().fill(angle.dtype(), angle.shape(), 1);
  // clang-format off
  return reshape(concat({cosine * pixel.x, -sine * pixel.y,  zero, origin.x,
                         sine * pixel.x,   cosine * pixel.y, zero, origin.y,
                         zero,             zero,             one,  zero,
                         zero,             zero,             zero, one}, 1), {-1, 4, 4});
  // clang-format on
}

/// Cuts a crop out of an image. The matrix of input 1 maps the centre of each of the crop's pixels to the image, which
/// is interpolated there. A point outside the centres of the image's border pixels gives zero.
inline Value lower_transform_tensor(const TfliteCall& n) {
  const auto [height, width] = crop_size(n, FlexMap(n.custom_options()));
  const Shape shape = require_float(require_rank(n[0], 4)).shape();
  const Value numbers = iota(n.graph(), std::int64_t{height} * width);
  const auto centres = [&](Value index) { return cast(index, n[1].dtype()) + 0.5F; };
  const Points mapped = Points{centres(floor_mod(numbers, width)), centres(numbers / width)}.transformed(n[1]);

  /// The two neighbours of each point along one axis, and the weight of the second.
  struct Neighbours {
    Value first, second, weight, inside;
  };
  const auto neighbours = [](Value centre, std::int64_t size) {
    const Value exact = centre - 0.5F;
    const Value clamped = clamp(exact, 0, size - 1);
    const Value first = cast(clamped, i32);
    return Neighbours{first, minimum(first + 1, size - 1), unsqueeze(clamped - floor(clamped), 2),
                      equal(exact, clamped)};
  };
  const Neighbours rows = neighbours(mapped.y, shape[1]);
  const Neighbours columns = neighbours(mapped.x, shape[2]);
  const Value pixels = reshape(n[0], {shape[0], shape[1] * shape[2], shape[3]});
  const auto blend = [](Value a, Value b, Value weight) { return a * (1 - weight) + b * weight; };
  const auto along_row = [&](Value row) {
    const auto at = [&](Value column) { return gather(pixels, row * shape[2] + column, 1, 1); };
    return blend(at(columns.first), at(columns.second), columns.weight);
  };
  const Value inside = unsqueeze(logical_and(rows.inside, columns.inside), 2);
  const Value y = where(inside, blend(along_row(rows.first), along_row(rows.second), rows.weight), 0);
  return reshape(y, {shape[0], height, width, shape[3]});
}

/// Maps landmarks [N, count, 2 or 3] from a crop back to the image, by the matrix of input 1. Their depth is kept.
inline Value lower_transform_landmarks(const TfliteCall& n) {
  if (n[0].rank() == 4) n.unsupported("version 1, whose landmarks have four axes,");
  const std::int64_t dimensions = require_rank(n[0], 3).dim(2);
  if (dimensions != 2 && dimensions != 3) n.fail("the landmarks ", n[0].shape(), " do not have 2 or 3 coordinates");
  const auto [x, y] = Points{select(n[0], 2, 0), select(n[0], 2, 1)}.transformed(n[1]);
  return dimensions == 2 ? stack({x, y}, 2) : stack({x, y, select(n[0], 2, 2)}, 2);
}

inline constexpr OperatorRow mediapipe_operators[] = {
    {"Convolution2DTransposeBias", computed, lower_transpose_bias, "MediaPipe's custom operator"},
    {"Landmarks2TransformMatrix", refused, lower_landmarks_to_matrix, "MediaPipe's custom operator, in version 2"},
    {"MaxPoolingWithArgmax2D", refused, lower_pool_with_argmax, "MediaPipe's custom operator"},
    {"MaxUnpooling2D", refused, lower_unpooling, "MediaPipe's custom operator; the stride is the window's size"},
    {"TransformLandmarks", refused, lower_transform_landmarks, "MediaPipe's custom operator, in version 2"},
    {"TransformTensorBilinear", refused, lower_transform_tensor, "MediaPipe's custom operator"},
};

}  // namespace nnrt::detail::tflite
