#pragma once

#include <algorithm>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "nnrt/graph/layers/elementwise.hpp"
#include "nnrt/io/onnx/node.hpp"

// Walks a graph and lowers each node: subgraphs and functions are inlined on the way.

namespace nnrt::detail::onnx {

class Call;
using Results = std::vector<Value>;

/// One row of the tables of operators.
struct Operator {
  std::string_view name;  ///< as `operator_key` spells it
  Value (*one)(const Call&) = nullptr;
  Results (*many)(const Call&) = nullptr;
  std::string_view note;  ///< for the manual: where it falls short of the standard

  constexpr Operator(std::string_view key, Value (*lower)(const Call&), std::string_view remark = {})
      : name(key), one(lower), note(remark) {}
  constexpr Operator(std::string_view key, Results (*lower)(const Call&), std::string_view remark = {})
      : name(key), many(lower), note(remark) {}
};

/// A parsed model, and the meaning of its operators.
struct Program {
  ModelProto model;
  OnnxOptions options;
  std::map<std::string_view, const Operator*> operators;
};

/// The values of one graph or function while it is lowered.
struct Scope {
  struct Entry {
    Value value;
    const NodeProto* producer = nullptr;
  };

  const Program& program;
  Network& network;
  std::int64_t& steps;  ///< counts work that may add no node, such as a loop over nothing
  const GraphProto& graph;
  const Opsets& opsets;
  Scope* parent = nullptr;           ///< the enclosing graph
  const OnnxNode* caller = nullptr;  ///< the call of the enclosing function
  int depth = 0;
  std::unordered_map<std::string_view, Entry> values = {};

  Value find(std::string_view name) {
    count(name);
    if (name.empty()) return {};
    if (const auto known = values.find(name); known != values.end()) return known->second.value;
    if (const auto stored = graph.initializers.find(name); stored != graph.initializers.end()) {
      return values[name].value = network.constant(stored->second);
    }
    return parent != nullptr ? parent->find(name) : network.graph.fail("nothing defines the value '", name, "'");
  }

  /// A step is about what looking up one short name takes.
  void count(std::size_t work) {
    constexpr std::int64_t steps_per_node = 16;
    const Limits& limits = program.options.limits;
    steps += static_cast<std::int64_t>(work);
    if (steps / steps_per_node > limits.nodes) throw past_limit("nodes", limits.nodes, "the unrolled graph");
  }
  void count(std::string_view name) { count(1 + name.size() / 128); }

  /// From the graph's inputs to its outputs.
  inline Results run(std::span<const Value> arguments);
};

/// A node as nnrt's own operators see it.
class Call : public OnnxNode {
 public:
  Call(Scope& scope, const NodeProto& proto) : OnnxNode(scope.network, proto, 0, scope.caller), scope_(&scope) {
    const auto version = scope.opsets.find(proto.domain);
    if (version == scope.opsets.end() && proto.domain.empty()) fail("the model states no opset");
    if (version != scope.opsets.end()) opset_ = version->second;
    scope.count(1 + (proto.domain.size() + proto.type.size() + proto.overload.size()) / 128);
    for (const Attribute& attribute : proto.attributes) scope.count(1 + attribute.texts.size());
    for (const std::string_view name : proto.outputs) scope.count(name);
    for (const std::string_view name : proto.inputs) inputs_.push_back(scope.find(name));
  }

  Value operator[](std::size_t index) const { return input(index); }
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }

  /// The attribute "axis", as an axis of the first input.
  int axis(std::optional<std::int64_t> fallback) const { return resolve_axis(input(0), integer("axis", fallback)); }
  DType dtype(std::string_view name, std::optional<std::int64_t> fallback = {}) const {
    return element_type(integer(name, fallback), proto_->label());
  }

  /// The place of a text attribute among `choices`, of which the first is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    const std::string_view given = text(name, *choices.begin());
    const auto* found = std::ranges::find(choices, given);
    if (found == choices.end()) unsupported("the ", name, " '", given, "'");
    return static_cast<int>(found - choices.begin());
  }

  /// The one number of an input that is known at load.
  Scalar number(std::size_t index, std::optional<Scalar> fallback = {}) const {
    if (fallback && !optional_input(index)) return *fallback;
    const Tensor tensor = known_input(index);
    if (tensor.elements() != 1) fail("input ", index, " is ", tensor.type(), ", not one number");
    return is_float(tensor.dtype()) ? Scalar(tensor.to<float>()[0]) : Scalar(tensor.to<std::int64_t>()[0]);
  }

  /// Integers that old opsets hold in an attribute, and new ones in an input. Empty if they are in neither.
  std::vector<std::int64_t> list(std::size_t index, std::string_view name = {}) const {
    if (optional_input(index)) return known_input(index).to<std::int64_t>();
    return {integers(name).begin(), integers(name).end()};
  }
  Dims dims(std::size_t index, std::string_view name = {}) const { return Dims(list(index, name)); }

  /// The standard node of this graph that gives an input.
  std::optional<Call> producer(std::size_t index) const {
    if (!optional_input(index)) return std::nullopt;
    const auto entry = scope_->values.find(proto_->inputs[index]);
    const NodeProto* source = entry == scope_->values.end() ? nullptr : entry->second.producer;
    if (source == nullptr || !source->domain.empty() || scope_->program.options.operators.contains(source->type)) {
      return std::nullopt;
    }
    Call call(*scope_, *source);
    call.chosen_ = static_cast<std::size_t>(std::ranges::find(source->outputs, entry->first) - source->outputs.begin());
    return call;
  }

  /// For a node that `producer` gave: the value in question once more, from another first input.
  Value lower_on(Value first) const {
    Call call = *this;
    call.inputs_.at(0) = first;
    return call.lower().at(chosen_);
  }

  /// Inlines the subgraph that an attribute holds.
  Results run(std::string_view name, std::span<const Value> arguments) const {
    const Attribute* attribute = find(name);
    if (attribute == nullptr || !attribute->graph) fail("the attribute '", name, "' is not a graph");
    if (attribute->graph->inputs.size() != arguments.size()) fail("the ", name, " has a wrong number of inputs");
    return inner(*attribute->graph, scope_->opsets, scope_, caller_).run(arguments);
  }

  Results lower() {
    const Program& program = scope_->program;
    const std::string key = operator_key(proto_->domain, proto_->type, proto_->overload);
    if (const auto user = program.options.operators.find(key); user != program.options.operators.end()) {
      return user->second(*this);
    }
    if (const auto local = program.model.functions.find(key); local != program.model.functions.end()) {
      defaults_ = local->second.defaults;
      return inner(local->second.body, local->second.opsets, nullptr, this).run(inputs_);
    }
    const Operator& row = *program.operators.at(key);
    return row.one != nullptr ? Results{row.one(*this)} : row.many(*this);
  }

 private:
  Scope inner(const GraphProto& body, const Opsets& opsets, Scope* parent, const OnnxNode* caller) const {
    return {scope_->program, network(), scope_->steps, body, opsets, parent, caller, scope_->depth + 1};
  }

  Scope* scope_;
  std::size_t chosen_ = 0;
};

Results Scope::run(std::span<const Value> arguments) {
  if (const int most = program.options.limits.nesting; depth > most) {
    throw past_limit("nesting", most, "the depth of subgraphs and function calls");
  }
  count(1);
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    count(graph.inputs[i].name);
    values[graph.inputs[i].name].value = i < arguments.size() ? arguments[i] : Value{};
  }
  for (const NodeProto& proto : graph.nodes) {
    network.graph.label(proto.label());
    Call call(*this, proto);
    const Results results = call.lower();
    for (std::size_t i = 0; i < proto.outputs.size(); ++i) {
      if (!call.has_output(i)) continue;
      if (i >= results.size() || !results[i]) call.unsupported("output ", i);
      values[proto.outputs[i]] = {results[i], &proto};
      if (depth == 0) network.graph.name(results[i], proto.outputs[i]);
    }
  }
  Results results;
  for (const ValueInfo& output : graph.outputs) results.push_back(find(output.name));
  return results;
}

}  // namespace nnrt::detail::onnx
