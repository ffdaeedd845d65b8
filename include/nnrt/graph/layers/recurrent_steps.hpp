// The formulas of the float recurrent cells, as ordinary layers that are added once for each step.
//
// This is how a sequence runs where `op::Recurrent` cannot express it, or a backend lacks that primitive. It is also
// the reference that the backends' own kernels are tested against. `projected` is the input of all steps times its
// weights.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/normalization.hpp"
#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/recurrent_options.hpp"

namespace nnrt::detail {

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

constexpr RecurrentResult rnn_steps(Value projected, const RecurrentWeights& weights, RecurrentState state,
                                    const RecurrentOptions& options) {
  const Value recurrent = transpose(weights.recurrent, {1, 0});
  state = {or_zeros(state.output, projected, recurrent.dim(0), options.sequence)};
  const auto step = [&](Value input, const RecurrentState& last) {
    return RecurrentState{options.candidate(clip(nnrt::matmul(last.output, recurrent) + input, options.gate_clip))};
  };
  return unroll(projected, state, options.sequence, step);
}

constexpr RecurrentResult gru_steps(Value projected, const RecurrentWeights& weights, RecurrentState state,
                                    const RecurrentOptions& options) {
  const Value all = transpose(weights.recurrent, {1, 0});
  const std::int64_t units = all.dim(0);
  const std::int64_t early = (options.reset_after ? 3 : 2) * units;
  const Value first = gate_of(all, 0, early);
  const Value first_bias = gate_of(weights.recurrent_bias, 0, early);
  const Value second = gate_of(all, 2, units);
  const Value second_bias = gate_of(weights.recurrent_bias, 2, units);
  state = {or_zeros(state.output, projected, units, options.sequence)};
  const auto step = [&](Value input, const RecurrentState& last) {
    const Value sums = add_bias(nnrt::matmul(last.output, first), first_bias);
    const auto gate = [&](int i) {
      return options.gate(clip(gate_of(input, i, units) + gate_of(sums, i, units), options.gate_clip));
    };
    const Value remembered = options.reset_after ? gate(1) * gate_of(sums, 2, units)
                                                 : add_bias(nnrt::matmul(gate(1) * last.output, second), second_bias);
    const Value candidate = options.candidate(clip(remembered + gate_of(input, 2, units), options.gate_clip));
    return RecurrentState{candidate + gate(0) * (last.output - candidate)};
  };
  return unroll(projected, state, options.sequence, step);
}

constexpr RecurrentResult lstm_steps(Value projected, const RecurrentWeights& weights, RecurrentState state,
                                     const RecurrentOptions& options) {
  const int forget = options.coupled ? 0 : 1;  // its place among the gates
  const Value recurrent = transpose(weights.recurrent, {1, 0});
  const Value projection = weights.projection ? transpose(weights.projection, {1, 0}) : Value{};
  const std::int64_t units = divide(recurrent, recurrent.dim(1), forget + 3);
  state = {or_zeros(state.output, projected, recurrent.dim(0), options.sequence),
           or_zeros(state.cell, projected, units, options.sequence)};
  const auto step = [&](Value input, const RecurrentState& last) {
    const Value sums = nnrt::matmul(last.output, recurrent) + input;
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
    const Value sum = add_bias(nnrt::matmul(hidden, projection), weights.projection_bias);
    return RecurrentState{clip(sum, options.projection_clip), cell};
  };
  return unroll(projected, state, options.sequence, step);
}

constexpr RecurrentResult cell_steps(op::Recurrent::Cell cell, Value projected, const RecurrentWeights& weights,
                                     const RecurrentState& state, const RecurrentOptions& options) {
  if (cell == op::Recurrent::rnn) return rnn_steps(projected, weights, state, options);
  return cell == op::Recurrent::gru ? gru_steps(projected, weights, state, options)
                                    : lstm_steps(projected, weights, state, options);
}

}  // namespace nnrt::detail
