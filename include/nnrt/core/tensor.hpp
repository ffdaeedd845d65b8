#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/core/shape.hpp"

// The tensor in host memory, in which weights, inputs and outputs are passed.

namespace nnrt {

namespace detail {

/// A number of bytes as the host counts it. On 32 bits a large one would wrap, and is refused.
inline std::size_t host_size(std::int64_t bytes) {
  if (std::in_range<std::ptrdiff_t>(bytes)) return static_cast<std::size_t>(bytes);
  throw Error(ErrorCode::limit_exceeded, bytes, " bytes are more than a 32-bit program can address");
}

/// The deleter of the host memory that nnrt allocates or imports. `std::get_deleter` finds it again, so the end of a
/// buffer is known from any pointer that shares it.
struct HostBlock {
  std::byte* start = nullptr;
  std::int64_t bytes = 0;
  std::optional<std::align_val_t> alignment = {};  ///< none for memory that is someone else's to free

  void operator()(std::byte* memory) const {
    if (alignment) ::operator delete(memory, *alignment);
  }
};

/// Uninitialised memory that starts on a page if it fills one, as drivers ask of memory they share with the host.
inline std::shared_ptr<std::byte> allocate_aligned(std::int64_t bytes) {
  const std::align_val_t alignment{bytes >= 4096 ? 4096U : 64U};
  auto* const start = static_cast<std::byte*>(::operator new(host_size(bytes), alignment));
  return {start, HostBlock{start, bytes, alignment}};
}

using Converter = void (*)(const std::byte* from, std::byte* to, std::int64_t count);

/// The loop that converts elements of one type to another.
Converter converter(DType from, DType to);

}  // namespace detail

/// A dense, row-major tensor in host memory. Copies share their data.
class Tensor {
 public:
  Tensor() = default;

  /// Zeros.
  Tensor(DType dtype, const Shape& shape) : Tensor(uninitialized({dtype, shape})) {
    std::fill_n(data_.get(), type_.bytes(), std::byte{});
  }

  /// A copy of `values`, whose C++ type gives the tensor's.
  template <std::ranges::sized_range Range>
    requires Element<std::ranges::range_value_t<Range>>
  Tensor(const Shape& shape, const Range& values)
      : Tensor(uninitialized({dtype_of<std::ranges::range_value_t<Range>>, shape})) {
    if (std::ranges::ssize(values) != shape.elements()) {
      throw Error(ErrorCode::invalid_argument, std::ranges::size(values), " values cannot fill the shape ", shape);
    }
    std::ranges::copy(values, this->values<std::ranges::range_value_t<Range>>().begin());
  }

  /// Shares `data`, which must be aligned for the element type and hold `type.bytes()`.
  Tensor(const TensorType& type, std::shared_ptr<std::byte> data) : type_(type), data_(std::move(data)) {}

  /// Memory of its own, with no values yet.
  static Tensor uninitialized(const TensorType& type) { return {type, detail::allocate_aligned(type.bytes())}; }

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  std::int64_t elements() const { return type_.shape.elements(); }

  /// The memory, for those who must keep it alive.
  const std::shared_ptr<std::byte>& data() const { return data_; }
  std::span<std::byte> bytes() { return {data_.get(), static_cast<std::size_t>(type_.bytes())}; }
  std::span<const std::byte> bytes() const { return {data_.get(), static_cast<std::size_t>(type_.bytes())}; }

  /// The elements in place. Throws unless `T` is their type.
  template <Element T>
  std::span<T> values() {
    return typed<T>();
  }
  template <Element T>
  std::span<const T> values() const {
    return typed<T>();
  }

  /// The elements converted to `T`, whatever their type.
  template <class T>
  std::vector<T> to() const {
    std::vector<T> result(static_cast<std::size_t>(elements()));
    // Where `cast` has the loops, they are not compiled again. A `vector<bool>` has no bytes to hand them.
    if constexpr (Element<T> && !std::same_as<T, bool>) {
      detail::converter(dtype(), dtype_of<T>)(data_.get(), reinterpret_cast<std::byte*>(result.data()), elements());
    } else {
      with_element(dtype(),
                   [&]<class From>(From) { std::ranges::transform(values<From>(), result.begin(), convert<T, From>); });
    }
    return result;
  }

  /// The elements converted to `dtype`; shares the data if they have that type already.
  Tensor cast(DType dtype) const {
    if (dtype == type_.dtype) return *this;
    Tensor result = uninitialized({dtype, shape()});
    detail::converter(type_.dtype, dtype)(data_.get(), result.data_.get(), elements());
    return result;
  }

  /// A tensor with data of its own.
  Tensor copy() const {
    Tensor result = uninitialized(type_);
    std::copy_n(data_.get(), type_.bytes(), result.data_.get());
    return result;
  }

  /// The same data under another shape.
  Tensor reshaped(const Shape& shape) const {
    if (shape.elements() != elements()) {
      throw Error(ErrorCode::invalid_argument, "cannot reshape ", type_, " to ", shape);
    }
    return {TensorType{dtype(), shape}, data_};
  }

  /// The same type, shape and bits.
  bool operator==(const Tensor& other) const {
    return type_ == other.type_ && std::equal(data_.get(), data_.get() + type_.bytes(), other.data_.get());
  }

 private:
  template <class T>
  std::span<T> typed() const {
    check_dtype(dtype_of<T>);
    return {reinterpret_cast<T*>(data_.get()), static_cast<std::size_t>(elements())};
  }
  void check_dtype(DType asked) const {
    if (asked != dtype()) throw Error(ErrorCode::invalid_argument, "the tensor holds ", dtype(), ", not ", asked);
  }

  TensorType type_{f32, {0}};
  std::shared_ptr<std::byte> data_;
};

/// Tensors by name: the weights of a graph. They must not change while anything loaded from them lives.
using Weights = std::map<std::string, Tensor, std::less<>>;

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/core/tensor-inl.hpp"
#endif
