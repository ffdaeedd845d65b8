#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "nnrt/core/limits.hpp"
#include "nnrt/ops/ops.hpp"

// The graph of a network, and `Value`, the handle by which layers refer to its tensors.
//
// Nodes are trivially copyable, so that a graph can be built in a constant expression. Whatever has a variable length
// (operands, terms, names, small constants) lies in one of the graph's pools, and a node holds a `Range` of it.

namespace nnrt {

class Graph;
/// A node's position in its graph.
using NodeId = std::uint32_t;

namespace detail {

class GraphEditor;

/// A run of entries in one of the graph's pools.
struct Range {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

/// One primitive, the expression that follows it, and the one tensor that they give.
struct Node {
  Op op;
  TensorType type;
  Range operands = {};       ///< the primitive's inputs, then the expression's side operands
  std::uint32_t inputs = 0;  ///< how many of them are the primitive's
  Range terms = {};          ///< empty if no expression follows
  Range label = {};          ///< the layer that it came from
  std::uint32_t uses = 0;    ///< as an operand or an output
  bool constant = false;     ///< depends on no input
  std::uint8_t backend = 0;  ///< where it runs, by the runtime's list
};

struct Port {
  Range name;
  NodeId node = 0;
};

/// After each run, an output becomes an input's value.
struct StateLink {
  std::uint32_t input = 0;
  std::uint32_t output = 0;
  Scalar initial;
  bool internal = false;  ///< neither port is shown to the user
};

}  // namespace detail

/// A tensor in a graph: what layer functions take and give. An empty one stands for an absent operand.
struct Value {
  Graph* graph = nullptr;
  NodeId id = 0;

  constexpr explicit operator bool() const { return graph != nullptr; }
  constexpr bool operator==(const Value&) const = default;

  constexpr TensorType type() const;
  constexpr DType dtype() const;
  constexpr Shape shape() const;
  constexpr int rank() const;
  /// The size of one axis; -1 is the last.
  constexpr std::int64_t dim(std::int64_t axis) const;
  /// Whether it depends on no input, and so is evaluated at load.
  constexpr bool is_constant() const;

  /// The descriptor of the primitive that gives this value, if that is a `T` with no expression after it.
  template <class T>
  constexpr std::optional<T> made_by() const;
  /// One of the values that this one is made from.
  constexpr Value operand(std::size_t index) const;
  /// The number, if this is one constant repeated.
  constexpr std::optional<Scalar> scalar() const;
};

/// A network as primitives in the order of their dependencies. The layer functions add to it. It works alike at run
/// time, where a mistake throws, and in a constant expression, where the first mistake is kept in `error()`.
class Graph {
  // Member templates stand before their uses, or clang takes them for undefined in a constant expression.
  static constexpr std::uint32_t count(const auto& pool) { return static_cast<std::uint32_t>(pool.size()); }
  template <class T>
  static constexpr std::span<const T> entries(const std::vector<T>& pool, detail::Range range) {
    return {pool.data() + range.first, range.count};
  }

 public:
  constexpr Graph() = default;
  constexpr explicit Graph(const Limits& limits) : limits_(limits) {}

  /// Reports a mistake in the current layer. In a constant expression it returns, with a value to carry on with.
  template <class... Parts>
  [[gnu::cold, gnu::noinline]] constexpr Value fail(const Parts&... cause) {
    if (!std::is_constant_evaluated()) throw Error(ErrorCode::invalid_model, cause..., place());
    if (!error_) error_ = Message::of(cause..., place());
    return poison();
  }

  /// A tensor that is given for each run.
  constexpr Value input(std::string_view name, DType dtype, const Shape& shape) {
    const Value value = source({{}, op::Source::input}, {dtype, shape}, intern(name));
    inputs_.push_back({nodes_[value.id].label, value.id});
    return value;
  }

  /// A constant that load looks up by `name` in the weights.
  constexpr Value parameter(std::string_view name, DType dtype, const Shape& shape) {
    return source({{}, op::Source::parameter}, {dtype, shape}, intern(name));
  }

  /// One number, repeated.
  constexpr Value fill(DType dtype, const Shape& shape, Scalar value) {
    const Term term{Fn::constant, dtype, {}, value};
    return add_like({op::Elementwise{}, {dtype, shape}}, {}, {&term, 1});
  }

  /// A small constant that the graph itself holds.
  template <std::ranges::sized_range Values, Element T = std::ranges::range_value_t<Values>>
  constexpr Value literal(const Shape& shape, const Values& values) {
    if (std::ranges::ssize(values) != shape.elements()) {
      return fail(std::ranges::size(values), " values cannot fill the shape ", shape);
    }
    if (shape.elements() == 1) return fill(dtype_of<T>, shape, T(*std::ranges::begin(values)));
    check_room(std::ranges::size(values) * sizeof(T));
    const op::Source bytes{{}, op::Source::literal, literals_.size()};
    for (const T value : values) {
      for (const std::byte byte : std::bit_cast<std::array<std::byte, sizeof(T)>>(value)) literals_.push_back(byte);
    }
    return source(bytes, {dtype_of<T>, shape}, label_);
  }

  /// Makes `value` a result of each run.
  constexpr void output(std::string_view name, Value value) {
    if (!owns(value)) return;
    outputs_.push_back({intern(name), value.id});
    ++nodes_[value.id].uses;
  }

  /// A tensor that persists across runs. It starts, and is reset, as `initial`; `update` gives its next value.
  constexpr Value state(std::string_view name, DType dtype, const Shape& shape, Scalar initial = 0) {
    const Value value = input(name, dtype, shape);
    output(name, value);
    states_.push_back({count(inputs_) - 1, count(outputs_) - 1, initial, true});
    return value;
  }

  /// Gives `state` the value that it has in the next run.
  constexpr void update(Value state, Value next) {
    if (!owns(state) || !owns(next)) return;
    for (const detail::StateLink& link : states_) {
      if (!link.internal || inputs_[link.input].node != state.id) continue;
      if (state.type() != next.type()) fail("the state ", state.type(), " cannot take the value ", next.type());
      --nodes_[outputs_[link.output].node].uses;
      outputs_[link.output].node = next.id;
      ++nodes_[next.id].uses;
      return;
    }
    fail("only what `state` gave can be updated");
  }

  /// Names a value, so that load can make it an extra output.
  constexpr Value name(Value value, std::string_view name) {
    if (owns(value)) names_.push_back({intern(name), value.id});
    return value;
  }

  /// Names the layer that the following nodes belong to, for messages and profiles.
  constexpr void label(std::string_view layer) { label_ = intern(layer); }

  /// Adds a primitive after checking its shape rule.
  template <class T>
  constexpr Value add(const T& op, std::span<const Value> inputs) {
    const int given = static_cast<int>(inputs.size());
    if (given < T::min_inputs || given > T::max_inputs) return fail(T::name, " cannot take ", given, " inputs");
    std::vector<TensorType> types;
    types.reserve(inputs.size());
    for (const Value input : inputs) {
      if (!owns(input)) return poison();
      types.push_back(nodes_[input.id].type);
    }
    const detail::Inferred inferred = op.infer(types);
    if (inferred.error) return fail(inferred.error, " in ", T::name);
    return append({.op = op, .type = inferred.type, .inputs = count(inputs)}, inputs);
  }
  template <class T>
  constexpr Value add(const T& op, std::initializer_list<Value> inputs) {
    return add(op, std::span(inputs.begin(), inputs.size()));
  }

  /// Adds a node with the primitive, type and input count of `node`, on other operands and terms. Nothing is checked.
  constexpr Value add_like(const detail::Node& node, std::span<const Value> operands, std::span<const Term> terms) {
    const Value value = append(node, operands);
    nodes_.back().terms = {count(terms_), count(terms)};
    for (const Term& term : terms) terms_.push_back(term);
    return value;
  }

  /// The first mistake in a constant expression; empty if there was none.
  constexpr const Message& error() const { return error_; }
  constexpr const Limits& limits() const { return limits_; }

  // For passes and exporters: the nodes, in the order of their dependencies, and the pools that they refer to.
  constexpr NodeId size() const { return count(nodes_); }
  constexpr const detail::Node& operator[](NodeId id) const { return nodes_.data()[id]; }
  constexpr std::span<const NodeId> operands(NodeId id) const { return entries(operands_, (*this)[id].operands); }
  constexpr std::span<const Term> terms(NodeId id) const { return entries(terms_, (*this)[id].terms); }
  constexpr std::string_view text(detail::Range range) const { return {text_.data() + range.first, range.count}; }
  constexpr std::span<const std::byte> literal_bytes(NodeId id) const {
    const detail::Node& node = nodes_[id];
    return {literals_.data() + std::get<op::Source>(node.op).offset, static_cast<std::size_t>(node.type.bytes())};
  }
  constexpr std::span<const detail::Port> inputs() const { return inputs_; }
  constexpr std::span<const detail::Port> outputs() const { return outputs_; }
  constexpr std::span<const detail::Port> names() const { return names_; }
  constexpr std::span<const detail::StateLink> states() const { return states_; }

 private:
  friend class detail::GraphEditor;

  /// An unrolled loop repeats its names and tables, so they count against the limit on nodes.
  constexpr void check_room(std::size_t more) const {
    constexpr std::int64_t bytes_per_node = 256;
    const auto bytes = static_cast<std::int64_t>(text_.size() + literals_.size() + more);
    if (bytes / bytes_per_node <= limits_.nodes && bytes <= UINT32_MAX) return;
    throw detail::past_limit("nodes", limits_.nodes, "a graph with ", bytes, " bytes of names and tables", place());
  }

  constexpr detail::Range intern(std::string_view text) {
    check_room(text.size());
    const detail::Range range{count(text_), count(text)};
    // `text` may lie in the pool itself, so the old pool stays until it has been copied.
    std::vector<char> old;
    if (text_.size() + text.size() > text_.capacity()) {
      old.swap(text_);
      text_.reserve(2 * old.size() + text.size());
      for (const char c : old) text_.push_back(c);
    }
    for (const char c : text) text_.push_back(c);
    return range;
  }

  constexpr Message place() const { return label_.count == 0 ? Message{} : Message::of(" (at ", text(label_), ")"); }
  constexpr Value poison() { return append({op::Source{}, {}}, {}); }

  constexpr bool owns(Value value) {
    if (value.graph != this) fail(value ? "an operand belongs to another graph" : "an operand is missing");
    return value.graph == this;
  }

  constexpr Value source(const op::Source& op, const TensorType& type, detail::Range label) {
    const Value value = append({op, type}, {});
    nodes_.back().label = label;
    nodes_.back().constant = op.kind != op::Source::input;
    return value;
  }

  constexpr Value append(const detail::Node& given, std::span<const Value> operands) {
    if (!detail::fits(given.type, limits_)) {
      throw detail::past_limit("tensor_bytes", limits_.tensor_bytes, "the tensor ", given.type, place());
    }
    if (size() >= limits_.nodes) throw detail::past_limit("nodes", limits_.nodes, "the graph", place());

    detail::Node& node = nodes_.emplace_back(given);
    node.operands = {count(operands_), count(operands)};
    node.uses = 0;
    node.label = label_;
    node.constant = node.op.index() != detail::op_index<op::Custom>;  // only backends can run the user's code
    for (const Value value : operands) {
      detail::Node& operand = nodes_.data()[value.id];
      ++operand.uses;
      node.constant = node.constant && operand.constant;
      operands_.push_back(value.id);
    }
    return {this, size() - 1};
  }

  std::vector<detail::Node> nodes_;
  std::vector<NodeId> operands_;
  std::vector<Term> terms_;
  std::vector<char> text_;
  std::vector<std::byte> literals_;
  std::vector<detail::Port> inputs_;
  std::vector<detail::Port> outputs_;
  std::vector<detail::Port> names_;
  std::vector<detail::StateLink> states_;
  detail::Range label_;
  Limits limits_;
  Message error_;
};

constexpr TensorType Value::type() const {
  if (graph == nullptr) throw Error(ErrorCode::invalid_model, "an operand is missing");
  return (*graph)[id].type;
}
constexpr DType Value::dtype() const { return type().dtype; }
constexpr Shape Value::shape() const { return type().shape; }
constexpr int Value::rank() const { return type().shape.rank(); }
constexpr bool Value::is_constant() const { return (*graph)[id].constant; }
constexpr Value Value::operand(std::size_t index) const { return {graph, graph->operands(id)[index]}; }

constexpr std::int64_t Value::dim(std::int64_t axis) const {
  const Shape sizes = shape();
  if (axis >= -sizes.rank() && axis < sizes.rank()) return sizes[axis];
  graph->fail("the axis ", axis, " is out of range for the shape ", sizes);
  return 1;
}

template <class T>
constexpr std::optional<T> Value::made_by() const {
  const detail::Node& node = (*graph)[id];
  if (node.op.index() != detail::op_index<T> || node.terms.count != 0) return std::nullopt;
  return std::get<T>(node.op);
}

constexpr std::optional<Scalar> Value::scalar() const {
  const detail::Node& node = (*graph)[id];
  if (node.terms.count != 1 || node.operands.count != 0) return std::nullopt;
  return graph->terms(id)[0].value;
}

namespace detail {

/// The graph of a value that a layer cannot do without.
constexpr Graph& graph_of(Value value) {
  if (!value) throw Error(ErrorCode::invalid_model, "an operand is missing");
  return *value.graph;
}

/// `axis` counted from the front of `rank` axes, where a negative one counts from the back.
constexpr int resolve_axis(Graph& graph, std::int64_t axis, int rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  graph.fail("the axis ", axis, " is out of range for rank ", rank);
  return 0;
}
constexpr int resolve_axis(Value value, std::int64_t axis) { return resolve_axis(graph_of(value), axis, value.rank()); }

}  // namespace detail

}  // namespace nnrt
