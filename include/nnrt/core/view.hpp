#pragma once

#include <cstdint>
#include <optional>

#include "nnrt/core/shape.hpp"

// Strided views, which let transposes, slices and broadcasts share memory with their source.

namespace nnrt {

/// How freely a tensor may lie in memory. Each level includes the ones before it.
enum class Layout : std::uint8_t {
  dense,       ///< row-major, with no gaps
  rows,        ///< dense along the last axis, and one pitch from each row to the next
  dense_rows,  ///< dense along the last axis; any stride on the others
  strided,     ///< any strides, zero and negative too
};

/// Where a tensor's elements lie in a block of memory. Strides and offset count elements.
struct View {
  DType dtype = f32;
  Shape shape;
  Dims strides;
  std::int64_t offset = 0;

  /// Row-major, with no gaps.
  static constexpr View dense(const TensorType& type) {
    View view{type.dtype, type.shape, type.shape};
    std::int64_t stride = 1;
    for (int axis = type.shape.rank() - 1; axis >= 0; --axis) {
      view.strides[axis] = stride;
      stride *= type.shape[axis];
    }
    return view;
  }

  constexpr TensorType type() const { return {dtype, shape}; }

  /// The tensor as a matrix: the last axis gives the columns, and all others the rows.
  constexpr std::int64_t columns() const { return shape.empty() ? 1 : shape[-1]; }
  constexpr std::int64_t rows() const { return shape.product(0, shape.rank() - 1); }
  /// Elements from one row to the next, for `Layout::rows` or stricter.
  constexpr std::int64_t pitch() const {
    for (int axis = shape.rank() - 2; axis >= 0; --axis) {
      if (shape[axis] != 1) return strides[axis];
    }
    return columns();
  }

  /// The strictest layout that describes this view.
  constexpr Layout layout() const {
    if (shape.empty() || shape.elements() == 0) return Layout::dense;
    if (shape[-1] != 1 && strides[-1] != 1) return Layout::strided;
    const std::int64_t row = pitch();
    std::int64_t expected = row;
    for (int axis = shape.rank() - 2; axis >= 0; --axis) {
      if (shape[axis] != 1 && strides[axis] != expected) return Layout::dense_rows;
      expected *= shape[axis];
    }
    return row == shape[-1] ? Layout::dense : row > shape[-1] ? Layout::rows : Layout::dense_rows;
  }

  /// The offset of the element that is `index`-th in row-major order.
  constexpr std::int64_t offset_of(std::int64_t index) const {
    std::int64_t position = offset;
    for (int axis = shape.rank() - 1; axis >= 0 && index != 0; --axis) {
      position += index % shape[axis] * strides[axis];
      index /= shape[axis];
    }
    return position;
  }

  /// The same elements repeated to fill `target`, by NumPy's rule.
  constexpr View broadcast_to(const Shape& target) const {
    View view{dtype, target, Dims::filled(target.rank(), 0), offset};
    for (int axis = -shape.rank(); axis < 0; ++axis) {
      if (shape[axis] != 1) view.strides[axis] = strides[axis];
    }
    return view;
  }

  /// `size` entries of one axis, from `start`.
  constexpr View narrowed(int axis, std::int64_t start, std::int64_t size) const {
    return {dtype, shape.with(axis, size), strides, offset + start * strides[axis]};
  }

  /// Axis i of the result is axis `order[i]` of this.
  constexpr View permuted(const Dims& order) const {
    return {dtype, shape.permuted(order), strides.permuted(order), offset};
  }

  /// The same elements in the same order on the fewest axes: axes of size one are dropped, and
  /// axes that are contiguous with each other are merged.
  constexpr View collapsed() const {
    View view{dtype, {}, {}, offset};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      if (!view.shape.empty() && view.strides[-1] == strides[axis] * shape[axis]) {
        view.shape[-1] *= shape[axis];
        view.strides[-1] = strides[axis];
      } else {
        view.shape.push_back(shape[axis]);
        view.strides.push_back(strides[axis]);
      }
    }
    return view;
  }

  /// The same elements in the same order under another shape, if strides can express that.
  constexpr std::optional<View> reshaped(const Shape& target) const {
    View view = dense({dtype, target});
    view.offset = offset;
    if (target.elements() == 0) return view;
    const View runs = collapsed();
    int run = runs.shape.rank();
    std::int64_t left = 1;
    std::int64_t stride = 1;
    for (int axis = target.rank() - 1; axis >= 0; --axis) {
      if (left == 1 && target[axis] != 1) {
        left = runs.shape[--run];
        stride = runs.strides[run];
      }
      if (left % target[axis] != 0) return std::nullopt;
      view.strides[axis] = stride;
      left /= target[axis];
      stride *= target[axis];
    }
    return view;
  }

  /// Whether both name the same elements in the same order. The stride of an axis of size one does not matter.
  constexpr bool operator==(const View& other) const {
    if (dtype != other.dtype || offset != other.offset || shape != other.shape) return false;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
    }
    return true;
  }
};

}  // namespace nnrt
