#pragma once

// `Model`, and what describes its inputs and outputs.

#include "nnrt/core/hide_macros.inc"

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nnrt/core/limits.hpp"
#include "nnrt/core/quantization.hpp"
#include "nnrt/core/tensor.hpp"

namespace nnrt {

// To build a graph, include model/network.hpp and graph/layers.hpp. Loading and running one needs neither.
class Graph;
class Network;
struct Value;

class Model;
struct InputShapes;
struct TensorInfo;

namespace detail {
/// Throws unless `type` suits the input, apart from its first axis if `any_batch` is set.
void check_input_type(const TensorInfo& input, const TensorType& type, bool any_batch);

/// The same model, which lists the same shapes but also accepts any other size for the first axis of each input.
Model with_any_batch(const Model& model);

/// The type of each input. Those that `given` says nothing of keep their `present` types, if there are any.
std::vector<TensorType> input_types(const Model& model, const InputShapes& given,
                                    std::span<const TensorType> present = {});

/// Makes the empty `network` that of `model`, for inputs of these types.
void build(const Model& model, std::span<const TensorType> inputs, Network& network);

const Limits& limits_of(const Model& model);
}  // namespace detail

/// An input or an output, as a model declares it.
struct TensorInfo {
  std::string name;
  DType dtype = f32;
  std::optional<Shape> shape = {};  ///< -1 where a size is open; none if even the rank is
  Quantization quantization = {};
  std::optional<Shape> default_shape = {};   ///< what open sizes are unless they are given
  std::vector<std::string> size_names = {};  ///< by axis, such as "batch_size"; empty where the model gives none
};

/// What a model needs to know of its inputs before it is a network.
struct InputShapes {
  std::map<std::string, Shape, std::less<>> shapes = {};        ///< for inputs with open sizes
  Weights values = {};                                          ///< give an input both its shape and its contents
  std::map<std::string, std::int64_t, std::less<>> sizes = {};  ///< open sizes by name, for each input that has them
};

/// A network as a function of its input shapes: what a reader gives, and what a runtime loads. Copies are cheap.
class Model {
 public:
  /// Adds the model's layers to a network, from one value for each input to one for each output.
  using Body = std::function<std::vector<Value>(Network&, std::span<const Value>)>;

  /// A model written in C++, whose `body` is called again for each set of shapes.
  Model(std::vector<TensorInfo> inputs, std::vector<TensorInfo> outputs, Body body, const Limits& limits = {});

  /// A model whose shapes are all fixed.
  Model(Network network);
  Model(Graph graph, Weights weights = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  /// Runs the model inside a larger graph.
  std::vector<Value> call(Network& network, std::span<const Value> arguments) const;
  std::vector<Value> call(Network& network, std::initializer_list<Value> arguments) const;

  /// The network for these inputs.
  Network build(const InputShapes& given = {}) const;

 private:
  friend Model detail::with_any_batch(const Model& model);
  friend std::vector<TensorType> detail::input_types(const Model&, const InputShapes&, std::span<const TensorType>);
  friend const Limits& detail::limits_of(const Model& model);
  struct Parts;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/model/model-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
