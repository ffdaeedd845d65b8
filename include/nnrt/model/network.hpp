#pragma once

#include "nnrt/core/hide_macros.inc"

#include <string>
#include <utility>

#include "nnrt/graph/graph.hpp"
#include "nnrt/model/known_values.hpp"
#include "nnrt/model/trace.hpp"

namespace nnrt {

class Model;
class Network;

namespace detail {
inline Trace& trace_of(Network& network);
}  // namespace detail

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
    const Tensor kept = trace_.defers ? tensor : detail::in_memory(tensor);
    while (!weights.emplace(name, kept).second) name += '#';
    return graph.parameter(name, tensor.dtype(), tensor.shape());
  }

  /// The contents of `value`, for one that decides a shape or a branch. If it depends on the inputs, a runtime computes
  /// it in each run, and calls the model's body again for contents that it has no plan for. `Model::build` has no
  /// runtime, so there it may only depend on small inputs whose values were given.
  Tensor evaluate(Value value);

  /// The inputs that `evaluate` has read in `Model::build`. The graph is right only for these values of them.
  const Weights& frozen() const { return frozen_; }

 private:
  friend class Model;
  friend detail::Trace& detail::trace_of(Network& network);
  static constexpr std::int64_t literal_elements = 16;
  static constexpr std::int64_t frozen_elements = 256;

  Weights given_;
  Weights frozen_;
  detail::Evaluated known_;
  detail::Trace trace_;
};

inline detail::Trace& detail::trace_of(Network& network) { return network.trace_; }

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/model/evaluate-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
