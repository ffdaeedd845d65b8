#pragma once

// The object that `TensorHandle::map` returns.

#include <cstddef>
#include <functional>
#include <span>
#include <utility>

namespace nnrt {

/// A tensor's memory as the host sees it. It is unmapped when this object is destroyed. For a sub-tensor it runs from
/// the first element to the last, with the gaps between its rows, so index it by the handle's strides.
template <class T>
class Mapping {
 public:
  Mapping(std::span<T> values, std::function<void()> unmap) : values_(values), unmap_(std::move(unmap)) {}
  Mapping(Mapping&& other) noexcept : values_(other.values_), unmap_(std::exchange(other.unmap_, {})) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping() {
    if (unmap_) unmap_();
  }

  T* data() const { return values_.data(); }
  std::size_t size() const { return values_.size(); }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](std::size_t index) const { return values_[index]; }

 private:
  std::span<T> values_;
  std::function<void()> unmap_;
};

}  // namespace nnrt
