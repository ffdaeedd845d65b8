#pragma once

#include <cmath>
#include <cstddef>

#include "nnrt/graph/layers/quantized/recurrent.hpp"
#include "nnrt/io/tflite/windows.hpp"

// Recurrent operators. Their state lies in variable tensors among their inputs.

namespace nnrt::detail::tflite {

inline Activation activation_of(const Call& n, int code) {
  constexpr Activation all[] = {{[](Value x, float, float) { return x; }},
                                relu_activation,
                                {[](Value x, float, float) { return clamp(x, -1, 1); }},
                                {[](Value x, float, float) { return bounded_relu(x); }},
                                tanh_activation};
  if (code < no_activation || code > tanh_code) n.unsupported("the activation ", code);
  return all[code];
}

/// Where the operands of one LSTM are. Each run is in the order input, forget, cell, output; peepholes skip the cell.
struct LstmOperands {
  std::size_t input = 1;
  std::size_t state = 18;
  std::size_t norm = 20;
  std::size_t recurrent = input + 4;
  std::size_t peephole = input + 8;
  std::size_t bias = input + 11;
  std::size_t projection = input + 15;
};

inline RecurrentResult float_lstm(const Call& n, Value x, const LstmOperands& at, const SequenceOptions& sequence) {
  const bool coupled = !n.optional(at.input);
  const auto real = [&](std::size_t i) { return float_weights(n.operand(i), x.dtype()); };
  const auto stacked = [&](std::size_t first, std::size_t count) {
    Results parts;
    for (std::size_t i = coupled ? 1 : 0; i < count; ++i) parts.push_back(real(first + i));
    return parts[0] ? concat(parts, 0) : Value{};
  };
  const RecurrentWeights weights{
      stacked(at.input, 4),    stacked(at.recurrent, 4), stacked(at.bias, 4), {},
      stacked(at.peephole, 3), stacked(at.norm, 4),      real(at.projection), real(at.projection + 1)};
  const Activation activation = activation_of(n, n.options().byte(0));
  return lstm(x, weights, {n[at.state], n[at.state + 1]},
              {.sequence = sequence,
               .candidate = activation,
               .output = activation,
               .cell_clip = n.options().get<float>(1),
               .projection_clip = n.options().get<float>(2),
               .coupled = coupled});
}

inline RecurrentResult integer_lstm(const Call& n, Value x, const LstmOperands& at, const SequenceOptions& sequence) {
  if (x.dtype() != i8 || n.intermediate_count() != 5) n.unsupported("an integer form other than i8 with i16 gates");
  const auto gate = [&](std::size_t i) {
    const Operand norm = n.operand(at.norm + i);
    return quantized::LstmGate{n.operand(at.input + i),
                               n.operand(at.recurrent + i),
                               n.optional(at.bias + i),
                               i == 2 ? Operand{} : n.operand(at.peephole + std::min<std::size_t>(i, 2)),
                               norm,
                               norm.value ? n.output_of(n.intermediate(i)).scale : 0x1p-12F};
  };
  const quantized::LstmWeights weights{
      gate(0), gate(1), gate(2), gate(3), n.operand(at.projection), n.optional(at.projection + 1)};
  const Operand last = n.operand(at.state);
  Output hidden = n.output_of(n.intermediate(4));
  hidden.dtype = i8;
  // Before a projection, TFLite applies the zero point with the other sign. That shows only where values saturate.
  if (weights.projection.value) hidden.zero_point = -hidden.zero_point;
  const int cell_bits = convert<std::int32_t>(std::round(-std::log2(n.operand(at.state + 1).scale())));
  return quantized::lstm(n.operand(0).with(x), weights, {n[at.state], n[at.state + 1]},
                         {{i8, last.scale(), last.zero_point()},
                          hidden,
                          cell_bits,
                          n.options().get<float>(1),
                          n.options().get<float>(2),
                          sequence});
}

inline Value run_lstm(const Call& n, Value x, const LstmOperands& at, const SequenceOptions& sequence) {
  const auto [outputs, last] = (n.is_quantized() ? integer_lstm : float_lstm)(n, x, at, sequence);
  n.assign(at.state, last.output);
  n.assign(at.state + 1, last.cell);
  return outputs;
}

/// The basic kernel takes and gives its state, and has one matrix for the gates input, cell, forget and output.
inline Results basic_lstm(const Call& n) {
  RecurrentState next{n[1], n[4]};
  if (n.is_quantized()) {
    next = quantized::basic_lstm_step(n[0], n.operand(2), n[3], next);
  } else {
    const Value sums = dense(concat({n[0], n[1]}, -1), n[2], n[3]);
    const auto gate = [&](int i) { return gate_of(sums, i, n[4].dim(-1)); };
    next.cell = sigmoid(gate(0)) * tanh(gate(1)) + sigmoid(gate(2)) * n[4];
    next.output = sigmoid(gate(3)) * tanh(next.cell);
  }
  n.assign(1, next.output);
  n.assign(4, next.cell);
  return {next.output, next.cell};
}

inline Results lower_lstm(const Call& n) {
  if (n.options().byte(3) == 1) return basic_lstm(n);
  if (n[0].rank() == 3) return {run_lstm(n, n[0], {}, {.time_major = true})};
  return {squeeze(run_lstm(n, unsqueeze(n[0], 1), {}, {}), 1)};
}

inline Value lower_sequence_lstm(const Call& n) {
  if (n.options().flag(5)) n.unsupported("a diagonal recurrent matrix");
  return run_lstm(n, n[0], {}, {.time_major = n.options().flag(3)});
}

/// In a stack of bidirectional layers, the backward one may have an input of its own, with the same weights.
inline Value backward_input(const Call& n, std::size_t auxiliary, std::size_t its_weights) {
  const auto present = [&](std::size_t i) { return n.optional(i) && n[i].shape().elements() > 0; };
  if (present(its_weights)) n.unsupported("an auxiliary input with its own weights");
  return present(auxiliary) ? n[auxiliary] : n[0];
}

inline Results both_directions(Value forward, Value backward, bool merge) {
  return merge ? Results{concat({forward, backward}, -1)} : Results{forward, backward};
}

inline Results lower_bidirectional_lstm(const Call& n) {
  constexpr std::size_t none = 48;
  const bool time_major = n.options().flag(4, true);
  return both_directions(run_lstm(n, n[0], {1, 35, none}, {time_major}),
                         run_lstm(n, backward_input(n, 39, 41), {18, 37, none}, {time_major, true}),
                         n.options().flag(3));
}

/// The operands from `first` on are the two matrices, the bias and the state.
inline Value run_rnn(const Call& n, Value x, std::size_t first, int activation, const SequenceOptions& sequence) {
  const auto real = [&](std::size_t i) { return float_weights(n.operand(first + i), x.dtype()); };
  const auto [outputs, last] = rnn(x, {real(0), real(1), real(2)}, {n[first + 3]},
                                   {.sequence = sequence, .candidate = activation_of(n, activation)});
  n.assign(first + 3, last.output);
  return outputs;
}

inline Results lower_bidirectional_rnn(const Call& n) {
  const Table& o = n.options();
  return both_directions(run_rnn(n, n[0], 1, o.byte(1), {o.flag(0)}),
                         run_rnn(n, backward_input(n, 9, 10), 5, o.byte(1), {o.flag(0), true}), o.flag(2));
}

/// Each filter remembers its last few features, and weighs them over time; `rank` filters make a unit.
inline Value lower_svdf(const Call& n) {
  const Value over_time = require_rank(float_weights(n.operand(2), f32), 2);
  const Value memory = reshape(n[4], Shape{n[0].dim(0)} + over_time.shape());
  const Value features = unsqueeze(dense(n[0], float_weights(n.operand(1), f32)), 2);
  const Value next = concat({slice(memory, 2, 1, memory.dim(2) - 1), features}, 2);
  n.assign(4, next);
  const std::int64_t units = divide(next, next.dim(1), n.options().integer(0));
  return activate(n, add_bias(sum(reshape(next * over_time, {next.dim(0), units, -1}), {2}), n.optional(3)),
                  n.options().byte(1));
}

inline constexpr Operator recurrent_operators[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", refused, lower_bidirectional_lstm, "no auxiliary weights"},
    {"BIDIRECTIONAL_SEQUENCE_RNN", refused, lower_bidirectional_rnn, "no auxiliary weights"},
    {"LSTM", computed, lower_lstm, "integers: i8 with i16 gates, and the basic u8 kernel"},
    {"RNN", refused,
     [](const Call& n) { return squeeze(run_rnn(n, unsqueeze(n[0], 1), 1, n.options().byte(0), {}), 1); }},
    {"SVDF", refused, lower_svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", computed, lower_sequence_lstm, "integers: i8 with i16 gates"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", refused,
     [](const Call& n) { return run_rnn(n, n[0], 1, n.options().byte(1), {n.options().flag(0)}); }},
};

}  // namespace nnrt::detail::tflite
