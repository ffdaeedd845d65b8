#pragma once

// Lowers TFLite's recurrent operators: LSTMs, plain RNNs and SVDF. Each keeps its state in variable tensors, which are
// among its inputs.

#include <cmath>
#include <cstddef>

#include "nnrt/graph/layers/quantized/recurrent.hpp"
#include "nnrt/io/tflite/windows.hpp"

namespace nnrt::detail::tflite {

inline Activation activation_of(const TfliteCall& n) {
  const int code = fused_activation(n);
  constexpr Activation all[] = {{[](Value x, float, float) { return x; }},
                                relu_activation,
                                {[](Value x, float, float) { return clamp(x, -1, 1); }},
                                {[](Value x, float, float) { return bounded_relu(x); }},
                                tanh_activation};
  if (code < no_activation || code > tanh_code) n.unsupported("the activation ", code);
  return all[code];
}

/// The positions of one LSTM's weights among the operator's inputs. Each names the first of a group with one tensor for
/// each gate, in the order input, forget, cell, output. The cell gate has no peephole.
struct LstmOperands {
  std::size_t input = 1;
  std::size_t state = 18;
  std::size_t norm = 20;
  std::size_t recurrent = input + 4;
  std::size_t peephole = input + 8;
  std::size_t bias = input + 11;
  std::size_t projection = input + 15;
};

inline RecurrentResult float_lstm(const TfliteCall& n, Value x, const LstmOperands& at,
                                  const SequenceOptions& sequence) {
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
  const Activation activation = activation_of(n);
  return lstm(x, weights, {n[at.state], n[at.state + 1]},
              {.sequence = sequence,
               .candidate = activation,
               .output = activation,
               .cell_clip = n.options().real("cell_clip"),
               .projection_clip = n.options().real("proj_clip"),
               .coupled = coupled});
}

/// The integer LSTMs and the basic kernel always apply tanh. Converters say so, or leave the option out.
inline void require_tanh(const TfliteCall& n) {
  const int code = fused_activation(n);
  if (code != tanh_code && code != no_activation) n.unsupported("a 'fused_activation_function' other than tanh");
}

inline RecurrentResult integer_lstm(const TfliteCall& n, Value x, const LstmOperands& at,
                                    const SequenceOptions& sequence) {
  if (x.dtype() != i8 || n.intermediate_count() != 5) n.unsupported("an integer form other than i8 with i16 gates");
  require_tanh(n);
  const auto gate = [&](std::size_t i) {
    const quantized::Operand norm = n.operand(at.norm + i);
    return quantized::LstmGate{n.operand(at.input + i),
                               n.operand(at.recurrent + i),
                               n.optional(at.bias + i),
                               i == 2 ? quantized::Operand{} : n.operand(at.peephole + std::min<std::size_t>(i, 2)),
                               norm,
                               norm.value ? n.output_of(n.intermediate(i)).scale : 0x1p-12F};
  };
  const quantized::LstmWeights weights{
      gate(0), gate(1), gate(2), gate(3), n.operand(at.projection), n.optional(at.projection + 1)};
  const quantized::Operand last = n.operand(at.state);
  Output hidden = n.output_of(n.intermediate(4));
  hidden.dtype = i8;
  // Before a projection, TFLite applies the zero point with the other sign. That shows only where values saturate.
  if (weights.projection.value) hidden.zero_point = -hidden.zero_point;
  const int cell_bits = convert<std::int32_t>(std::round(-std::log2(n.operand(at.state + 1).scale())));
  return quantized::lstm(n.operand(0).with(x), weights, {n[at.state], n[at.state + 1]},
                         {{i8, last.scale(), last.zero_point()},
                          hidden,
                          cell_bits,
                          n.options().real("cell_clip"),
                          n.options().real("proj_clip"),
                          sequence});
}

inline Value run_lstm(const TfliteCall& n, Value x, const LstmOperands& at, const SequenceOptions& sequence) {
  const auto [outputs, last] = (n.is_quantized() ? integer_lstm : float_lstm)(n, x, at, sequence);
  n.assign(at.state, last.output);
  n.assign(at.state + 1, last.cell);
  return outputs;
}

/// The LSTM that TFLite calls its basic kernel. Its state is among its inputs and its outputs, and one matrix holds the
/// weights of all gates, in the order input, cell, forget, output.
inline Results basic_lstm(const TfliteCall& n) {
  require_tanh(n);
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

inline Results lower_lstm(const TfliteCall& n) {
  enum { full_kernel, basic_kernel };
  const int kernel = n.options().integer("kernel_type");
  if (kernel == basic_kernel) return basic_lstm(n);
  if (kernel != full_kernel) n.unsupported("the 'kernel_type' ", kernel);
  if (n[0].rank() == 3) return {run_lstm(n, n[0], {}, {.time_major = true})};
  return {squeeze(run_lstm(n, unsqueeze(n[0], 1), {}, {}), 1)};
}

inline Value lower_sequence_lstm(const TfliteCall& n) {
  if (n.options().flag("diagonal_recurrent_tensors")) n.unsupported("the option 'diagonal_recurrent_tensors'");
  return run_lstm(n, n[0], {}, {.time_major = n.options().flag("time_major")});
}

/// The input of the backward direction. In a stack of bidirectional layers it is the auxiliary input, if there is one
/// and it has no weights of its own.
inline Value backward_input(const TfliteCall& n, std::size_t auxiliary, std::size_t its_weights) {
  const auto present = [&](std::size_t i) { return n.optional(i) && n[i].shape().elements() > 0; };
  if (present(its_weights)) n.unsupported("an auxiliary input with its own weights");
  return present(auxiliary) ? n[auxiliary] : n[0];
}

inline Results both_directions(Value forward, Value backward, bool merge) {
  return merge ? Results{concat({forward, backward}, -1)} : Results{forward, backward};
}

inline Results lower_bidirectional_lstm(const TfliteCall& n) {
  constexpr std::size_t none = 48;  // past the last input: this operator has no layer normalisation
  const bool time_major = n.options().flag("time_major");
  return both_directions(run_lstm(n, n[0], {1, 35, none}, {time_major}),
                         run_lstm(n, backward_input(n, 39, 41), {18, 37, none}, {time_major, true}),
                         n.options().flag("merge_outputs"));
}

/// The operands from `first` on are the two matrices, the bias and the state.
inline Value run_rnn(const TfliteCall& n, Value x, std::size_t first, const SequenceOptions& sequence) {
  const auto real = [&](std::size_t i) { return float_weights(n.operand(first + i), x.dtype()); };
  const auto [outputs, last] =
      rnn(x, {real(0), real(1), real(2)}, {n[first + 3]}, {.sequence = sequence, .candidate = activation_of(n)});
  n.assign(first + 3, last.output);
  return outputs;
}

inline Results lower_bidirectional_rnn(const TfliteCall& n) {
  const bool time_major = n.options().flag("time_major");
  return both_directions(run_rnn(n, n[0], 1, {time_major}), run_rnn(n, backward_input(n, 9, 10), 5, {time_major, true}),
                         n.options().flag("merge_outputs"));
}

// SVDF is a dense layer over a short history, factored into two steps. First each filter turns the input into one
// feature, and appends it to its memory in the state. Then each filter weighs its memory over time, and `rank` filters
// are summed into one output. The inputs are x, the feature weights, the time weights, the bias and the state.

/// Appends `features` [batch, filters] to the state, and gives the new memory [batch, filters, steps].
inline Value remember(const TfliteCall& n, Value features) {
  const Value memory = reshape(n[4], Shape{n[0].dim(0)} + require_rank(n[2], 2).shape());
  const Value next = concat({slice(memory, 2, 1, memory.dim(2) - 1), unsqueeze(features, 2)}, 2);
  n.assign(4, next);
  return next;
}

/// Sums the weighted memory [batch, filters, steps] to [batch, units].
inline Value sum_filters(const TfliteCall& n, Value weighted) {
  const std::int64_t units = divide(weighted, weighted.dim(1), n.options().integer("rank"));
  return sum(reshape(weighted, {weighted.dim(0), units, -1}), {2});
}

inline Value integer_svdf(const TfliteCall& n) {
  // TFLite's integer kernel demands that the activation be ReLU, and then does not apply it.
  if (fused_activation(n) > relu_code) n.unsupported("a 'fused_activation_function' other than ReLU on integers");
  const auto factor = [](float a, float b, float scale) {  // TFLite works these out in f32
    return rounded_to_f32(scale_ratio(rounded_to_f32(double{a} * b), scale));
  };
  const quantized::Operand x = n.operand(0);
  const quantized::Operand feature_weights = n.operand(1).with(n[1]);
  const quantized::Operand time_weights = n.operand(2).with(n[2]);
  const quantized::Operand state = n.operand(4).with(n[4]);
  const Output kept_as{state.value.dtype(), state.scale(), state.zero_point()};
  const Value sums = matmul_sums(x, quantized::transposed(feature_weights));
  const double to_state = factor(x.scale(), feature_weights.scale(), state.scale());
  const Value memory = remember(n, finish(to_output_steps(sums, to_state, kept_as, any_magnitude), kept_as).value);

  // Two products of 16-bit numbers can already overflow i32.
  const Value weighted = cast(centered(state.with(memory)), i64) * cast(centered(time_weights), i64);
  const Value total = add_bias(sum_filters(n, weighted), n.optional(3) ? cast(n[3], i64) : Value{});
  const Output output = n.output();
  const double to_output = factor(state.scale(), time_weights.scale(), output.scale);
  return finish(to_output_steps(total, to_output, output, any_magnitude), output).value;
}

inline Value lower_svdf(const TfliteCall& n) {
  if (n.is_quantized()) return integer_svdf(n);
  const Value memory = remember(n, dense(n[0], float_weights(n.operand(1), f32)));
  const Value total = sum_filters(n, memory * float_weights(n.operand(2), f32));
  return activate(n, add_bias(total, n.optional(3)), fused_activation(n));
}

inline constexpr OperatorRow recurrent_operators[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", refused, lower_bidirectional_lstm, "no auxiliary weights"},
    {"BIDIRECTIONAL_SEQUENCE_RNN", refused, lower_bidirectional_rnn, "no auxiliary weights"},
    {"LSTM", computed, lower_lstm, "integers: i8 with i16 gates, and the basic u8 kernel"},
    {"RNN", refused, [](const TfliteCall& n) { return squeeze(run_rnn(n, unsqueeze(n[0], 1), 1, {}), 1); }},
    {"SVDF", computed, lower_svdf, "integers: the fused ReLU is not applied, as in LiteRT"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", computed, lower_sequence_lstm, "integers: i8 with i16 gates"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", refused,
     [](const TfliteCall& n) { return run_rnn(n, n[0], 1, {n.options().flag("time_major")}); }},
};

}  // namespace nnrt::detail::tflite
