#pragma once

#include <algorithm>
#include <span>

#include "nnrt/eval/numbers.hpp"
#include "nnrt/ops/image.hpp"
#include "nnrt/ops/products.hpp"

// The plain loops for the primitives that slide a window over an image.

namespace nnrt::detail::eval {

/// Calls `f(tap, pixel)` for each tap of the window at pixel `index` of `grid` that lies inside `image`. Pixels are
/// counted through the batch. Gives the number of taps inside the padded image.
template <class F>
std::int64_t for_each_tap(const op::Window& window, const Shape& grid, std::int64_t index, const Shape& image, F f) {
  const op::Extent steps = op::extent_of(grid);
  const op::Extent lengths = op::extent_of(image);
  const auto coordinates = [](std::int64_t i, const op::Extent& sizes) {
    return op::Extent{i / sizes[2] / sizes[1] % sizes[0], i / sizes[2] % sizes[1], i % sizes[2]};
  };
  const op::Extent place = coordinates(index, steps);
  std::int64_t padded_taps = 0;
  for (std::int64_t tap = 0; tap < window.taps(); ++tap) {
    const op::Extent shift = coordinates(tap, window.size);
    std::int64_t pixel = index / (steps[0] * steps[1] * steps[2]);
    bool inside = true;
    bool inside_padding = true;
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t at =
          place[axis] * window.stride[axis] + shift[axis] * window.dilation[axis] - window.before[axis];
      inside = inside && at >= 0 && at < lengths[axis];
      inside_padding = inside_padding && at < lengths[axis] + window.after[axis];
      pixel = pixel * lengths[axis] + at;
    }
    if (inside) f(tap, pixel);
    padded_taps += inside_padding ? 1 : 0;
  }
  return padded_taps;
}

/// A plain or a transposed convolution. Both visit the same pairs of pixels, with input and output exchanged.
template <class T, std::derived_from<op::Conv> Conv>
Tensor loop(const Conv& conv, std::span<const Tensor> in, const Shape& shape) {
  constexpr bool transposed = std::same_as<Conv, op::ConvTranspose>;
  const Numbers<T> x(in[0]);
  const Numbers<T> w(in[1]);
  const Shape& grid = transposed ? in[0].shape() : shape;
  const std::int64_t filters = shape[-1];
  const std::int64_t depth = in[1].shape()[-1];
  const std::int64_t taps = conv.window.taps();
  std::vector<Sum<T>> sums(static_cast<std::size_t>(shape.elements()));
  for (std::int64_t index = 0; index < grid.product(0, grid.rank() - 1); ++index) {
    for_each_tap(conv.window, grid, index, transposed ? shape : in[0].shape(), [&](std::int64_t tap, std::int64_t at) {
      for (std::int64_t o = 0; o < filters; ++o) {
        const T* from = &x[((transposed ? index : at) * conv.groups + o / (filters / conv.groups)) * depth];
        const T* filter = &w[(o * taps + tap) * depth];
        Sum<T> sum = 0;
        for (std::int64_t c = 0; c < depth; ++c) {
          sum += (static_cast<Sum<T>>(from[c]) - conv.input_zero) * (static_cast<Sum<T>>(filter[c]) - conv.weight_zero);
        }
        sums[(transposed ? at : index) * filters + o] += sum;
      }
    });
  }
  const Numbers<T> y(shape);
  for (std::int64_t i = 0; i < std::ssize(sums); ++i) y[i] = static_cast<T>(sums[i]);
  return y;
}

template <class T>
Tensor loop(const op::Pool& pool, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<T> x(in[0]);
  const Numbers<T> y(shape);
  const std::int64_t channels = shape[-1];
  for (std::int64_t i = 0, total = shape.elements(); i < total; ++i) {
    T best = lowest(in[0].dtype()).as<T>();
    Sum<T> sum = 0;
    std::int64_t taps = 0;
    const auto take = [&](std::int64_t, std::int64_t pixel) {
      const T value = x[pixel * channels + i % channels];
      if (beats(value, best, true)) best = value;
      sum += static_cast<Sum<T>>(value);
      ++taps;
    };
    const std::int64_t padded_taps = for_each_tap(pool.window, shape, i / channels, in[0].shape(), take);
    const auto count = static_cast<T>(std::max<std::int64_t>(pool.kind == op::Pool::average ? taps : padded_taps, 1));
    const auto whole = static_cast<T>(sum);
    const T half = std::is_floating_point_v<T> ? 0 : whole < 0 ? -(count / 2) : count / 2;
    y[i] = pool.kind == op::Pool::max ? best : pool.kind == op::Pool::sum ? whole : (whole + half) / count;
  }
  return y;
}

template <class T>
Tensor loop(const op::Resample&, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<T> x(in[0]);
  const Numbers<T> y(shape);
  const Numbers<std::int64_t> rows(in[1]);
  const Numbers<T> row_weights(in[2]);
  const Numbers<std::int64_t> columns(in[3]);
  const Numbers<T> column_weights(in[4]);
  const std::int64_t height = in[0].shape()[1];
  const std::int64_t width = in[0].shape()[2];
  const std::int64_t row_taps = in[1].shape()[2];
  const std::int64_t column_taps = in[3].shape()[2];
  for (std::int64_t i = 0, total = shape.elements(); i < total; ++i) {
    const std::int64_t pixel = i / shape[3];
    const std::int64_t n = pixel / shape[2] / shape[1];
    const std::int64_t row = (n % in[1].shape()[0] * shape[1] + pixel / shape[2] % shape[1]) * row_taps;
    const std::int64_t column = (n % in[3].shape()[0] * shape[2] + pixel % shape[2]) * column_taps;
    Sum<T> sum = 0;
    for (std::int64_t s = row; s < row + row_taps; ++s) {
      for (std::int64_t t = column; t < column + column_taps; ++t) {
        if (row_weights[s] == 0 || column_weights[t] == 0) continue;
        const std::int64_t at = (n * height + std::clamp<std::int64_t>(rows[s], 0, height - 1)) * width +
                                std::clamp<std::int64_t>(columns[t], 0, width - 1);
        sum += static_cast<Sum<T>>(row_weights[s]) * column_weights[t] * x[at * shape[3] + i % shape[3]];
      }
    }
    y[i] = static_cast<T>(sum);
  }
  return y;
}

}  // namespace nnrt::detail::eval
