// Weights that are only in memory while something reads them, so that a loaded model does not hold each one twice.
//
// A deferred tensor has a type and an address, by which devices recognise it, but no elements there. `in_memory` gives
// those. Only a reader makes one, and it never leaves the networks that a runtime builds for itself.

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "nnrt/core/tensor.hpp"

namespace nnrt::detail {

/// The deleter of a deferred tensor's address.
struct Deferred {
  std::function<Tensor()> make;

  void operator()(const std::byte* address) const { delete address; }
};

inline Tensor deferred(const TensorType& type, std::function<Tensor()> make) {
  return {type, std::shared_ptr<std::byte>(new std::byte, Deferred{std::move(make)})};
}

inline bool is_deferred(const Tensor& tensor) { return std::get_deleter<Deferred>(tensor.data()) != nullptr; }

/// The tensor with its elements, whether or not it is deferred.
inline Tensor in_memory(const Tensor& tensor) {
  const Deferred* recipe = std::get_deleter<Deferred>(tensor.data());
  return recipe != nullptr ? recipe->make() : tensor;
}

/// `f(tensor)`, which has the type `type`. It is deferred if `tensor` is.
inline Tensor derived(const Tensor& tensor, const TensorType& type, const std::function<Tensor(const Tensor&)>& f) {
  return is_deferred(tensor) ? deferred(type, [=] { return f(in_memory(tensor)); }) : f(tensor);
}

}  // namespace nnrt::detail
