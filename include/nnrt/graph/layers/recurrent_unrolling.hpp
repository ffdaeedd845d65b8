// Builds the result of `op::Recurrent` from ordinary layers.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "nnrt/graph/layers/quantized/recurrent_steps.hpp"
#include "nnrt/graph/layers/recurrent.hpp"

namespace nnrt::detail {

/// One direction of the primitive, on its `inputs`.
constexpr RecurrentResult unroll_direction(const op::Recurrent& op, std::span<const Value> inputs, int direction) {
  using op::Recurrent;
  const Recurrent::Sizes n(op, inputs[Recurrent::sums].shape(), inputs[Recurrent::projection].shape());
  const Value sums = select(inputs[Recurrent::sums], 2, direction);
  const Value matrix = select(inputs[Recurrent::weights], 0, direction);
  const Value projection = n.projects ? select(inputs[Recurrent::projection], 0, direction) : Value{};
  const Value first = select(inputs[Recurrent::state], 2, direction);
  const RecurrentState state{slice(select(first, 0, 0), 1, 0, n.outputs), slice(select(first, 0, 1), 1, 0, n.units)};
  const auto vector = [&](Recurrent::Vector row) {
    return slice(select(select(inputs[Recurrent::vectors], 0, direction), 0, row), 0, 0,
                 row == Recurrent::projection_bias ? n.outputs : n.columns);
  };
  const std::optional<Scalar> length = inputs[Recurrent::lengths].scalar();
  const SequenceOptions sequence{true, n.directions == 2 ? direction == 1 : op.reverse,
                                 length && length->integer >= n.steps ? Value{} : inputs[Recurrent::lengths]};

  if (op.cell == Recurrent::integer_lstm) {
    const auto table = [&](int i) { return select(inputs[Recurrent::tables], 0, i); };
    const IntegerLstm lstm{op.integers,
                           op.coupled,
                           op.has_peephole,
                           matrix,
                           vector(Recurrent::bias),
                           vector(Recurrent::peephole),
                           vector(Recurrent::norm),
                           projection,
                           vector(Recurrent::projection_bias),
                           i8,
                           {table(0), table(1), table(2)}};
    return integer_lstm_steps(sums, lstm, {cast(state.output, i8), state.cell}, sequence);
  }

  RecurrentWeights weights{{}, transpose(matrix, {1, 0}), vector(Recurrent::bias), vector(Recurrent::bias)};
  if (op.has_peephole) {
    const Value all = vector(Recurrent::peephole);
    weights.peephole = concat({slice(all, 0, 0, n.columns - 2 * n.units), gate_of(all, op.gates() - 1, n.units)}, 0);
  }
  if (op.has_norm) weights.norm = vector(Recurrent::norm);
  if (projection) {
    weights.projection = transpose(projection, {1, 0});
    weights.projection_bias = vector(Recurrent::projection_bias);
  }
  constexpr Activation functions[] = {
      sigmoid_activation, tanh_activation, relu_activation, {[](Value x, float, float) { return x; }}};
  return cell_steps(op.cell, sums, weights, state,
                    {sequence, functions[op.gate], functions[op.candidate], functions[op.output], op.gate_clip,
                     op.cell_clip, op.projection_clip, op.coupled, op.reset_after});
}

constexpr Value unroll_recurrent(const op::Recurrent& op, std::span<const Value> inputs) {
  const TensorType state = inputs[op::Recurrent::state].type();
  const auto rows = [&](Value part) { return widened(cast(part, state.dtype), state.shape[3]); };
  std::vector<Value> directions;
  for (int direction = 0; direction < state.shape[2]; ++direction) {
    const auto [sequence, last] = unroll_direction(op, inputs, direction);
    const Value output = rows(unsqueeze(last.output, 0));
    const Value cell = last.cell ? rows(unsqueeze(last.cell, 0)) : output.graph->fill(state.dtype, output.shape(), 0);
    directions.push_back(concat({rows(sequence), output, cell}, 0));
  }
  return stack(directions, 2);
}

}  // namespace nnrt::detail
