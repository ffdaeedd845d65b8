#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "nnrt/core/dtype.hpp"
#include "nnrt/core/error.hpp"

// Shapes and tensor types, with checked products and NumPy's rule for broadcasting.

namespace nnrt {

/// The most axes that a tensor can have.
inline constexpr int max_rank = 8;

/// One integer for each axis of a tensor: its sizes, strides or a permutation. Index -1 is the last.
class Dims {
 public:
  constexpr Dims() = default;
  constexpr Dims(std::initializer_list<std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  constexpr explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }

  /// `rank` times `value`.
  static constexpr Dims filled(int rank, std::int64_t value) {
    Dims dims;
    while (dims.rank_ < rank) dims.push_back(value);
    return dims;
  }
  /// 0, 1, ... `rank` - 1.
  static constexpr Dims iota(int rank) {
    Dims dims;
    while (dims.rank_ < rank) dims.push_back(dims.rank_);
    return dims;
  }

  constexpr int rank() const { return rank_; }
  constexpr bool empty() const { return rank_ == 0; }
  constexpr std::int64_t& operator[](std::int64_t axis) { return values_[axis < 0 ? axis + rank_ : axis]; }
  constexpr std::int64_t operator[](std::int64_t axis) const { return values_[axis < 0 ? axis + rank_ : axis]; }
  constexpr std::int64_t* begin() { return values_; }
  constexpr std::int64_t* end() { return values_ + rank_; }
  constexpr const std::int64_t* begin() const { return values_; }
  constexpr const std::int64_t* end() const { return values_ + rank_; }

  constexpr void push_back(std::int64_t value) {
    if (rank_ == max_rank) throw Error(ErrorCode::limit_exceeded, "a tensor has more than ", max_rank, " axes");
    values_[rank_++] = value;
  }

  /// The axes from `first` up to, not including, `last`.
  constexpr Dims slice(int first, int last) const {
    Dims dims;
    for (int axis = first; axis < last; ++axis) dims.push_back(values_[axis]);
    return dims;
  }
  constexpr Dims slice(int first) const { return slice(first, rank_); }

  /// A copy with one entry changed.
  constexpr Dims with(std::int64_t axis, std::int64_t value) const {
    Dims dims = *this;
    dims[axis] = value;
    return dims;
  }

  /// Entry i of the result is entry `order[i]` of this.
  constexpr Dims permuted(const Dims& order) const {
    Dims dims = order;
    for (std::int64_t& axis : dims) axis = values_[axis];
    return dims;
  }

  /// The product of the entries from `first` up to, not including, `last`. Throws if it overflows.
  constexpr std::int64_t product(int first, int last) const {
    std::int64_t total = 1;
    for (int axis = first; axis < last; ++axis) {
      const std::int64_t size = values_[axis];
      if (size < 0 || __builtin_mul_overflow(total, size, &total) || total > max_elements) {
        throw Error(ErrorCode::invalid_model, "the shape ", *this, size < 0 ? " has a negative size" : " overflows");
      }
    }
    return total;
  }
  constexpr std::int64_t elements() const { return product(0, rank_); }

  /// Concatenation.
  friend constexpr Dims operator+(Dims front, const Dims& back) {
    for (const std::int64_t value : back) front.push_back(value);
    return front;
  }
  constexpr bool operator==(const Dims& other) const {
    if (rank_ != other.rank_) return false;
    for (int axis = 0; axis < rank_; ++axis) {
      if (values_[axis] != other.values_[axis]) return false;
    }
    return true;
  }

  template <class Sink>
  [[gnu::noinline]] friend constexpr void print(Sink& sink, const Dims& dims) {
    sink.push_back('[');
    for (int axis = 0; axis < dims.rank_; ++axis) {
      if (axis > 0) detail::put(sink, ", ");
      detail::put(sink, dims.values_[axis]);
    }
    sink.push_back(']');
  }

 private:
  // Leaves room to multiply by an element's size and to add a few such numbers.
  static constexpr std::int64_t max_elements = std::int64_t{1} << 56;

  std::int64_t values_[max_rank] = {};
  int rank_ = 0;
};

/// The size of each axis, outermost first.
using Shape = Dims;

/// A tensor's element type and shape, without its data.
struct TensorType {
  DType dtype = f32;
  Shape shape;

  constexpr std::int64_t bytes() const { return shape.elements() * size_of(dtype); }
  constexpr bool operator==(const TensorType&) const = default;

  template <class Sink>
  friend constexpr void print(Sink& sink, const TensorType& type) {
    print(sink, type.dtype);
    print(sink, type.shape);
  }
};

namespace detail {

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t unit) { return ceil_div(value, unit) * unit; }

/// `shape` with leading ones, up to `rank`.
constexpr Shape with_rank(const Shape& shape, int rank) { return Shape::filled(rank - shape.rank(), 1) + shape; }

/// The shape that both broadcast to by NumPy's rule, if there is one.
constexpr std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& other = a.rank() >= b.rank() ? b : a;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis]) return std::nullopt;
  }
  return result;
}

constexpr bool is_permutation(const Dims& order) {
  unsigned seen = 0;
  for (const std::int64_t axis : order) {
    if (axis >= 0 && axis < order.rank()) seen |= 1U << axis;
  }
  return seen + 1 == 1U << order.rank();
}

constexpr Dims inverse_permutation(const Dims& order) {
  Dims inverse = order;
  for (int axis = 0; axis < order.rank(); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

}  // namespace detail

}  // namespace nnrt
