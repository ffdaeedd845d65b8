#pragma once

#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/normalization.hpp"
#include "nnrt/graph/layers/products.hpp"

// Recurrent layers. A sequence is unrolled: one matrix product serves the inputs of all its steps.

namespace nnrt {

/// An elementwise function with up to two parameters.
struct Activation {
  Value (*function)(Value x, float alpha, float beta);
  float alpha = 0;
  float beta = 0;

  constexpr Value operator()(Value x) const { return function(x, alpha, beta); }
};
inline constexpr Activation sigmoid_activation{[](Value x, float, float) { return sigmoid(x); }};
inline constexpr Activation tanh_activation{[](Value x, float, float) { return tanh(x); }};
inline constexpr Activation relu_activation{[](Value x, float, float) { return relu(x); }};

/// What one step hands to the next, each [batch, units]. A member that is absent at the start counts as zeros.
struct RecurrentState {
  Value output = {};
  Value cell = {};  ///< an LSTM's
};

/// What a recurrent layer gives for a whole sequence.
struct RecurrentResult {
  Value sequence;  ///< each step's output, laid out as the input is
  RecurrentState last;
};

/// How a recurrent layer walks through its input.
struct SequenceOptions {
  bool time_major = false;  ///< [time, batch, features], not [batch, time, features]
  bool reverse = false;     ///< runs from the last step to the first
  Value lengths = {};       ///< [batch]: steps past these leave the state alone, and give zero
};

/// The gates' weights are stacked along the first axis. For an LSTM their order is input, forget, cell, output; for a
/// GRU it is update, reset, candidate. Only the first two members are needed.
struct RecurrentWeights {
  Value input;                ///< [gates * units, features]
  Value recurrent;            ///< [gates * units, outputs]
  Value bias = {};            ///< [gates * units]
  Value recurrent_bias = {};  ///< the same, for a GRU
  Value peephole = {};        ///< an LSTM's, [(gates - 1) * units]: the cell gate has none
  Value norm = {};            ///< an LSTM's, [gates * units]: the scales of layer normalisation before the bias
  Value projection = {};      ///< an LSTM's, [outputs, units]
  Value projection_bias = {};
};

/// For `rnn`, `gru` and `lstm`. A clip of zero means that nothing is clipped.
struct RecurrentOptions {
  SequenceOptions sequence = {};
  Activation gate = sigmoid_activation;
  Activation candidate = tanh_activation;  ///< also that of a plain RNN
  Activation output = tanh_activation;     ///< of an LSTM's cell
  float gate_clip = 0;                     ///< before each gate's activation
  float cell_clip = 0;
  float projection_clip = 0;
  bool coupled = false;     ///< an LSTM has no weights for its input gate, which is 1 - forget (CIFG)
  bool reset_after = true;  ///< a GRU's reset gate acts after the recurrent product, as in PyTorch
};

namespace detail {

constexpr Value clip(Value x, float bound) { return bound > 0 ? clamp(x, -bound, bound) : x; }

/// Runs `step(inputs at one time, state)` over a sequence of rank 3.
template <class Step>
constexpr RecurrentResult unroll(Value sequence, RecurrentState state, const SequenceOptions& options, Step step) {
  const int axis = options.time_major ? 0 : 1;
  const std::int64_t steps = require_rank(sequence, 3).dim(axis);
  if (steps < 1) return {sequence.graph->fail("cannot unroll a sequence of no steps"), state};
  if (const std::int64_t most = sequence.graph->limits().nodes; steps > most) {
    throw past_limit("nodes", most, "unrolling a sequence of ", steps, " steps");
  }
  std::vector<Value> outputs(static_cast<std::size_t>(steps));
  for (std::int64_t i = 0; i < steps; ++i) {
    const std::int64_t time = options.reverse ? steps - 1 - i : i;
    RecurrentState next = step(select(sequence, axis, time), state);
    outputs[time] = next.output;
    if (options.lengths) {
      const Value live = less(time, unsqueeze(options.lengths, 1));
      outputs[time] = where(live, next.output, 0);
      next = {where(live, next.output, state.output), next.cell ? where(live, next.cell, state.cell) : Value{}};
    }
    state = next;
  }
  return {stack(outputs, axis), state};
}

constexpr Value or_zeros(Value state, Value x, std::int64_t units, const SequenceOptions& options) {
  const Shape shape{x.dim(options.time_major ? 1 : 0), units};
  return state ? reshape(state, shape) : x.graph->fill(x.dtype(), shape, 0);
}

/// The `index`-th run of `units` along the last axis.
constexpr Value gate_of(Value stacked, std::int64_t index, std::int64_t units) {
  return stacked ? slice(stacked, -1, index * units, units) : stacked;
}

}  // namespace detail

/// output = candidate(W x + R output + bias).
constexpr RecurrentResult rnn(Value x, const RecurrentWeights& weights, RecurrentState state = {},
                              const RecurrentOptions& options = {}) {
  const Value recurrent = transpose(weights.recurrent, {1, 0});
  state = {detail::or_zeros(state.output, x, recurrent.dim(0), options.sequence)};
  const auto step = [&](Value input, const RecurrentState& last) {
    return RecurrentState{options.candidate(detail::clip(matmul(last.output, recurrent) + input, options.gate_clip))};
  };
  return detail::unroll(dense(x, weights.input, weights.bias), state, options.sequence, step);
}

/// A gated recurrent unit over a sequence.
constexpr RecurrentResult gru(Value x, const RecurrentWeights& weights, RecurrentState state = {},
                              const RecurrentOptions& options = {}) {
  using detail::add_bias, detail::clip, detail::gate_of;
  const Value all = transpose(weights.recurrent, {1, 0});
  const std::int64_t units = all.dim(0);
  const std::int64_t early = (options.reset_after ? 3 : 2) * units;
  const Value first = gate_of(all, 0, early);
  const Value first_bias = gate_of(weights.recurrent_bias, 0, early);
  const Value second = gate_of(all, 2, units);
  const Value second_bias = gate_of(weights.recurrent_bias, 2, units);
  state = {detail::or_zeros(state.output, x, units, options.sequence)};
  const auto step = [&](Value input, const RecurrentState& last) {
    const Value sums = add_bias(matmul(last.output, first), first_bias);
    const auto gate = [&](int i) {
      return options.gate(clip(gate_of(input, i, units) + gate_of(sums, i, units), options.gate_clip));
    };
    const Value remembered = options.reset_after ? gate(1) * gate_of(sums, 2, units)
                                                 : add_bias(matmul(gate(1) * last.output, second), second_bias);
    const Value candidate = options.candidate(clip(remembered + gate_of(input, 2, units), options.gate_clip));
    return RecurrentState{candidate + gate(0) * (last.output - candidate)};
  };
  return detail::unroll(dense(x, weights.input, weights.bias), state, options.sequence, step);
}

/// A long short-term memory over a sequence.
constexpr RecurrentResult lstm(Value x, const RecurrentWeights& weights, RecurrentState state = {},
                               const RecurrentOptions& options = {}) {
  using detail::clip, detail::gate_of;
  const int forget = options.coupled ? 0 : 1;  // its place among the gates
  const Value recurrent = transpose(weights.recurrent, {1, 0});
  const Value projection = weights.projection ? transpose(weights.projection, {1, 0}) : Value{};
  const std::int64_t units = detail::divide(recurrent, recurrent.dim(1), forget + 3);
  state = {detail::or_zeros(state.output, x, recurrent.dim(0), options.sequence),
           detail::or_zeros(state.cell, x, units, options.sequence)};
  const auto step = [&](Value input, const RecurrentState& last) {
    const Value sums = matmul(last.output, recurrent) + input;
    const auto gate = [&](int i, const Activation& activation, Value seen) {
      Value sum = gate_of(sums, i, units);
      if (weights.peephole && seen) sum = sum + seen * gate_of(weights.peephole, std::min(i, forget + 1), units);
      if (weights.norm) sum = layer_norm(sum, gate_of(weights.norm, i, units), gate_of(weights.bias, i, units), 1e-8F);
      return activation(clip(sum, options.gate_clip));
    };
    const Value kept = gate(forget, options.gate, last.cell);
    const Value taken = options.coupled ? 1 - kept : gate(0, options.gate, last.cell);
    const Value cell = clip(kept * last.cell + taken * gate(forget + 1, options.candidate, {}), options.cell_clip);
    const Value hidden = gate(forget + 2, options.gate, cell) * options.output(cell);
    if (!projection) return RecurrentState{hidden, cell};
    const Value projected = detail::add_bias(matmul(hidden, projection), weights.projection_bias);
    return RecurrentState{clip(projected, options.projection_clip), cell};
  };
  return detail::unroll(dense(x, weights.input, weights.norm ? Value{} : weights.bias), state, options.sequence, step);
}

/// One step of an LSTM, on x [batch, features].
constexpr RecurrentState lstm_step(Value x, const RecurrentWeights& weights, const RecurrentState& state,
                                   RecurrentOptions options = {}) {
  options.sequence = {};
  return lstm(unsqueeze(x, 1), weights, state, options).last;
}

/// An LSTM in each direction, from zero states, with their outputs side by side.
constexpr Value bidirectional_lstm(Value x, const RecurrentWeights& forward, const RecurrentWeights& backward,
                                   RecurrentOptions options = {}) {
  options.sequence.reverse = false;
  const Value first = lstm(x, forward, {}, options).sequence;
  options.sequence.reverse = true;
  return concat({first, lstm(x, backward, {}, options).sequence}, -1);
}

}  // namespace nnrt
