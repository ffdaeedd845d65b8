// What the recurrent layers take and give.

#pragma once

#include "nnrt/graph/layers/elementwise.hpp"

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

}  // namespace nnrt
