#pragma once

#include <cstdint>
#include <type_traits>

#include "nnrt/core/tensor.hpp"

// The number types that the plain loops compute in, and how they sum and compare them.

namespace nnrt::detail::eval {

/// A tensor read as `float` or as `std::int64_t`: the loops are written for those two only.
template <class T>
class Numbers {
 public:
  explicit Numbers(const Tensor& tensor) : tensor_(tensor.cast(dtype_of<T>)), data_(tensor_.values<T>().data()) {}
  explicit Numbers(const Shape& shape) : Numbers(Tensor(dtype_of<T>, shape)) {}

  T& operator[](std::int64_t index) const { return data_[index]; }
  T* data() const { return data_; }
  operator Tensor() const { return tensor_; }

 private:
  Tensor tensor_;
  T* data_;
};

/// Sums of floats are kept in double, and those of integers wrap.
template <class T>
using Sum = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;

/// Whether `a` replaces `b` as the largest, or the smallest, value so far. NaN replaces any number.
template <class T>
constexpr bool beats(T a, T b, bool largest) {
  return (largest ? a > b : a < b) || (a != a && b == b);
}

}  // namespace nnrt::detail::eval
