#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "nnrt/eval/numbers.hpp"
#include "nnrt/ops/image.hpp"
#include "nnrt/ops/reductions.hpp"

// The plain loops for reductions, softmax, normalisation, running sums, top-k and suppression.

namespace nnrt::detail::eval {

/// Calls `f(line, at)` for each line along the middle of `split`; `at(i)` is the index of the line's i-th element.
template <class F>
void for_each_line(const AxisSplit& split, F f) {
  for (std::int64_t line = 0; line < split.outer * split.inner; ++line) {
    const std::int64_t start = line / split.inner * split.size * split.inner + line % split.inner;
    f(line, [&](std::int64_t i) { return start + i * split.inner; });
  }
}

template <class T>
Tensor loop(const op::Reduce& op, std::span<const Tensor> in, const Shape& shape) {
  using enum op::Reduce::Kind;
  const Numbers<T> y(shape);
  const Numbers<std::int64_t> winners(shape);
  const auto [outer, size, inner] = AxisSplit(in[0].shape(), op.first, op.last);
  const bool largest = op.kind == max || op.kind == arg_max;
  std::vector<Sum<T>> totals(host_size(outer * inner), op.kind == product ? 1 : 0);
  std::fill_n(y.data(), totals.size(), (largest ? lowest(in[0].dtype()) : highest(in[0].dtype())).template as<T>());

  // The input may be a large matrix of narrow weights, so it is widened a piece at a time, and read in order.
  constexpr std::int64_t piece = 4096;
  const Converter widen = converter(in[0].dtype(), dtype_of<T>);
  T values[piece];
  for (std::int64_t at = 0, line = 0, i = 0, j = 0, count = in[0].elements(); at < count; ++at) {
    if (at % piece == 0) {
      widen(in[0].data().get() + at * size_of(in[0].dtype()), reinterpret_cast<std::byte*>(values),
            std::min(piece, count - at));
    }
    const T value = values[at % piece];
    Sum<T>& total = totals[line + j];
    total = op.kind == product ? total * static_cast<Sum<T>>(value) : total + static_cast<Sum<T>>(value);
    if (op.kind >= max && beats(value, y[line + j], largest)) {
      y[line + j] = value;
      winners[line + j] = i;
    }
    if (++j < inner) continue;
    j = 0;
    if (++i < size) continue;
    i = 0;
    line += inner;
  }

  const bool divides = op.kind == mean && (size > 0 || std::is_floating_point_v<T>);
  for (std::int64_t line = 0; op.kind < max && line < outer * inner; ++line)
    y[line] = static_cast<T>(totals[line]) / static_cast<T>(divides ? size : 1);
  return op.kind >= arg_max ? Tensor(winners) : Tensor(y);
}

template <class>
Tensor loop(const op::Softmax& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<float> x(in[0]);
  const Numbers<float> y(shape);
  const AxisSplit split(shape, op.axis, op.axis + 1);
  for_each_line(split, [&](std::int64_t, auto at) {
    double top = -infinity;
    double total = 0;
    for (std::int64_t i = 0; i < split.size; ++i) top = std::max<double>(top, x[at(i)]);
    for (std::int64_t i = 0; i < split.size; ++i) total += std::exp(x[at(i)] - top);
    for (std::int64_t i = 0; i < split.size; ++i) {
      const double shifted = x[at(i)] - top;
      y[at(i)] = static_cast<float>(op.log ? shifted - std::log(total) : std::exp(shifted) / total);
    }
  });
  return y;
}

template <class>
Tensor loop(const op::Normalize& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<float> x(in[0]);
  const Numbers<float> y(shape);
  const AxisSplit split(shape, op.first, op.last);
  const auto count = static_cast<double>(split.size);
  for_each_line(split, [&](std::int64_t, auto at) {
    double mean = 0;
    double variance = 0;
    for (std::int64_t i = 0; op.center && i < split.size; ++i) mean += x[at(i)] / count;
    for (std::int64_t i = 0; i < split.size; ++i) variance += (x[at(i)] - mean) * (x[at(i)] - mean) / count;
    for (std::int64_t i = 0; i < split.size; ++i) {
      y[at(i)] = static_cast<float>((x[at(i)] - mean) / std::sqrt(variance + op.epsilon));
    }
  });
  return y;
}

template <class T>
Tensor loop(const op::CumSum& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<T> x(in[0]);
  const Numbers<T> y(shape);
  const AxisSplit split(shape, op.axis, op.axis + 1);
  for_each_line(split, [&](std::int64_t, auto at) {
    Sum<T> total = 0;
    for (std::int64_t i = 0; i < split.size; ++i) y[at(i)] = static_cast<T>(total += static_cast<Sum<T>>(x[at(i)]));
  });
  return y;
}

/// The indices of `count` values from best to worst, in the order that `op::TopK` defines.
template <class T>
std::vector<std::int64_t> ranking(const T* values, std::int64_t count, bool largest) {
  std::vector<std::int64_t> order(static_cast<std::size_t>(count));
  std::iota(order.begin(), order.end(), 0);
  const auto better = [&](std::int64_t a, std::int64_t b) {
    return beats(values[largest ? a : b], values[largest ? b : a], true);
  };
  // Ties go to the lower index. `stable_sort` would do that too, but is slower to compile.
  std::sort(order.begin(), order.end(),
            [&](std::int64_t a, std::int64_t b) { return a < b ? !better(b, a) : better(a, b); });
  return order;
}

template <class T>
Tensor loop(const op::TopK& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<T> x(in[0]);
  const Numbers<std::int64_t> y(shape);
  const std::int64_t size = in[0].shape()[-1];
  for (std::int64_t row = 0; row < shape.product(0, shape.rank() - 1); ++row) {
    std::copy_n(ranking(&x[row * size], size, op.largest).begin(), op.k, &y[row * op.k]);
  }
  return y;
}

/// Intersection over union of two boxes, each given by opposite corners (y, x, y, x). An empty box overlaps nothing.
inline float overlap(const float* a, const float* b) {
  const auto common = [&](int i) {
    const float high = std::min(std::max(a[i], a[i + 2]), std::max(b[i], b[i + 2]));
    return std::max(high - std::max(std::min(a[i], a[i + 2]), std::min(b[i], b[i + 2])), 0.0F);
  };
  const auto area = [](const float* box) { return std::abs((box[2] - box[0]) * (box[3] - box[1])); };
  const float both = common(0) * common(1);
  return both > 0 ? both / (area(a) + area(b) - both) : 0;
}

template <class>
Tensor loop(const op::Suppress& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<float> boxes(in[0]);
  const Numbers<float> scores(in[1]);
  const Numbers<std::int64_t> y(shape);
  const std::int64_t count = in[1].shape()[2];
  for (std::int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const float* box = &boxes[row / shape[1] * count * 4];
    std::vector<std::int64_t> kept;
    for (const std::int64_t i : ranking(&scores[row * count], count, true)) {
      const auto hides = [&](std::int64_t k) { return overlap(box + 4 * k, box + 4 * i) > op.max_overlap; };
      if (scores[row * count + i] > op.min_score && std::ranges::none_of(kept, hides)) kept.push_back(i);
    }
    kept.resize(static_cast<std::size_t>(op.limit), -1);
    std::ranges::copy(kept, &y[row * op.limit]);
  }
  return y;
}

}  // namespace nnrt::detail::eval
