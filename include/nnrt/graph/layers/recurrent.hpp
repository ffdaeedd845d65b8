// Recurrent layers. One matrix product serves the inputs of all steps, and `op::Recurrent` does the rest.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/graph/layers/recurrent_steps.hpp"

namespace nnrt {
namespace detail {

/// What differs between the directions of a layer.
struct Direction {
  RecurrentWeights weights;
  RecurrentState state;
};

/// The parts of the primitive's result: the sequence [T, B, D, O], the last output [B, D, O] and the last cell.
struct Recurred {
  Value sequence = {};
  RecurrentState last = {};

  /// As a layer of one direction gives it.
  constexpr RecurrentResult single(const SequenceOptions& options) const {
    const Value steps = squeeze(sequence, 2);
    return {options.time_major ? steps : transpose(steps, {1, 0, 2}),
            {squeeze(last.output, 1), last.cell ? squeeze(last.cell, 1) : Value{}}};
  }
};

/// Fills the last axis with zeros up to `size`.
constexpr Value widened(Value x, std::int64_t size) {
  const Dims none = Dims::filled(x.rank(), 0);
  return pad(x, none, none.with(-1, size - x.dim(-1)));
}

/// The primitive's `vectors` for one direction. An absent row is zeros.
constexpr Value stack_vectors(Graph& graph, std::initializer_list<Value> rows, DType dtype, std::int64_t size) {
  std::vector<Value> all;
  for (const Value row : rows)
    all.push_back(row ? widened(cast(reshape(row, {-1}), dtype), size) : graph.fill(dtype, {size}, 0));
  return stack(all, 0);
}

/// Adds the primitive, and takes its result apart. Absent lengths are the whole sequence.
constexpr Recurred add_recurrent(const op::Recurrent& op, std::vector<Value> inputs) {
  using enum op::Recurrent::Input;
  Graph& graph = *inputs[sums].graph;
  const op::Recurrent::Sizes n(op, inputs[sums].shape(), inputs[projection].shape());
  inputs[lengths] =
      inputs[lengths] ? broadcast_to(cast(inputs[lengths], i32), {n.batch}) : graph.fill(i32, {n.batch}, n.steps);
  const Value all = graph.add(op, inputs);
  const Value outputs = slice(all, 3, 0, n.outputs);
  const Value cell = op.cell >= op::Recurrent::lstm ? select(slice(all, 3, 0, n.units), 0, n.steps + 1) : Value{};
  return {slice(outputs, 0, 0, n.steps), {select(outputs, 0, n.steps), cell}};
}

/// Which of the primitive's functions an activation is, if any. It is told by the node that it makes of `probe`.
constexpr std::optional<op::Recurrent::Function> recurrent_function(const Activation& activation, Value probe) {
  const Value y = activation(probe);
  if (y == probe) return op::Recurrent::identity;
  const std::span<const Term> terms = y.graph->terms(y.id);
  if (terms.empty() || y.graph->operands(y.id).size() != 1 || y.operand(0) != probe) return std::nullopt;
  if (terms.back().fn == Fn::sigmoid) return op::Recurrent::sigmoid;
  if (terms.back().fn == Fn::tanh) return op::Recurrent::tanh;
  const bool is_relu = terms.back().fn == Fn::max && terms[1].fn == Fn::constant && terms[1].value.real == 0;
  return is_relu ? std::optional(op::Recurrent::relu) : std::nullopt;
}

/// Whether the primitive is worth having for x. One step fuses better as ordinary layers, and load evaluates those.
constexpr bool is_sequence(Value x, const SequenceOptions& options) {
  return x.rank() == 3 && x.dim(options.time_major ? 0 : 1) > 1 && x.shape().elements() > 0 && !x.is_constant();
}

/// Whether the weights have just the shapes that the primitive knows, and the same parts as those of `first`.
constexpr bool are_regular(const RecurrentWeights& weights, const RecurrentWeights& first, int gates) {
  if (weights.input.rank() != 2 || weights.recurrent.rank() != 2 ||
      weights.recurrent.shape() != first.recurrent.shape())
    return false;
  const std::int64_t columns = weights.recurrent.dim(0);
  const std::int64_t outputs = weights.recurrent.dim(1);
  const std::int64_t units = columns / gates;
  const auto is = [](Value part, const Shape& shape) { return !part || part.shape() == shape; };
  return columns % gates == 0 && units > 0 && weights.input.dim(0) == columns &&
         (weights.projection || outputs == units) && is(weights.bias, {columns}) &&
         is(weights.recurrent_bias, {columns}) && is(weights.norm, {columns}) &&
         is(weights.peephole, {columns - units}) && is(weights.projection, {outputs, units}) &&
         is(weights.projection_bias, {outputs}) && !weights.peephole == !first.peephole &&
         !weights.norm == !first.norm && !weights.projection == !first.projection;
}

/// A float layer in one direction or both as `op::Recurrent`. Gives nothing where that cannot express it.
constexpr Recurred as_primitive(op::Recurrent::Cell cell, Value x, std::span<const Direction> directions,
                                const RecurrentOptions& options) {
  if (!is_sequence(x, options.sequence) || !is_float(x.dtype())) return {};
  const auto gate = recurrent_function(options.gate, x);
  const auto candidate = recurrent_function(options.candidate, x);
  const auto output = recurrent_function(options.output, x);
  if (!gate || !candidate || !output) return {};

  const bool is_lstm = cell == op::Recurrent::lstm;
  const RecurrentWeights& first = directions[0].weights;
  const op::Recurrent op{{},
                         cell,
                         options.sequence.reverse,
                         is_lstm && options.coupled,
                         options.reset_after,
                         is_lstm && first.peephole,
                         is_lstm && first.norm,
                         *gate,
                         *candidate,
                         *output,
                         options.gate_clip,
                         options.cell_clip,
                         options.projection_clip};
  const auto is_regular = [&](const Direction& one) { return are_regular(one.weights, first, op.gates()); };
  if (!std::ranges::all_of(directions, is_regular) || (!is_lstm && first.projection)) return {};

  Graph& graph = *x.graph;
  const Value steps = options.sequence.time_major ? x : transpose(x, {1, 0, 2});
  const std::int64_t columns = first.recurrent.dim(0);
  const std::int64_t outputs = first.recurrent.dim(1);
  const std::int64_t units = columns / op.gates();
  std::vector<Value> inputs, biases, matrices, states, vectors, projections;
  for (const auto& [weights, state] : directions) {
    inputs.push_back(weights.input);
    biases.push_back(weights.bias && !op.has_norm ? weights.bias : graph.fill(x.dtype(), {columns}, 0));
    matrices.push_back(transpose(cast(weights.recurrent, f32), {1, 0}));
    projections.push_back(weights.projection ? transpose(cast(weights.projection, f32), {1, 0})
                                             : graph.fill(f32, {0, outputs}, 0));

    const auto first_state = [&](Value given, std::int64_t size) {
      return widened(cast(or_zeros(given, x, size, options.sequence), f32), std::max(units, outputs));
    };
    states.push_back(
        stack({first_state(state.output, outputs), first_state(is_lstm ? state.cell : Value{}, units)}, 0));

    Value peephole;
    if (op.has_peephole) {
      const Value none = graph.fill(weights.peephole.dtype(), {units}, 0);
      peephole = concat(
          {slice(weights.peephole, 0, 0, columns - 2 * units), none, gate_of(weights.peephole, op.gates() - 2, units)},
          0);
    }
    const Value bias = cell == op::Recurrent::gru ? weights.recurrent_bias : op.has_norm ? weights.bias : Value{};
    vectors.push_back(
        stack_vectors(graph, {bias, peephole, weights.norm, weights.projection_bias}, f32, std::max(columns, outputs)));
  }

  const Value sums = cast(dense(steps, concat(inputs, 0), concat(biases, 0)), f32);
  const Recurred all = add_recurrent(
      op, {reshape(sums, {steps.dim(0), steps.dim(1), std::ssize(directions), columns}), stack(matrices, 0),
           stack(states, 2), options.sequence.lengths, stack(vectors, 0), stack(projections, 0)});
  return {cast(all.sequence, x.dtype()),
          {cast(all.last.output, x.dtype()), is_lstm ? cast(all.last.cell, x.dtype()) : Value{}}};
}

/// A float layer in one direction.
constexpr RecurrentResult recur(op::Recurrent::Cell cell, Value x, const Direction& direction,
                                const RecurrentOptions& options) {
  if (const Recurred all = as_primitive(cell, x, {&direction, 1}, options); all.sequence)
    return all.single(options.sequence);
  const auto& [weights, state] = direction;
  const bool bias_follows_norm = cell == op::Recurrent::lstm && weights.norm;
  return cell_steps(cell, dense(x, weights.input, bias_follows_norm ? Value{} : weights.bias), weights, state, options);
}

}  // namespace detail

/// output = candidate(W x + R output + bias).
constexpr RecurrentResult rnn(Value x, const RecurrentWeights& weights, RecurrentState state = {},
                              const RecurrentOptions& options = {}) {
  return detail::recur(op::Recurrent::rnn, x, {weights, state}, options);
}

/// A gated recurrent unit over a sequence.
constexpr RecurrentResult gru(Value x, const RecurrentWeights& weights, RecurrentState state = {},
                              const RecurrentOptions& options = {}) {
  return detail::recur(op::Recurrent::gru, x, {weights, state}, options);
}

/// A long short-term memory over a sequence.
constexpr RecurrentResult lstm(Value x, const RecurrentWeights& weights, RecurrentState state = {},
                               const RecurrentOptions& options = {}) {
  return detail::recur(op::Recurrent::lstm, x, {weights, state}, options);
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
  const detail::Direction both[] = {{forward, {}}, {backward, {}}};
  if (const Value all = detail::as_primitive(op::Recurrent::lstm, x, both, options).sequence) {
    const Value joined = reshape(all, {all.dim(0), all.dim(1), 2 * all.dim(3)});
    return options.sequence.time_major ? joined : transpose(joined, {1, 0, 2});
  }
  options.sequence.reverse = false;
  const Value first = lstm(x, forward, {}, options).sequence;
  options.sequence.reverse = true;
  return concat({first, lstm(x, backward, {}, options).sequence}, -1);
}

}  // namespace nnrt
