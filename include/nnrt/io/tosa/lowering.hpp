#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nnrt/io/tosa/functions.hpp"
#include "nnrt/io/tosa/lookups.hpp"
#include "nnrt/io/tosa/products.hpp"
#include "nnrt/io/tosa/reductions.hpp"
#include "nnrt/model/evaluate.hpp"
#include "nnrt/passes/decompose_attention.hpp"
#include "nnrt/passes/decompose_packed.hpp"
#include "nnrt/passes/decompose_recurrent.hpp"
#include "nnrt/passes/fold_pads.hpp"
#include "nnrt/passes/fold_scales.hpp"
#include "nnrt/passes/sink_transposes.hpp"

namespace nnrt::detail::tosa {

/// Simplifies a network, and adds its nodes to a program.
class Lowering {
 public:
  Lowering(Network& network, TosaGraph& program)
      : graph_(network.graph), weights_(network.weights), program_(program) {}

  void run() {
    GraphEditor(graph_).tidy();
    decompose_packed(graph_, [](Value) { return false; });
    decompose_recurrent(graph_, [](Value) { return false; });
    decompose_attention(graph_, [](Value) { return false; });
    sink_transposes(graph_);
    fold_pads(graph_);
    fold_scales(graph_);

    refuse_foreign_types();
    wires_.resize(graph_.size());
    bounds_.resize(graph_.size());
    for (const Port& port : graph_.inputs()) add_input(port);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!graph_[id].constant && wires_[id].program == nullptr) add_node(id);
    }
    for (const Port& port : graph_.outputs()) add_output(port);
    report_missing();
  }

 private:
  /// TOSA has no type that could carry these. An i64 is carried by i32 where its values are shown to fit.
  void refuse_foreign_types() const {
    const auto check = [&](NodeId id) {
      const DType dtype = graph_[id].type.dtype;
      if (type_code(carrier(dtype)) != 0) return;
      throw Error(ErrorCode::unsupported, "there is no lowering to TOSA for the type ", dtype, " (at ",
                  graph_.text(graph_[id].label), ")");
    };
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].constant) continue;
      check(id);
      for (const NodeId operand : graph_.operands(id)) check(operand);
    }
    for (const Port& port : graph_.outputs()) check(port.node);
  }

  void add_input(const Port& port) {
    const auto& [dtype, shape] = graph_[port.node].type;
    program_.layer = graph_.text(port.name);
    const Wire input = program_.add({.type = {dtype == i64 ? i32 : dtype, shape}, .text = program_.layer});
    program_.inputs.push_back(input);
    wires_[port.node] = retype(input, carrier(dtype));
    bounds_[port.node] = type_bound(carrier(dtype));
  }

  void add_output(const Port& port) {
    program_.layer = graph_.text(port.name);
    Wire x = wire(port.node);
    if (graph_[port.node].type.dtype == f16) x = retype(x, f16);
    program_.outputs.push_back(
        program_.add({.code = Code::identity, .type = x->type, .inputs = {x}, .text = program_.layer}));
  }

  /// A node that has been added, or a constant, which is evaluated at its first use.
  Wire wire(NodeId id) {
    if (wires_[id].program != nullptr) return wires_[id];
    const Tensor value = evaluate(graph_, weights_, id, known_, [](NodeId) { return Tensor{}; });
    if (is_float(value.dtype())) {
      bounds_[id] = infinity;
    } else {
      for (const double entry : value.to<double>()) bounds_[id] = std::max(bounds_[id], std::abs(entry));
    }
    return wires_[id] = program_.constant(value);
  }

  void add_node(NodeId id) {
    const Node& node = graph_[id];
    program_.layer = graph_.text(node.label);
    std::vector<Wire> operands;
    for (const NodeId operand : graph_.operands(id)) operands.push_back(wire(operand));
    const TensorType type{carrier(node.type.dtype), node.type.shape};
    bounds_[id] = bound_of(id);
    std::optional<Wire> result;
    if (type.shape.elements() == 0) {
      result = program_.missing(type, operands, "empty tensors");
    } else if (node.type.dtype == i64 && bounds_[id] > highest(i32).real) {
      result = program_.too_wide(type, operands);
    } else if (node.op.index() == op_index<op::Elementwise>) {
      result = quantized_softmax({&graph_, id});
      if (!result) result = expression(program_, graph_.terms(id), {}, operands);
    } else if (node.terms.count == 0) {
      result = std::visit([&](const auto& op) { return primitive(op, operands, type.shape); }, node.op);
      if (result) result = reshape(*result, type.shape);
    }
    if (!result)
      result = program_.missing(type, operands, name_of(node.op), " on ", graph_[graph_.operands(id)[0]].type.dtype);
    wires_[id] = broadcast(*result, type.shape);
    if (node.uses > 1) wires_[id]->shared = true;
  }

  /// Gives each lowering the operands that it asks for. A primitive that has none gives nothing.
  template <class T>
  static std::optional<Wire> primitive(const T& op, const std::vector<Wire>& in, const Shape& shape) {
    if constexpr (std::same_as<T, op::Reshape>) {
      return in[0];
    } else if constexpr (std::same_as<T, op::Concat>) {
      return concat(in, op.axis);
    } else if constexpr (requires { lower(op, in); }) {
      return lower(op, in);
    } else if constexpr (requires { lower(op, in[0]); }) {
      return lower(op, in[0]);
    } else if constexpr (requires { lower(op, in[0], shape); }) {
      return lower(op, in[0], shape);
    } else if constexpr (requires { lower(op, in[0], in[1]); }) {
      return lower(op, in[0], in[1]);
    } else if constexpr (requires { lower(op, in[0], in[1], shape); }) {
      return lower(op, in[0], in[1], shape);
    } else {
      return {};
    }
  }

  /// No integer of the node is larger in magnitude. TOSA has no i64, so i32 must be shown to do.
  double bound_of(NodeId id) const {
    const Node& node = graph_[id];
    const std::span<const NodeId> operands = graph_.operands(id);
    const Shape& input = graph_[operands[0]].type.shape;
    const double first = bounds_[operands[0]];
    double bound = infinity;
    if (node.terms.count != 0) {
      bound = expression_bound(id);
    } else if (const auto* reduce = std::get_if<op::Reduce>(&node.op)) {
      const auto count = static_cast<double>(input.product(reduce->first, reduce->last));
      if (reduce->kind != op::Reduce::product) {
        bound = reduce->kind >= op::Reduce::arg_max ? count : reduce->kind >= op::Reduce::max ? first : first * count;
      }
    } else if (const auto* pool = std::get_if<op::Pool>(&node.op)) {
      bound = (first + 1) * static_cast<double>(pool->window.taps());
    } else if (const auto* pad = std::get_if<op::Pad>(&node.op)) {
      bound = std::max(first, std::abs(pad->value.real));
    } else if (holds<op::Gather, op::Reshape, op::Copy>(node)) {
      bound = first;
    } else if (holds<op::Concat>(node)) {
      bound = bounds_[std::ranges::max(operands, {}, [&](NodeId part) { return bounds_[part]; })];
    } else if (holds<op::TopK>(node)) {
      bound = static_cast<double>(input[-1]);
    }
    return is_float(node.type.dtype) ? infinity : std::fmin(bound, type_bound(node.type.dtype));
  }

  static double type_bound(DType type) { return highest(type).real + (size_of(type) < 4 ? 1 : 0); }

  double expression_bound(NodeId id) const {
    std::vector<double> bounds;
    for (const Term& term : graph_.terms(id)) {
      const auto of = [&](int i) { return bounds[term.args[i]]; };
      switch (term.fn) {
        case Fn::operand: bounds.push_back(bounds_[graph_.operands(id)[graph_[id].inputs + term.args[0]]]); break;
        case Fn::constant: bounds.push_back(std::abs(term.value.real)); break;
        case Fn::cast:
        case Fn::neg:
        case Fn::abs: bounds.push_back(of(0)); break;
        case Fn::add:
        case Fn::sub: bounds.push_back(of(0) + of(1)); break;
        case Fn::mul: bounds.push_back(of(0) * of(1)); break;
        case Fn::min:
        case Fn::max: bounds.push_back(std::max(of(0), of(1))); break;
        case Fn::select: bounds.push_back(std::max(of(1), of(2))); break;
        default: bounds.push_back(infinity);
      }
    }
    return bounds.back();
  }

  template <class... Ops>
  static bool holds(const Node& node) {
    return (std::holds_alternative<Ops>(node.op) || ...);
  }

  /// Whether `value` is `fn` of `operands` tensors and, if it is given, of the number `constant`.
  bool is_call(Value value, Fn fn, std::size_t operands, std::optional<std::int64_t> constant = {}) const {
    const std::span<const Term> terms = graph_.terms(value.id);
    const auto is_it = [&](const Term& term) { return term.fn == Fn::constant && term.value.integer == constant; };
    return holds<op::Elementwise>(graph_[value.id]) && terms.back().fn == fn &&
           std::ssize(terms) == function_of(fn).arity + 1 && graph_.operands(value.id).size() == operands &&
           (!constant || std::ranges::any_of(terms, is_it));
  }

  /// The part of a quantised softmax that is in i64: cast(terms * (2^60 / sum(terms)) >> 36, i32).
  std::optional<Wire> quantized_softmax(Value value) {
    if (value.dtype() != i32 || !is_call(value, Fn::cast, 1)) return {};
    const Value shifted = value.operand(0);
    if (!is_call(shifted, Fn::shift_right, 1, 60 - share_bits) || !is_call(shifted.operand(0), Fn::mul, 2)) return {};
    const Value terms = shifted.operand(0).operand(0);
    const Value inverse = shifted.operand(0).operand(1);
    if (!is_call(inverse, Fn::div, 1, std::int64_t{1} << 60) || bounds_[terms.id] > 1 << share_bits) return {};
    const auto sum = inverse.operand(0).made_by<op::Reduce>();
    if (!sum || sum->kind != op::Reduce::sum || inverse.operand(0).operand(0) != terms) return {};
    return reshape(shares(lines(wire(terms.id), sum->first, sum->last), 1), terms.shape());
  }

  /// Throws one error that names each missing thing, with the first layer that needs it.
  void report_missing() const {
    const std::vector<bool> needed = program_.needed();
    std::set<std::string> seen;
    std::string all;
    for (std::size_t id = 0; id < needed.size(); ++id) {
      const Operator& op = program_.operators[id];
      if (!needed[id] || op.code != Code::missing || !seen.insert(op.text).second) continue;
      all += text(all.empty() ? "" : ", ", op.text, op.layer.empty() ? "" : text(" (at ", op.layer, ")"));
    }
    if (!all.empty()) throw Error(ErrorCode::unsupported, "there is no lowering to TOSA for ", all);
  }

  Graph& graph_;
  const Weights& weights_;
  TosaGraph& program_;
  Evaluated known_;
  std::vector<Wire> wires_;     ///< by node
  std::vector<double> bounds_;  ///< likewise
};

}  // namespace nnrt::detail::tosa
