#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "nnrt/eval/numbers.hpp"
#include "nnrt/ops/products.hpp"

// The plain loops for matrix products and attention.

namespace nnrt::detail::eval {

template <class T>
Tensor loop(const op::MatMul& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<T> a(in[0]);
  const Numbers<T> b(in[1]);
  const Numbers<T> y(shape);
  const std::int64_t depth = in[0].shape()[-1];
  const std::int64_t columns = shape[-1];
  const View left = View::dense(in[0].type()).broadcast_to(shape.with(-1, depth));
  const View right = View::dense(in[1].type()).broadcast_to(shape.with(-2, depth));
  for (std::int64_t row = 0; row < shape.product(0, shape.rank() - 1); ++row) {
    const std::int64_t left_row = left.offset_of(row * depth);
    const std::int64_t matrix = right.offset_of(row / shape[-2] * depth * columns);
    for (std::int64_t n = 0; n < columns; ++n) {
      Sum<T> sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        sum += (static_cast<Sum<T>>(a[left_row + k]) - op.input_zero) *
               (static_cast<Sum<T>>(b[matrix + k * columns + n]) - op.weight_zero);
      }
      y[row * columns + n] = static_cast<T>(sum);
    }
  }
  return y;
}

template <class>
Tensor loop(const op::PackedMatMul& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<float> x(in[0]);
  const Numbers<float> y(shape);
  const std::int64_t depth = in[0].shape()[-1];
  for (std::int64_t i = 0; i < shape.elements(); ++i) {
    const std::int64_t n = i % shape[-1];
    const std::uint8_t* codes = in[1].values<std::uint8_t>().data() + n * in[1].shape()[1];
    const std::int64_t first_block = n * in[2].shape()[1];
    double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) {
      const int code = codes[k * op.bits / 8] >> (k * op.bits % 8) & ((1 << op.bits) - 1);
      const float zero = in.size() == 4 ? in[3].values<float>()[first_block + k / op.block] : op.zero;
      sum += double{x[i / shape[-1] * depth + k]} * (static_cast<float>(code) - zero) *
             in[2].values<float>()[first_block + k / op.block];
    }
    y[i] = static_cast<float>(sum);
  }
  return y;
}

template <class>
Tensor loop(const op::Attention& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<float> q(in[0]);
  const Numbers<float> k(in[1]);
  const Numbers<float> v(in[2]);
  const Tensor added = in.size() == 4 ? in[3] : Tensor(f32, {});
  const Numbers<float> mask(added);
  const Numbers<float> y(shape);
  const std::int64_t queries = shape[1];
  const std::int64_t heads = shape[2];
  const std::int64_t keys = in[1].shape()[1];
  const std::int64_t depth = in[0].shape()[3];
  const View mask_view = View::dense(added.type()).broadcast_to({shape[0], heads, queries, keys});
  std::vector<double> scores(static_cast<std::size_t>(keys));
  for (std::int64_t row = 0; row < shape.product(0, 3); ++row) {
    const std::int64_t head = row % heads;
    const std::int64_t query = row / heads % queries;
    const std::int64_t n = row / heads / queries;
    const auto key_row = [&](std::int64_t key) { return (n * keys + key) * heads + head; };
    double top = -infinity;
    for (std::int64_t key = 0; key < keys; ++key) {
      double dot = 0;
      for (std::int64_t d = 0; d < depth; ++d) dot += double{q[row * depth + d]} * k[key_row(key) * depth + d];
      scores[key] = dot * op.scale + mask[mask_view.offset_of(((n * heads + head) * queries + query) * keys + key)];
      if (beats(scores[key], top, true)) top = scores[key];
    }
    const bool hidden = top == -infinity && in.size() == 4;
    if (op.undefined == op::Attention::zero_if_hidden && hidden) continue;  // y is zero already
    if (op.undefined == op::Attention::always_zero && !std::isfinite(top)) continue;
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - top);
    for (std::int64_t d = 0; d < shape[3]; ++d) {
      double sum = 0;
      for (std::int64_t key = 0; key < keys; ++key) sum += scores[key] * v[key_row(key) * shape[3] + d];
      y[row * shape[3] + d] = static_cast<float>(sum / total);
    }
  }
  return y;
}

}  // namespace nnrt::detail::eval
