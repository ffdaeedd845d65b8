#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "nnrt/eval/windows.hpp"
#include "nnrt/io/tosa/arithmetic.hpp"

// Convolutions, matrix products and pooling. Each gives nothing where it has no lowering.

namespace nnrt::detail::tosa {

/// An image or a filter with at least two spatial axes.
inline Shape planar(const Shape& shape) { return shape.rank() == 3 ? Shape{shape[0], 1} + shape.slice(1) : shape; }

/// The entries of `extent` for the spatial axes of `image`.
inline Dims spatial(const op::Extent& extent, const Shape& image) { return Dims(extent).slice(5 - image.rank()); }

/// A window's input as TOSA wants it: the last window must end just where the padding does.
struct Fitted {
  Wire image;
  Dims padding;  ///< before and after, for each spatial axis

  Fitted(Wire x, const op::Window& window, const Shape& output) {
    Shape used = x.shape();
    for (int axis = 5 - used.rank(); axis < 3; ++axis) {
      const std::int64_t end = (output[axis - 4] - 1) * window.stride[axis] + window.reach(axis) - window.before[axis];
      used[axis - 4] = std::clamp<std::int64_t>(end, 0, used[axis - 4]);
      padding = padding + Dims{window.before[axis], end - used[axis - 4]};
    }
    image = slice(x, Dims::filled(used.rank(), 0), used);
  }
};

inline bool can_multiply(const op::Product& op, Wire a, Wire b) {
  const auto suits = [](DType type, std::int32_t zero) {
    return type == f32 || (is_byte(type) && zero >= lowest(type).integer && zero <= highest(type).integer);
  };
  return suits(a.dtype(), op.input_zero) && suits(b.dtype(), op.weight_zero);
}

inline Wire zero_point(Wire x, std::int32_t zero) { return x.program->fill(x.dtype(), {1}, zero); }

/// Any of TOSA's convolutions, with a bias of zeros. `geometry` holds the leading fields.
inline Wire convolve(Code code, const op::Conv& op, Wire x, Wire filter, const Shape& shape,
                     std::vector<Field> geometry) {
  const DType sum = compute_type(x.dtype());
  geometry.emplace_back(false);
  geometry.emplace_back(type_code(sum));
  const Wire bias = x.program->fill(sum, {shape[-1]}, 0);
  return emit(code, {sum, shape}, {x, filter, bias, zero_point(x, op.input_zero), zero_point(filter, op.weight_zero)},
              std::move(geometry));
}

/// Joins `one(channels, filters, shape)` of each group.
template <class One>
Wire by_groups(std::int64_t groups, Wire x, Wire filter, const Shape& shape, One one) {
  const std::int64_t depth = filter.shape()[-1];
  const std::int64_t filters = shape[-1] / groups;
  std::vector<Wire> parts;
  for (std::int64_t group = 0; group < groups; ++group) {
    parts.push_back(
        one(slice(x, -1, group * depth, depth), slice(filter, 0, group * filters, filters), shape.with(-1, filters)));
  }
  return concat(parts, shape.rank() - 1);
}

inline std::optional<Wire> lower(const op::Conv& op, Wire x, Wire filter, const Shape& result) {
  if (!can_multiply(op, x, filter)) return {};
  const Shape shape = planar(result);
  const auto [image, padding] = Fitted(reshape(x, planar(x.shape())), op.window, shape);
  const std::vector<Field> geometry{padding, spatial(op.window.stride, shape), spatial(op.window.dilation, shape)};
  const Shape taps = planar(filter.shape());
  if (op.groups > 1 && taps[-1] == 1 && shape.rank() == 4) {
    const Wire planes = transpose(reshape(filter, {op.groups, taps[0] / op.groups, taps[1], taps[2]}), {2, 3, 0, 1});
    return reshape(convolve(Code::depthwise_conv2d, op, image, planes, shape, geometry), result);
  }
  const auto one = [&](Wire channels, Wire filters, const Shape& part) {
    return convolve(shape.rank() == 4 ? Code::conv2d : Code::conv3d, op, channels, filters, part, geometry);
  };
  return reshape(by_groups(op.groups, image, reshape(filter, taps), shape, one), result);
}

inline std::optional<Wire> lower(const op::ConvTranspose& op, Wire x, Wire filter, const Shape& result) {
  if (!can_multiply(op, x, filter) || result.rank() == 5) return {};
  const op::Window& window = op.window;
  const Shape shape = planar(result);
  filter = reshape(filter, planar(filter.shape()));
  Shape uncropped = shape;
  Dims starts = Dims::filled(4, 0);
  Dims growth;
  for (int axis = 1; axis < 3; ++axis) {
    if (const std::int64_t gap = window.dilation[axis]; gap > 1) {  // TOSA has no dilation here: spread the taps
      const Dims none = Dims::filled(4, 0);
      filter = take_each(pad(filter, none, none.with(axis, 1), op.weight_zero), axis, window.reach(axis),
                         [&](std::int64_t i) { return i % gap == 0 ? i / gap : window.size[axis]; });
    }
    // The operator itself crops less than one filter's length.
    const std::int64_t before = std::min(window.before[axis], window.reach(axis) - 1);
    const std::int64_t after = std::min(window.after[axis], window.reach(axis) - 1);
    growth = growth + Dims{-before, -after};
    starts[axis] = window.before[axis] - before;
    uncropped[axis] += starts[axis] + window.after[axis] - after;
  }
  const auto one = [&](Wire channels, Wire filters, const Shape& part) {
    return convolve(Code::transpose_conv2d, op, channels, filters, part, {growth, spatial(window.stride, shape)});
  };
  return reshape(slice(by_groups(op.groups, reshape(x, planar(x.shape())), filter, uncropped, one), starts, shape),
                 result);
}

inline std::optional<Wire> lower(const op::MatMul& op, Wire a, Wire b, const Shape& result) {
  if (!can_multiply(op, a, b)) return {};
  const std::int64_t depth = a.shape()[-1];
  const Shape batch = result.slice(0, b.shape().rank() - 2);
  const std::int64_t count = batch.elements();
  const std::int64_t rows = result.product(batch.rank(), result.rank() - 1);
  a = reshape(broadcast(a, result.with(-1, depth)), {count, rows, depth});
  b = reshape(broadcast(b, batch + Shape{depth, result[-1]}), {count, depth, result[-1]});
  const TensorType type{compute_type(a.dtype()), {count, rows, result[-1]}};
  return reshape(emit(Code::matmul, type, {a, b, zero_point(a, op.input_zero), zero_point(b, op.weight_zero)}), result);
}

/// What an average divides each pixel by.
inline Tensor tap_counts(const op::Pool& op, const Shape& image, const Shape& result) {
  Tensor counts(i32, result.with(0, 1).with(-1, 1));
  std::int64_t pixel = 0;
  for (std::int32_t& count : counts.values<std::int32_t>()) {
    std::int64_t inside = 0;
    const std::int64_t padded = eval::for_each_tap(op.window, result, pixel++, image, [&](auto, auto) { ++inside; });
    count = static_cast<std::int32_t>(std::max<std::int64_t>(op.kind == op::Pool::average ? inside : padded, 1));
  }
  return counts;
}

/// Any pooling, by gathering and reducing the windows of one axis after another.
inline Wire pool_by_axes(const op::Pool& op, Wire x, const Shape& result) {
  const op::Window& window = op.window;
  const bool largest = op.kind == op::Pool::max;
  const Dims none = Dims::filled(result.rank(), 0);
  Wire y = widen(x);
  for (int axis = 1; axis < result.rank() - 1; ++axis) {
    const int side = axis + 4 - result.rank();
    const std::int64_t size = window.size[side];
    const Shape shape = y.shape();
    const auto source = [&](std::int64_t i) {
      const std::int64_t at = i / size * window.stride[side] + i % size * window.dilation[side] - window.before[side];
      return at >= 0 && at < shape[axis] ? at : shape[axis];
    };
    y = take_each(pad(y, none, none.with(axis, 1), largest ? lowest(x.dtype()) : 0), axis, result[axis] * size, source);
    y = reshape(y, {shape.product(0, axis) * result[axis], size, shape.product(axis + 1, shape.rank())});
    y = reshape(reduce(largest ? Code::reduce_max : Code::reduce_sum, y, 1), shape.with(axis, result[axis]));
  }
  if (op.kind == op::Pool::sum) return y;
  if (largest) return retype(y, x.dtype());
  const Wire counts = retype(x.program->constant(tap_counts(op, x.shape(), result)), y.dtype());
  if (x.dtype() == f32) return y / counts;
  const Wire half = shift_right(counts, number(counts, 1));
  return retype(where(is_negative(y), y - half, y + half) / counts, x.dtype());
}

inline Wire lower(const op::Pool& op, Wire x, const Shape& result) {
  const op::Window& window = op.window;
  const bool average = op.kind == op::Pool::average || (op.kind == op::Pool::padded_average && !window.padded());
  const Shape shape = planar(result);
  const auto [image, padding] = Fitted(reshape(x, planar(x.shape())), window, shape);
  const bool direct = (average || op.kind == op::Pool::max) && (x.dtype() == f32 || is_byte(x.dtype())) &&
                      shape.rank() == 4 && window.dilation == op::Extent{1, 1, 1} &&
                      std::max(padding[0], padding[1]) < window.size[1] &&
                      std::max(padding[2], padding[3]) < window.size[2];
  if (!direct) return pool_by_axes(op, x, result);
  const std::vector<Field> fields{spatial(window.size, shape), spatial(window.stride, shape), padding,
                                  average ? type_code(compute_type(x.dtype())) : propagate_nan};
  const Wire zero = zero_point(x, 0);
  const TensorType type{x.dtype(), shape};
  return reshape(average ? emit(Code::avg_pool2d, type, {image, zero, zero}, fields)
                         : emit(Code::max_pool2d, type, {image}, fields),
                 result);
}

}  // namespace nnrt::detail::tosa
