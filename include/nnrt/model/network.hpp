#pragma once

#include "nnrt/core/hide_macros.inc"

#include <string>
#include <utility>

#include "nnrt/graph/graph.hpp"
#include "nnrt/model/known_values.hpp"

namespace nnrt {

class Model;

/// A graph at fixed shapes, with its weights. Moving it leaves its `Value`s behind.
class Network {
 public:
  Graph graph;
  Weights weights;

  Network() = default;
  Network(Graph built, Weights bound) : graph(std::move(built)), weights(std::move(bound)) {}

  /// Adds `tensor` as a constant, under a name of its own. The data is shared, and devices recognise it by its
  /// address: pass the same tensor again when building for other shapes, and it is not uploaded twice.
  Value constant(const Tensor& tensor) {
    if (tensor.elements() <= literal_elements) {
      return with_element(tensor.dtype(),
                          [&]<class T>(T) { return graph.literal(tensor.shape(), tensor.values<T>()); });
    }
    std::string name = detail::text("#", weights.size());
    while (!weights.emplace(name, tensor).second) name += '#';
    return graph.parameter(name, tensor.dtype(), tensor.shape());
  }

  /// The contents of `value` now, for one that decides a shape or a branch. It may depend on constants, and on small
  /// inputs whose values were given at load, which are frozen from then on.
  Tensor evaluate(Value value);

  /// The inputs that `evaluate` has read, and that must keep these values.
  const Weights& frozen() const { return frozen_; }

 private:
  friend class Model;
  static constexpr std::int64_t literal_elements = 16;
  static constexpr std::int64_t frozen_elements = 256;

  Weights given_;
  Weights frozen_;
  detail::Evaluated known_;
};

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/model/evaluate-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
