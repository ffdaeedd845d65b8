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

NNRT_FUNC void check_input_type(const TensorInfo& input, const TensorType& type, bool any_batch) {
  Shape declared = input.shape.value_or(type.shape);
  if (any_batch && !declared.empty()) declared[0] = -1;
  const auto fits = [](std::int64_t wanted, std::int64_t size) { return wanted < 0 || wanted == size; };
  if (type.dtype != input.dtype || !std::ranges::equal(declared, type.shape, fits)) {
    throw Error(ErrorCode::invalid_argument, "the input '", input.name, "' must be ", TensorType{input.dtype, declared},
                ", not ", type);
  }
}

inline void check_size(const Model& model, const std::string& name, std::int64_t size) {
  if (size < 0) throw Error(ErrorCode::invalid_argument, "the size '", name, "' cannot be ", size);
  std::string all;
  for (const TensorInfo& input : model.inputs()) {
    for (const std::string& known : input.size_names) {
      if (known.empty() || all.find(text("'", known, "'")) != all.npos) continue;
      if (known == name) return;
      all += text(all.empty() ? "'" : ", '", known, "'");
    }
  }
  throw Error(ErrorCode::invalid_argument, "no input has a size named '", name, "'; ",
              all.empty() ? "the model names none" : "the names are ", all);
}

inline TensorType input_type(const TensorInfo& input, const InputShapes& given, const TensorType* present) {
  if (const auto value = given.values.find(input.name); value != given.values.end()) return value->second.type();
  if (const auto shape = given.shapes.find(input.name); shape != given.shapes.end()) {
    return {input.dtype, shape->second};
  }
  std::optional<Shape> shape = present != nullptr    ? present->shape
                               : input.default_shape ? input.default_shape
                                                     : input.shape;
  std::string open;
  for (int axis = 0; shape && axis < std::min<std::int64_t>(shape->rank(), std::ssize(input.size_names)); ++axis) {
    const std::string& name = input.size_names[axis];
    if (const auto size = given.sizes.find(name); size != given.sizes.end()) (*shape)[axis] = size->second;
    if ((*shape)[axis] < 0 && !name.empty()) open += text(open.empty() ? ", or the size '" : " and '", name, "'");
  }
  if (shape && std::ranges::all_of(*shape, [](std::int64_t size) { return size >= 0; })) return {input.dtype, *shape};
  throw Error(ErrorCode::invalid_argument, "the input '", input.name, "' has open sizes",
              shape ? text(" ", *shape) : "", ": give its shape", open);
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

NNRT_FUNC const Limits& detail::limits_of(const Model& model) { return model.parts_->limits; }

NNRT_FUNC std::vector<TensorType> detail::input_types(const Model& model, const InputShapes& given,
                                                      std::span<const TensorType> present) {
  for (const auto& entry : given.shapes) check_input_name(model, entry.first);
  for (const auto& entry : given.values) check_input_name(model, entry.first);
  for (const auto& [name, size] : given.sizes) check_size(model, name, size);
  std::vector<TensorType> types;
  for (const TensorInfo& input : model.inputs()) {
    types.push_back(input_type(input, given, present.empty() ? nullptr : &present[types.size()]));
    check_input_type(input, types.back(), model.parts_->any_batch);
    if (!fits(types.back(), limits_of(model))) {
      throw past_limit("tensor_bytes", limits_of(model).tensor_bytes, "the tensor ", types.back());
    }
  }
  return types;
}

NNRT_FUNC void detail::build(const Model& model, std::span<const TensorType> inputs, Network& network) {
  std::vector<Value> arguments;
  for (const auto& [dtype, shape] : inputs) {
    arguments.push_back(network.graph.input(model.inputs()[arguments.size()].name, dtype, shape));
  }
  const std::vector<Value> results = model.call(network, arguments);
  for (std::size_t i = 0; i < results.size(); ++i) network.graph.output(model.outputs()[i].name, results[i]);
}

NNRT_FUNC Network Model::build(const InputShapes& given) const {
  Network network(Graph(parts_->limits), {});
  network.given_ = given.values;
  detail::build(*this, detail::input_types(*this, given), network);
  network.given_.clear();
  network.known_ = {};
  network.trace_ = {};
  return network;
}

}  // namespace nnrt
