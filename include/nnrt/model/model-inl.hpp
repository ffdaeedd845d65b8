#pragma once

// The bodies of `Model`.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/core/build.hpp"
#include "nnrt/model/model.hpp"
#include "nnrt/model/network.hpp"

namespace nnrt {

namespace detail {

inline void check_input_name(const Model& model, std::string_view name) {
  std::string all;
  for (const TensorInfo& input : model.inputs()) {
    if (input.name == name) return;
    all += text(all.empty() ? "'" : ", '", input.name, "'");
  }
  throw Error(ErrorCode::invalid_argument, "the model has no input '", name, "'; its inputs are ", all);
}

inline void check_input_type(const TensorInfo& input, const TensorType& type, bool any_batch) {
  Shape declared = input.shape.value_or(type.shape);
  if (any_batch && !declared.empty()) declared[0] = -1;
  const auto fits = [](std::int64_t wanted, std::int64_t size) { return wanted < 0 || wanted == size; };
  if (type.dtype != input.dtype || !std::ranges::equal(declared, type.shape, fits)) {
    throw Error(ErrorCode::invalid_argument, "the input '", input.name, "' must be ", TensorType{input.dtype, declared},
                ", not ", type);
  }
}

inline TensorType input_type(const TensorInfo& input, const InputShapes& given) {
  if (const auto value = given.values.find(input.name); value != given.values.end()) return value->second.type();
  if (const auto shape = given.shapes.find(input.name); shape != given.shapes.end()) {
    return {input.dtype, shape->second};
  }
  if (input.default_shape) return {input.dtype, *input.default_shape};
  if (input.shape && std::ranges::all_of(*input.shape, [](std::int64_t size) { return size >= 0; })) {
    return {input.dtype, *input.shape};
  }
  throw Error(ErrorCode::invalid_argument, "the input '", input.name, "' has open sizes",
              input.shape ? text(" ", *input.shape) : "", ": give its shape");
}

/// The ports that are not a state's, with the nodes behind them.
inline std::pair<std::vector<TensorInfo>, std::vector<NodeId>> visible_ports(const Graph& graph, bool inputs) {
  std::pair<std::vector<TensorInfo>, std::vector<NodeId>> found;
  const std::span<const Port> ports = inputs ? graph.inputs() : graph.outputs();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const auto hides = [&](const StateLink& link) { return (inputs ? link.input : link.output) == i; };
    if (std::ranges::any_of(graph.states(), hides)) continue;
    const TensorType& type = graph[ports[i].node].type;
    found.first.push_back({std::string(graph.text(ports[i].name)), type.dtype, type.shape});
    found.second.push_back(ports[i].node);
  }
  return found;
}

/// Adds to `network` every node of `original` that has no entry in `copies` yet.
inline void replay(const Network& original, Network& network, std::vector<Value>& copies) {
  const Graph& from = original.graph;
  Graph& to = network.graph;
  for (const StateLink& link : from.states()) {
    const auto [name, id] = from.inputs()[link.input];
    copies[id] = to.state(from.text(name), from[id].type.dtype, from[id].type.shape, link.initial);
  }
  for (NodeId id = 0; id < from.size(); ++id) {
    if (copies[id]) continue;
    std::vector<Value> operands;
    for (const NodeId operand : from.operands(id)) operands.push_back(copies[operand]);
    to.label(from.text(from[id].label));
    copies[id] = std::holds_alternative<op::Source>(from[id].op)
                     ? network.constant(stored_value(from, id, original.weights))
                     : to.add_like(from[id], operands, from.terms(id));
  }
  for (const auto& [name, id] : from.names()) to.name(copies[id], from.text(name));
  for (const StateLink& link : from.states()) {
    to.update(copies[from.inputs()[link.input].node], copies[from.outputs()[link.output].node]);
  }
}

/// A model whose body adds the nodes of `original` once more.
inline Model fixed_shape_model(const std::shared_ptr<const Network>& original) {
  auto [inputs, input_nodes] = visible_ports(original->graph, true);
  auto [outputs, output_nodes] = visible_ports(original->graph, false);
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

}  // namespace detail

struct Model::Parts {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Body body;
  Limits limits;
  bool any_batch = false;
};

NNRT_FUNC Model detail::with_any_batch(const Model& model) {
  Model::Parts parts = *model.parts_;
  parts.any_batch = true;
  Model changed = model;
  changed.parts_ = std::make_shared<Model::Parts>(std::move(parts));
  return changed;
}

NNRT_FUNC Model::Model(std::vector<TensorInfo> inputs, std::vector<TensorInfo> outputs, Body body, const Limits& limits)
    : parts_(std::make_shared<Parts>(Parts{std::move(inputs), std::move(outputs), std::move(body), limits})) {}

NNRT_FUNC Model::Model(Network network)
    : Model(detail::fixed_shape_model(std::make_shared<const Network>(std::move(network)))) {}

NNRT_FUNC Model::Model(Graph graph, Weights weights) : Model(Network(std::move(graph), std::move(weights))) {}

NNRT_FUNC const std::vector<TensorInfo>& Model::inputs() const { return parts_->inputs; }
NNRT_FUNC const std::vector<TensorInfo>& Model::outputs() const { return parts_->outputs; }

NNRT_FUNC std::vector<Value> Model::call(Network& network, std::span<const Value> arguments) const {
  if (arguments.size() != inputs().size()) {
    throw Error(ErrorCode::invalid_argument, "the model takes ", inputs().size(), " inputs, not ", arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i)
    detail::check_input_type(inputs()[i], arguments[i].type(), parts_->any_batch);
  std::vector<Value> results = parts_->body(network, arguments);
  if (results.size() != outputs().size()) {
    throw Error(ErrorCode::invalid_model, "the model gave ", results.size(), " outputs, not ", outputs().size());
  }
  network.graph.label("");
  return results;
}

NNRT_FUNC std::vector<Value> Model::call(Network& network, std::initializer_list<Value> arguments) const {
  return call(network, std::span(arguments.begin(), arguments.size()));
}

NNRT_FUNC Network Model::build(const InputShapes& given) const {
  for (const auto& entry : given.shapes) detail::check_input_name(*this, entry.first);
  for (const auto& entry : given.values) detail::check_input_name(*this, entry.first);
  Network network(Graph(parts_->limits), {});
  network.given_ = given.values;
  std::vector<Value> arguments;
  for (const TensorInfo& input : inputs()) {
    const TensorType type = detail::input_type(input, given);
    arguments.push_back(network.graph.input(input.name, type.dtype, type.shape));
  }
  const std::vector<Value> results = call(network, arguments);
  for (std::size_t i = 0; i < results.size(); ++i) network.graph.output(outputs()[i].name, results[i]);
  network.given_.clear();
  network.known_ = {};
  return network;
}

}  // namespace nnrt
