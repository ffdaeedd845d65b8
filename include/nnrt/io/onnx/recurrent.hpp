#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "nnrt/graph/layers/recurrent.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers RNN, GRU and LSTM.

namespace nnrt::detail::onnx {

/// Compares names as ONNX Runtime does, whatever the case of their letters.
inline bool same_letters(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

/// The activations that a recurrent node lists. Each takes the parameters that it needs from two other lists.
inline std::vector<Activation> activations_of(const NodeLowering& n) {
  struct Row {
    std::string_view name;
    int parameters;
    Activation activation;
  };
  static constexpr Row rows[] = {
      {"Sigmoid", 0, sigmoid_activation},
      {"Tanh", 0, tanh_activation},
      {"Relu", 0, relu_activation},
      {"Softsign", 0, {[](Value x, float, float) { return x / (abs(x) + 1); }}},
      {"Softplus", 0, {[](Value x, float, float) { return softplus(x); }}},
      {"LeakyRelu", 1, {[](Value x, float alpha, float) { return leaky_relu(x, alpha); }, 0.01F}},
      {"ThresholdedRelu", 1, {[](Value x, float alpha, float) { return where(greater(x, alpha), x, 0); }, 1}},
      {"Elu", 1, {[](Value x, float alpha, float) { return elu(x, alpha); }, 1}},
      {"Affine", 2, {linear, 1, 0}},
      {"ScaledTanh", 2, {tanh, 1, 1}},
      {"HardSigmoid", 2, {hard_sigmoid, 0.2F, 0.5F}},
  };
  std::span<const float> alphas = n.reals("activation_alpha");
  std::span<const float> betas = n.reals("activation_beta");
  const auto take = [](std::span<const float>& values, float& parameter) {
    if (values.empty()) return;
    parameter = values[0];
    values = values.subspan(1);
  };
  std::vector<Activation> listed;
  for (const std::string_view name : n.texts("activations")) {
    const Row* row = std::ranges::find_if(rows, [&](const Row& known) { return same_letters(known.name, name); });
    if (row == std::end(rows)) n.unsupported("the activation '", name, "'");
    listed.push_back(row->activation);
    if (row->parameters > 0) take(alphas, listed.back().alpha);
    if (row->parameters > 1) take(betas, listed.back().beta);
  }
  return listed;
}

/// ONNX stacks an LSTM's gates as input, output, forget, cell; its peepholes lack the last. Where the forget gate is
/// 1 - input, the negated input gate stands for it, as 1 - sigmoid(x) = sigmoid(-x).
inline Value reorder_gates(Value stacked, std::int64_t gates, bool coupled) {
  if (!stacked) return stacked;
  const std::int64_t units = divide(stacked, stacked.dim(0), gates);
  const auto gate = [&](int i) { return slice(stacked, 0, i * units, units); };
  Results order = coupled ? Results{-gate(0)} : Results{gate(0), gate(2)};
  if (gates == 4) order.push_back(gate(3));
  order.push_back(gate(1));
  return concat(order, 0);
}

/// The weights and the first state of one direction. It also puts that direction's activations into `options`.
inline Direction direction_of(const NodeLowering& n, int direction, RecurrentOptions& options) {
  const auto own = [&](std::size_t i, int axis = 0) {
    return n.optional_input(i) ? select(n[i], axis, direction) : Value{};
  };
  const int state_axis = options.sequence.time_major ? 0 : 1;
  const RecurrentState state{own(5, state_axis), own(6, state_axis)};
  // DynamicQuantizeLSTM has its matrices as integers and transposed. Their scales and zero points start at input 8.
  const auto matrix = [&](std::size_t i) {
    if (n.type() != "DynamicQuantizeLSTM") return own(i);
    const auto numbers = [&](std::size_t at) { return cast(select(n[at], 0, direction), f32); };
    return transpose((numbers(i) - numbers(2 * i + 7)) * numbers(2 * i + 6), {1, 0});
  };
  RecurrentWeights weights{matrix(1), matrix(2)};
  if (const Value both = own(3)) {
    weights.bias = gate_of(both, 0, weights.input.dim(0));
    weights.recurrent_bias = gate_of(both, 1, weights.input.dim(0));
  }

  const std::vector<Activation> listed = activations_of(n);
  std::vector<Activation*> wanted{&options.gate, &options.candidate, &options.output};
  if (n.type() == "RNN") wanted = {&options.candidate};
  if (n.type() == "GRU") wanted.pop_back();
  for (std::size_t i = 0, at = direction * wanted.size(); i < wanted.size() && at + i < listed.size(); ++i) {
    *wanted[i] = listed[at + i];
  }

  if (n.type() == "GRU") return {weights, state};
  if (weights.bias) weights.bias = weights.bias + weights.recurrent_bias;
  if (n.type() == "RNN") return {weights, state};
  if (options.coupled && options.gate.function != sigmoid_activation.function)
    n.unsupported("input_forget without sigmoid");
  for (Value* stacked : {&weights.input, &weights.recurrent, &weights.bias}) {
    *stacked = reorder_gates(*stacked, 4, options.coupled);
  }
  weights.peephole = reorder_gates(own(7), 3, options.coupled);
  return {weights, state};
}

inline bool same_activations(const RecurrentOptions& a, const RecurrentOptions& b) {
  const auto same = [&](Activation RecurrentOptions::*which) {
    const auto& [function, alpha, beta] = a.*which;
    return function == (b.*which).function && alpha == (b.*which).alpha && beta == (b.*which).beta;
  };
  return same(&RecurrentOptions::gate) && same(&RecurrentOptions::candidate) && same(&RecurrentOptions::output);
}

inline Results lower_recurrent(const NodeLowering& n) {
  const auto cell = n.type() == "RNN"   ? op::Recurrent::rnn
                    : n.type() == "GRU" ? op::Recurrent::gru
                                        : op::Recurrent::lstm;
  const int way = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const bool time_major = !n.flag("layout");
  std::vector<RecurrentOptions> options;
  std::vector<Direction> directions;
  for (int i = 0; i < (way == 2 ? 2 : 1); ++i) {
    options.push_back({.sequence = {time_major, way == 1 || i == 1, n.optional_input(4)},
                       .gate_clip = n.real("clip", 0),
                       .coupled = n.flag("input_forget"),
                       .reset_after = n.flag("linear_before_reset")});
    directions.push_back(direction_of(n, i, options.back()));
  }

  // Both directions as one primitive can run side by side.
  const Recurred both = way == 2 && same_activations(options[0], options[1])
                            ? as_primitive(cell, n[0], directions, options[0])
                            : Recurred{};
  if (both.sequence) {
    const auto state = [&](Value last) { return last && time_major ? transpose(last, {1, 0, 2}) : last; };
    return {transpose(both.sequence, time_major ? Dims{0, 2, 1, 3} : Dims{1, 0, 2, 3}), state(both.last.output),
            state(both.last.cell)};
  }

  Results sequences;
  Results outputs;
  Results cells;
  for (std::size_t i = 0; i < directions.size(); ++i) {
    const auto [sequence, last] = recur(cell, n[0], directions[i], options[i]);
    sequences.push_back(sequence);
    outputs.push_back(last.output);
    cells.push_back(last.cell);
  }
  const int axis = time_major ? 0 : 1;
  return {stack(sequences, axis + 1), stack(outputs, axis), cells[0] ? stack(cells, axis) : Value{}};
}

inline constexpr Operator recurrent_operators[] = {
    {"GRU", lower_recurrent},
    {"LSTM", lower_recurrent},
    {"RNN", lower_recurrent},
    {"com.microsoft.DynamicQuantizeLSTM", lower_recurrent, "in floats, on dequantised weights"},
};

}  // namespace nnrt::detail::onnx
