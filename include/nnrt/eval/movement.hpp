#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "nnrt/eval/numbers.hpp"
#include "nnrt/ops/movement.hpp"

// The plain loops for the primitives that move data without computing.

namespace nnrt::detail::eval {

/// Copies between two views of one type and shape. Weights are transposed by it, so it walks the last two axes in
/// tiles.
inline void copy_view(const std::byte* from, const View& source, std::byte* to, const View& target) {
  if (source.shape.elements() == 0) return;
  Shape shape;
  for (const std::int64_t size : source.shape) {
    if (size != 1) shape.push_back(size);
  }
  shape = with_rank(shape, std::max(shape.rank(), 2));
  const View in = source.reshaped(shape).value_or(source);
  const View out = target.reshaped(shape).value_or(target);
  const auto tiles = [&]<class T>(T) {
    constexpr std::int64_t tile = 32;
    const std::int64_t rows = shape[-2];
    const std::int64_t columns = shape[-1];
    const std::int64_t steps[] = {in.strides[-2], in.strides[-1], out.strides[-2], out.strides[-1]};
    for (std::int64_t done = 0, total = shape.elements(); done < total; done += rows * columns) {
      const T* read = reinterpret_cast<const T*>(from) + in.offset_of(done);
      T* write = reinterpret_cast<T*>(to) + out.offset_of(done);
      for (std::int64_t first = 0; first < columns; first += tile) {
        for (std::int64_t row = 0, last = std::min(first + tile, columns); row < rows; ++row) {
          for (std::int64_t column = first; column < last; ++column) {
            write[row * steps[2] + column * steps[3]] = read[row * steps[0] + column * steps[1]];
          }
        }
      }
    }
  };
  with_element(source.dtype, tiles);
}

/// The elements that `view` picks from `tensor`, dense. Shares the data where they already are.
inline Tensor pick(const Tensor& tensor, const View& view) {
  if (view.layout() == Layout::dense && view.shape.elements() == tensor.elements()) return tensor.reshaped(view.shape);
  Tensor result = Tensor::uninitialized(view.type());
  copy_view(tensor.data().get(), view, result.data().get(), View::dense(view.type()));
  return result;
}

inline Tensor move(const op::Reshape&, std::span<const Tensor> in, const Shape& shape) { return in[0].reshaped(shape); }

inline Tensor move(const op::Copy& op, std::span<const Tensor> in, const Shape&) {
  return pick(in[0], op.of(View::dense(in[0].type())));
}

inline Tensor move(const op::Concat& op, std::span<const Tensor> in, const Shape& shape) {
  Tensor result = Tensor::uninitialized({in[0].dtype(), shape});
  std::int64_t start = 0;
  for (const Tensor& part : in) {
    const View place = View::dense(result.type()).narrowed(op.axis, start, part.shape()[op.axis]);
    copy_view(part.data().get(), View::dense(part.type()), result.data().get(), place);
    start += part.shape()[op.axis];
  }
  return result;
}

inline Tensor move(const op::Gather& op, std::span<const Tensor> in, const Shape& shape) {
  Tensor result = Tensor::uninitialized({in[0].dtype(), shape});
  if (result.elements() == 0) return result;
  const Numbers<std::int64_t> indices(in[1]);
  const auto [outer, size, inner] = AxisSplit(in[0].shape(), op.axis, op.axis + 1);
  const std::int64_t batches = in[0].shape().product(0, op.batch);
  const std::int64_t picks = in[1].elements() / batches;
  const std::int64_t bytes = inner * size_of(result.dtype());
  for (std::int64_t i = 0; i < outer * picks; ++i) {
    const std::int64_t index = indices[i / picks / (outer / batches) * picks + i % picks];
    const std::int64_t entry = std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size - 1);
    std::copy_n(in[0].data().get() + (i / picks * size + entry) * bytes, bytes, result.data().get() + i * bytes);
  }
  return result;
}

template <class T>
Tensor loop(const op::Pad& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<T> x(in[0]);
  const Numbers<T> y(shape);
  const View input = View::dense(in[0].type());
  for (std::int64_t i = 0, total = shape.elements(); i < total; ++i) {
    std::int64_t rest = i;
    std::int64_t at = 0;
    for (int axis = shape.rank() - 1; axis >= 0 && at >= 0; --axis) {
      const std::int64_t entry = op.source(rest % shape[axis] - op.before[axis], input.shape[axis]);
      at = entry < 0 ? -1 : at + entry * input.strides[axis];
      rest /= shape[axis];
    }
    y[i] = at < 0 ? op.value.as<T>() : x[at];
  }
  return y;
}

template <class T>
Tensor loop(const op::Scatter& op, std::span<const Tensor> in, const Shape& shape) {
  const Numbers<T> data(in[0]);
  const Numbers<std::int64_t> indices(in[1]);
  const Numbers<T> updates(in[2]);
  const Numbers<T> y(shape);
  std::copy_n(&data[0], shape.elements(), &y[0]);
  for (std::int64_t i = 0, total = in[2].elements(); i < total; ++i) {
    const std::int64_t index = indices[i / shape[1]];
    if (index < -shape[0] || index >= shape[0]) continue;
    T& value = y[(index < 0 ? index + shape[0] : index) * shape[1] + i % shape[1]];
    if (op.kind == op::Scatter::add) {
      value = static_cast<T>(static_cast<Sum<T>>(value) + static_cast<Sum<T>>(updates[i]));
    } else if (op.kind == op::Scatter::mul) {
      value = static_cast<T>(static_cast<Sum<T>>(value) * static_cast<Sum<T>>(updates[i]));
    } else if (op.kind == op::Scatter::replace || beats(updates[i], value, op.kind == op::Scatter::max)) {
      value = updates[i];
    }
  }
  return y;
}

}  // namespace nnrt::detail::eval
