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
#include "nnrt/io/onnx/container_values.hpp"
#include "nnrt/io/onnx/harmless.hpp"
#include "nnrt/io/onnx/node.hpp"

// Walks an ONNX graph and lowers each node, which means adding the layers that compute it to the network. Subgraphs and
// functions are inlined on the way.

namespace nnrt::detail::onnx {

class NodeLowering;
using Results = std::vector<Value>;

/// One row of the tables of operators.
struct Operator {
  std::string_view name;  ///< as `operator_key` spells it
  Value (*one)(const NodeLowering&) = nullptr;
  Results (*many)(const NodeLowering&) = nullptr;
  std::string_view note;  ///< for the manual: where it falls short of the standard

  constexpr Operator(std::string_view key, Value (*lower)(const NodeLowering&), std::string_view remark = {})
      : name(key), one(lower), note(remark) {}
  constexpr Operator(std::string_view key, Results (*lower)(const NodeLowering&), std::string_view remark = {})
      : name(key), many(lower), note(remark) {}
};

/// A parsed model, and the lowering of each operator by its name.
struct ParsedFile {
  ModelProto model;
  OnnxOptions options;
  std::unordered_map<std::string_view, const Operator*> operators;
};

/// How a message lists an operator that has no lowering.
inline std::string describe_missing(const NodeProto& node, const Opsets& opsets) {
  const std::int64_t opset = opsets.contains(node.domain) ? opsets.at(node.domain) : 0;
  return text(node.key, " (opset ", opset, ", at ", node.label(), ")");
}

/// Adds a tensor of the file to the network. A single double becomes an f32 too, but `Value::scalar` still gives all
/// its digits. Range needs them, since they decide its length.
inline Value add_constant(Network& network, const Tensor& tensor) {
  return tensor.dtype() == f64 ? network.graph.fill(f32, tensor.shape(), tensor.values<double>()[0])
                               : network.constant(tensor);
}

/// The values of one graph or function while it is lowered.
struct Scope {
  struct Entry {
    Value value;
    bool known = false;  ///< an input of a function may be known to be absent
    const NodeProto* producer = nullptr;
  };

  const ParsedFile& parsed;
  Network& network;
  std::int64_t& steps;  ///< counts work that may add no node, such as a loop over nothing
  Containers& containers;
  const GraphProto& graph;
  const Opsets& opsets;
  Scope* parent = nullptr;            ///< the enclosing graph
  const OnnxNode* caller = nullptr;   ///< the call of the enclosing function
  const Scope* inlined_by = nullptr;  ///< the graph whose node runs this subgraph or calls this function
  int depth = 0;
  std::vector<Entry> values = std::vector<Entry>(graph.values.size());  ///< by the graph's numbers

  /// The value with this number. One that no node has given is an initialiser, or else the enclosing graph's.
  Value find(std::size_t number) {
    Entry& entry = values[number];
    const std::string_view name = graph.values[number].name;
    count(1);
    if (entry.known || name.empty()) return entry.value;
    entry = {find_outside_nodes(name), true};
    return entry.value;
  }

  Value find(std::string_view name) {
    count(name);
    const auto numbered = graph.value_numbers.find(name);
    return numbered != graph.value_numbers.end() ? find(numbered->second) : find_outside_nodes(name);
  }

  Value find_outside_nodes(std::string_view name) {
    count(name);
    if (const auto stored = graph.initializers.find(name); stored != graph.initializers.end()) {
      return add_constant(network, stored->second);
    }
    if (const auto failure = graph.unreadable.find(name); failure != graph.unreadable.end()) throw failure->second;
    return parent != nullptr ? parent->find(name) : network.graph.fail("nothing defines the value '", name, "'");
  }

  /// Whether `name` is an initialiser, here or further out, with integers of 4 bits.
  bool has_four_bits(std::string_view name) const {
    return graph.initializers.contains(name) ? graph.four_bits.contains(name)
                                             : parent != nullptr && parent->has_four_bits(name);
  }

  /// Counts work against the limit on nodes. Its unit is about the time of looking up one short name.
  void count(std::size_t work) {
    constexpr std::int64_t steps_per_node = 16;
    const Limits& limits = parsed.options.limits;
    steps += static_cast<std::int64_t>(work);
    if (steps / steps_per_node > limits.nodes) throw past_limit("nodes", limits.nodes, "the unrolled graph");
  }
  void count(std::string_view name) { count(1 + name.size() / 128); }

  /// Lowers the whole graph on these values of its inputs, and gives its outputs.
  inline Results run(std::span<const Value> arguments);

 private:
  inline void lower_node(const NodeProto& proto, Lifetimes& lifetimes);
};

/// A node as nnrt's own operators see it.
class NodeLowering : public OnnxNode {
 public:
  NodeLowering(Scope& scope, const NodeProto& proto) : OnnxNode(scope.network, proto, 0, scope.caller), scope_(&scope) {
    const auto version = scope.opsets.find(proto.domain);
    if (version == scope.opsets.end() && proto.domain.empty()) fail("the model states no opset");
    if (version != scope.opsets.end()) opset_ = version->second;
    scope.count(1 + (proto.domain.size() + proto.type.size() + proto.overload.size()) / 128);
    for (const Attribute& attribute : proto.attributes) scope.count(1 + attribute.texts.size());
    scope.count(proto.outputs.size());
    inputs_.resize(proto.inputs.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = scope.find(proto.value_numbers[i]);
  }

  Value operator[](std::size_t index) const { return input(index); }
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }

  /// The attribute "axis", as an axis of the first input.
  int axis(std::optional<std::int64_t> fallback) const { return resolve_axis(input(0), integer("axis", fallback)); }
  DType dtype(std::string_view name, std::optional<std::int64_t> fallback = {}) const {
    return element_type(integer(name, fallback), {});
  }

  /// A tensor attribute as a constant.
  Value constant(std::string_view name) const {
    tensor(name);  // fails unless it is one
    return add_constant(network(), *find(name)->as_stored);
  }

  /// The place of a text attribute among `choices`, of which the first is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    const std::string_view given = text(name, *choices.begin());
    const auto* found = std::ranges::find(choices, given);
    if (found == choices.end()) unsupported("the ", name, " '", given, "'");
    return static_cast<int>(found - choices.begin());
  }

  /// The one number of an input that decides a shape or a branch.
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

  /// The node that produces an input, if it is a standard operator in this same graph.
  std::optional<NodeLowering> producer(std::size_t index) const {
    if (!optional_input(index)) return std::nullopt;
    const NodeProto* source = scope_->values[proto_->value_numbers[index]].producer;
    if (source == nullptr || !source->domain.empty() || scope_->parsed.options.operators.contains(source->type)) {
      return std::nullopt;
    }
    NodeLowering call(*scope_, *source);
    call.chosen_ =
        static_cast<std::size_t>(std::ranges::find(source->outputs, proto_->inputs[index]) - source->outputs.begin());
    return call;
  }

  /// Lowers a node that `producer` gave again, with `first` as its first input. Gives the output that led to the node.
  Value lower_on(Value first) const {
    NodeLowering call = *this;
    call.inputs_.at(0) = first;
    return call.lower().at(chosen_);
  }

  /// The bits that the integers of an input have in the file: 4, or else 8 for a byte.
  int bits_of(std::size_t index) const {
    return optional_input(index) && scope_->has_four_bits(proto_->inputs[index]) ? 4 : 8;
  }

  /// The subgraph that an attribute holds.
  const GraphProto& subgraph(std::string_view name) const {
    const Attribute* attribute = find(name);
    if (attribute == nullptr || !attribute->graph) fail("the attribute '", name, "' is not a graph");
    note_read(attribute);
    return *attribute->graph;
  }

  /// Inlines that subgraph.
  Results run(std::string_view name, std::span<const Value> arguments) const {
    const GraphProto& body = subgraph(name);
    if (body.inputs.size() != arguments.size()) fail("the ", name, " has a wrong number of inputs");
    return inner(body, scope_->opsets, scope_, caller_).run(arguments);
  }

  Containers& containers() const { return scope_->containers; }

  /// The handle of a new sequence.
  Value sequence(Results elements) const {
    count(elements.size());
    return containers().sequence(std::move(elements));
  }

  /// Counts work that adds no node: see `Scope::count`.
  void count(std::size_t work) const { scope_->count(work); }

  Results lower() {
    const ParsedFile& parsed = scope_->parsed;
    const std::string& key = proto_->key;
    if (const auto user = parsed.options.operators.find(key); user != parsed.options.operators.end()) {
      return user->second(*this);
    }
    if (const auto local = parsed.model.functions.find(key); local != parsed.model.functions.end()) {
      defaults_ = local->second.defaults;
      return inner(local->second.body, local->second.opsets, nullptr, this).run(inputs_);
    }
    const auto own = parsed.operators.find(key);
    if (own == parsed.operators.end()) {
      throw Error(ErrorCode::unsupported, "unsupported ONNX operators: ", describe_missing(*proto_, scope_->opsets));
    }
    Results results = lower_by(*own->second);
    refuse_unread_attributes();
    return results;
  }

 private:
  /// Runs one of nnrt's own lowerings. An error that does not say where it arose gets the node's name.
  Results lower_by(const Operator& row) const {
    try {
      return row.one != nullptr ? Results{row.one(*this)} : row.many(*this);
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (message.find("(at ") != message.npos || message.find(", at ") != message.npos) throw;
      throw Error(error.code(), error.what(), " in ", type(), " (at ", proto_->label(), ")");
    }
  }

  void refuse_unread_attributes() const {
    for (const Attribute& listed : proto_->attributes) {
      const Attribute* attribute = find(listed.name);  // null if it stands for one that the function's caller lacks
      if (attribute == nullptr || was_read(attribute) || is_harmless(type(), listed.name)) continue;
      unsupported("the attribute '", listed.name, "'");
    }
  }

  Scope inner(const GraphProto& body, const Opsets& opsets, Scope* parent, const OnnxNode* caller) const {
    return {scope_->parsed, network(), scope_->steps, containers(), body,
            opsets,         parent,    caller,        scope_,       scope_->depth + 1};
  }

  Scope* scope_;
  std::size_t chosen_ = 0;  ///< the output by which `producer` found this node
};

void Scope::lower_node(const NodeProto& proto, Lifetimes& lifetimes) {
  network.graph.label(proto.label());
  NodeLowering call(*this, proto);
  const Results results = call.lower();
  for (std::size_t i = 0; i < proto.outputs.size(); ++i) {
    if (!call.has_output(i)) continue;
    if (i >= results.size() || !results[i]) call.unsupported("output ", i);
    const std::size_t number = proto.value_numbers[proto.inputs.size() + i];
    values[number] = {results[i], true, &proto};
    lifetimes.add(results[i], graph.values[number].last_reader);
    if (depth == 0 && trace_of(network).all_nodes) network.graph.name(results[i], proto.outputs[i]);
  }
}

Results Scope::run(std::span<const Value> arguments) {
  if (const int most = parsed.options.limits.nesting; depth > most) {
    for (const Scope* outer = inlined_by; outer != nullptr && caller != nullptr; outer = outer->inlined_by) {
      if (&outer->graph == &graph) caller->fail("the function calls itself");
    }
    throw past_limit("nesting", most, "the depth of subgraphs and function calls");
  }
  constexpr std::size_t steps_per_failure = 64;  // throwing is slow
  count(1 + values.size() / 16);
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    count(graph.inputs[i].name);
    values[graph.value_numbers.at(graph.inputs[i].name)] = {i < arguments.size() ? arguments[i] : Value{}, true};
  }
  Lifetimes lifetimes(trace_of(network));
  for (const NodeProto& proto : graph.nodes) {
    // A node that no output needs is lowered only if load may ask for its value by name. It may then fail.
    if (!proto.needed && !trace_of(network).all_nodes) continue;
    lifetimes.begin_step(static_cast<std::size_t>(&proto - graph.nodes.data()));
    try {
      lower_node(proto, lifetimes);
    } catch (const Error& error) {
      if (proto.needed || error.code() == ErrorCode::limit_exceeded) throw;
      count(steps_per_failure);
    }
  }
  Results results;
  for (const ValueInfo& output : graph.outputs) results.push_back(find(output.name));
  return results;
}

}  // namespace nnrt::detail::onnx
