#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/core/quantization.hpp"
#include "nnrt/model/network.hpp"

namespace nnrt {

/// An input or an output, as a model declares it.
struct TensorInfo {
  std::string name;
  DType dtype = f32;
  std::optional<Shape> shape = {};  ///< -1 where a size is open; none if even the rank is
  Quantization quantization = {};
  std::optional<Shape> default_shape = {};  ///< what open sizes are unless they are given
};

/// What a model needs to know of its inputs before it is a network.
struct InputShapes {
  std::map<std::string, Shape, std::less<>> shapes = {};  ///< for inputs with open sizes
  Weights values = {};                                    ///< for inputs that decide a shape or a branch
};

/// A network as a function of its input shapes: what a reader gives, and what a runtime loads. Copies are cheap.
class Model {
 public:
  /// Adds the model's layers to a network, from one value for each input to one for each output.
  using Body = std::function<std::vector<Value>(Network&, std::span<const Value>)>;

  /// A model written in C++, whose `body` is called again for each set of shapes.
  Model(std::vector<TensorInfo> inputs, std::vector<TensorInfo> outputs, Body body, const Limits& limits = {})
      : parts_(std::make_shared<Parts>(Parts{std::move(inputs), std::move(outputs), std::move(body), limits})) {}

  /// A model whose shapes are all fixed.
  Model(Network network) : Model(wrap(std::make_shared<const Network>(std::move(network)))) {}
  Model(Graph graph, Weights weights = {}) : Model(Network(std::move(graph), std::move(weights))) {}

  const std::vector<TensorInfo>& inputs() const { return parts_->inputs; }
  const std::vector<TensorInfo>& outputs() const { return parts_->outputs; }

  /// Runs the model inside a larger graph.
  std::vector<Value> call(Network& network, std::span<const Value> arguments) const {
    if (arguments.size() != inputs().size()) {
      throw Error(ErrorCode::invalid_argument, "the model takes ", inputs().size(), " inputs, not ", arguments.size());
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) check(inputs()[i], arguments[i].type());
    std::vector<Value> results = parts_->body(network, arguments);
    if (results.size() != outputs().size()) {
      throw Error(ErrorCode::invalid_model, "the model gave ", results.size(), " outputs, not ", outputs().size());
    }
    network.graph.label("");
    return results;
  }
  std::vector<Value> call(Network& network, std::initializer_list<Value> arguments) const {
    return call(network, std::span(arguments.begin(), arguments.size()));
  }

  /// The network for these inputs.
  Network build(const InputShapes& given = {}) const {
    for (const auto& entry : given.shapes) check_name(entry.first);
    for (const auto& entry : given.values) check_name(entry.first);
    Network network(Graph(parts_->limits), {});
    network.given_ = given.values;
    std::vector<Value> arguments;
    for (const TensorInfo& input : inputs()) {
      const TensorType type = type_of(input, given);
      arguments.push_back(network.graph.input(input.name, type.dtype, type.shape));
    }
    const std::vector<Value> results = call(network, arguments);
    for (std::size_t i = 0; i < results.size(); ++i) network.graph.output(outputs()[i].name, results[i]);
    network.given_.clear();
    network.known_ = {};
    return network;
  }

 private:
  struct Parts {
    std::vector<TensorInfo> inputs;
    std::vector<TensorInfo> outputs;
    Body body;
    Limits limits;
  };

  void check_name(std::string_view name) const {
    std::string all;
    for (const TensorInfo& input : inputs()) {
      if (input.name == name) return;
      all += detail::text(all.empty() ? "'" : ", '", input.name, "'");
    }
    throw Error(ErrorCode::invalid_argument, "the model has no input '", name, "'; its inputs are ", all);
  }

  static void check(const TensorInfo& input, const TensorType& type) {
    const Shape declared = input.shape.value_or(type.shape);
    const auto fits = [](std::int64_t wanted, std::int64_t size) { return wanted < 0 || wanted == size; };
    if (type.dtype != input.dtype || !std::ranges::equal(declared, type.shape, fits)) {
      throw Error(ErrorCode::invalid_argument, "the input '", input.name, "' must be ",
                  TensorType{input.dtype, declared}, ", not ", type);
    }
  }

  static TensorType type_of(const TensorInfo& input, const InputShapes& given) {
    if (const auto value = given.values.find(input.name); value != given.values.end()) return value->second.type();
    if (const auto shape = given.shapes.find(input.name); shape != given.shapes.end()) {
      return {input.dtype, shape->second};
    }
    if (input.default_shape) return {input.dtype, *input.default_shape};
    if (input.shape && std::ranges::all_of(*input.shape, [](std::int64_t size) { return size >= 0; })) {
      return {input.dtype, *input.shape};
    }
    throw Error(ErrorCode::invalid_argument, "the input '", input.name, "' has open sizes",
                input.shape ? detail::text(" ", *input.shape) : "", ": give its shape");
  }

  /// The ports that are not a state's, with the nodes behind them.
  static std::pair<std::vector<TensorInfo>, std::vector<NodeId>> visible(const Graph& graph, bool inputs) {
    std::pair<std::vector<TensorInfo>, std::vector<NodeId>> found;
    const std::span<const detail::Port> ports = inputs ? graph.inputs() : graph.outputs();
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const auto hides = [&](const detail::StateLink& link) { return (inputs ? link.input : link.output) == i; };
      if (std::ranges::any_of(graph.states(), hides)) continue;
      const TensorType& type = graph[ports[i].node].type;
      found.first.push_back({std::string(graph.text(ports[i].name)), type.dtype, type.shape});
      found.second.push_back(ports[i].node);
    }
    return found;
  }

  static Model wrap(const std::shared_ptr<const Network>& original) {
    auto [inputs, input_nodes] = visible(original->graph, true);
    auto [outputs, output_nodes] = visible(original->graph, false);
    auto body = [original, from = input_nodes, to = output_nodes](Network& network, std::span<const Value> arguments) {
      std::vector<Value> copies(original->graph.size());
      for (std::size_t i = 0; i < from.size(); ++i) copies[from[i]] = arguments[i];
      replay(*original, network, copies);
      std::vector<Value> results;
      for (const NodeId id : to) results.push_back(copies[id]);
      return results;
    };
    return {std::move(inputs), std::move(outputs), std::move(body), original->graph.limits()};
  }

  /// Adds to `network` every node of `original` that has no entry in `copies` yet.
  static void replay(const Network& original, Network& network, std::vector<Value>& copies) {
    const Graph& from = original.graph;
    Graph& to = network.graph;
    for (const detail::StateLink& link : from.states()) {
      const auto [name, id] = from.inputs()[link.input];
      copies[id] = to.state(from.text(name), from[id].type.dtype, from[id].type.shape, link.initial);
    }
    for (NodeId id = 0; id < from.size(); ++id) {
      if (copies[id]) continue;
      std::vector<Value> operands;
      for (const NodeId operand : from.operands(id)) operands.push_back(copies[operand]);
      to.label(from.text(from[id].label));
      copies[id] = std::holds_alternative<op::Source>(from[id].op)
                       ? network.constant(detail::stored_value(from, id, original.weights))
                       : to.add_like(from[id], operands, from.terms(id));
    }
    for (const auto& [name, id] : from.names()) to.name(copies[id], from.text(name));
    for (const detail::StateLink& link : from.states()) {
      to.update(copies[from.inputs()[link.input].node], copies[from.outputs()[link.output].node]);
    }
  }

  std::shared_ptr<const Parts> parts_;
};

}  // namespace nnrt
