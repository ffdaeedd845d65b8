#pragma once

// TFLite's integer LSTMs.

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "nnrt/graph/layers/quantized/fixed_point.hpp"
#include "nnrt/graph/layers/quantized/products.hpp"
#include "nnrt/graph/layers/quantized/recurrent_steps.hpp"
#include "nnrt/graph/layers/recurrent.hpp"

namespace nnrt::quantized {

/// One gate of an integer LSTM. Weights are symmetric, and only the two matrices are needed.
struct LstmGate {
  Operand input = {};      ///< i8 [units, features]
  Operand recurrent = {};  ///< i8 [units, outputs]
  Value bias = {};         ///< i32, in steps of the input product, or with `norm` in 1/1024 of a step of `norm`
  Operand peephole = {};   ///< i16 [units]
  Operand norm = {};       ///< i16 [units]: the scales of layer normalisation
  float scale = 0x1p-12F;  ///< of the gate's sum; it differs from this default only with layer normalisation
};

/// The four gates of an integer LSTM, and its projection if it has one.
struct LstmWeights {
  LstmGate input;  ///< absent if the input gate is one minus the forget gate (CIFG)
  LstmGate forget;
  LstmGate cell;
  LstmGate output;
  Operand projection = {};  ///< i8 [outputs, units]
  Value projection_bias = {};
};

/// For the integer `lstm`. A clip of zero means that nothing is clipped.
struct LstmOptions {
  Output output;       ///< of the result and of the state's output: i8
  Output hidden;       ///< before the projection; without one, the same as `output`
  int cell_bits = 11;  ///< the fraction bits of the i16 cell: from 9 to 15
  float cell_clip = 0;
  float projection_clip = 0;
  SequenceOptions sequence = {};
};

}  // namespace nnrt::quantized

namespace nnrt::detail {

/// What `rescale` makes of one factor.
constexpr op::Recurrent::Factor fixed_factor(double factor) {
  const Multiplier multiplier(std::clamp(factor, -0x1p28, 0x1p28));
  const double size = std::min(magnitude_of(factor), 0x1p28);
  return {multiplier.mantissa, multiplier.shift, size > 0.999 ? convert<std::int32_t>(0x1p29 / size) : INT32_MAX};
}

/// The range that a real `bound` leaves of an integer type. A bound of zero leaves all of it.
constexpr std::pair<std::int32_t, std::int32_t> clip_range(float bound, float scale, DType dtype) {
  const auto most = static_cast<std::int32_t>(highest(dtype).integer);
  const std::int32_t steps = std::min(convert<std::int32_t>(scale == 0 ? 0 : bound / scale), most);
  return steps > 0 ? std::pair{-steps, steps} : std::pair{-most - 1, most};
}

/// Turns the scales of an integer LSTM into the numbers of its descriptor.
constexpr op::Recurrent describe_lstm(std::span<const quantized::LstmGate> gates, const quantized::Operand& projection,
                                      const quantized::LstmOptions& options) {
  op::Recurrent op{{}, op::Recurrent::integer_lstm, options.sequence.reverse, gates.size() == 3};
  op::Recurrent::Integers& numbers = op.integers;
  const float cell_scale = 1.0F / static_cast<float>(1 << options.cell_bits);
  for (std::size_t i = 0; i < gates.size(); ++i) {
    const quantized::LstmGate& gate = gates[i];
    numbers.recurrent[i] = fixed_factor(scale_ratio(double{gate.recurrent.scale()} * options.output.scale, gate.scale));
    if (gate.peephole.value && i + 2 != gates.size()) {
      op.has_peephole = true;
      numbers.peephole[i] = fixed_factor(scale_ratio(double{cell_scale} * gate.peephole.scale(), gate.scale));
    }
    if (gate.norm.value) {
      op.has_norm = true;
      numbers.norm[i] = fixed_factor(gate.norm.scale() * 4096.0);
      numbers.least_variance[i] = std::max(1, convert<std::int32_t>(10000 * gate.norm.scale()));
    }
  }

  const quantized::Output& hidden = options.hidden;
  const auto nearest = [&](float real) { return static_cast<std::int32_t>(hidden.nearest(real)); };
  numbers.hidden = {fixed_factor(scale_ratio(0x1p-30, hidden.scale)), hidden.zero_point, nearest(hidden.low),
                    nearest(hidden.high)};
  const auto [low, high] = clip_range(options.projection_clip, options.output.scale, i8);
  const double factor =
      projection.value ? scale_ratio(double{projection.scale()} * hidden.scale, options.output.scale) : 0;
  numbers.output = {fixed_factor(factor), options.output.zero_point, low, high};
  numbers.cell_bits = options.cell_bits;
  std::tie(numbers.cell_low, numbers.cell_high) = clip_range(options.cell_clip, cell_scale, i16);
  return op;
}

}  // namespace nnrt::detail

namespace nnrt::quantized {

/// The LSTM on i8 with an i16 cell, also known as QLSTM. An absent state is real zero.
constexpr RecurrentResult lstm(const Operand& x, const LstmWeights& weights, RecurrentState state,
                               const LstmOptions& options) {
  namespace fixed = detail::fixed;
  Graph& graph = detail::graph_of(x.value);
  if (options.cell_bits < 9 || options.cell_bits > 15) {
    return {graph.fail("an LSTM's cell needs 9 to 15 fraction bits"), state};
  }
  const LstmGate all[] = {weights.input, weights.forget, weights.cell, weights.output};
  const auto gates = std::span<const LstmGate>(all).subspan(weights.input.input.value ? 0 : 1);
  const std::int64_t units = weights.cell.input.value.dim(0);
  if (const std::int64_t most = graph.limits().nodes; units > most) {
    throw detail::past_limit("nodes", most, "a table for ", units, " units of an LSTM");
  }

  const op::Recurrent op = detail::describe_lstm(gates, weights.projection, options);

  // Joins one part of every gate. Where a gate lacks it, it is zeros.
  const auto joined = [&](auto part) {
    std::vector<Value> parts;
    for (const LstmGate& gate : gates) parts.push_back(part(gate) ? part(gate) : graph.fill(i32, {units}, 0));
    return nnrt::concat(parts, 0);
  };
  const auto vector = [](Value part) { return part ? cast(part, i32) : part; };
  const Value input = transpose(joined([](const LstmGate& gate) { return gate.input.value; }), {1, 0});
  const Value recurrent = transpose(joined([](const LstmGate& gate) { return gate.recurrent.value; }), {1, 0});
  const std::int64_t outputs = recurrent.dim(0);
  const detail::IntegerLstm cell{
      op.integers,
      op.coupled,
      op.has_peephole,
      recurrent,
      joined([](const LstmGate& gate) { return gate.norm.value ? gate.bias : Value{}; }),
      joined([&](const LstmGate& gate) { return vector(gate.peephole.value); }),
      joined([&](const LstmGate& gate) { return vector(gate.norm.value); }),
      weights.projection.value ? transpose(weights.projection.value, {1, 0}) : Value{},
      weights.projection_bias,
      options.hidden.dtype,
      {fixed::sigmoid_table(graph), fixed::tanh_table(graph, 3), fixed::tanh_table(graph, 15 - options.cell_bits)}};

  std::vector<double> factors;
  for (const LstmGate& gate : gates) {
    factors.resize(factors.size() + units, detail::scale_ratio(double{gate.input.scale()} * x.scale(), gate.scale));
  }
  op::MatMul product;
  product.input_zero = x.zero_point();
  const Value bias = joined([](const LstmGate& gate) { return gate.norm.value ? Value{} : gate.bias; });
  const Value sums = detail::rescale(detail::matmul(product, x.value, input) + bias, factors, Rounding::tflite);
  const Value projected = cast(detail::saturate(sums, i16), i16);

  const std::int64_t batch = x.value.dim(options.sequence.time_major ? 1 : 0);
  state = {state.output ? reshape(state.output, {batch, outputs})
                        : graph.fill(i8, {batch, outputs}, options.output.zero_point),
           state.cell ? reshape(state.cell, {batch, units}) : graph.fill(i16, {batch, units}, 0)};
  const bool all_alike =
      std::ranges::all_of(gates, [&](const LstmGate& gate) { return !gate.norm.value == !op.has_norm; });
  const bool in_bytes = recurrent.dtype() == i8 && cell.hidden_type == i8 && state.output.dtype() == i8 &&
                        (!cell.projection || cell.projection.dtype() == i8);
  if (!detail::is_sequence(x.value, options.sequence) || !all_alike || !in_bytes) {
    return detail::integer_lstm_steps(projected, cell, state, options.sequence);
  }

  const auto first = [&](Value given) { return detail::widened(cast(given, i16), std::max(units, outputs)); };
  const Value vectors = detail::stack_vectors(graph, {cell.bias, cell.peephole, cell.norm, cell.projection_bias}, i32,
                                              std::max(recurrent.dim(1), outputs));
  const RecurrentResult wide =
      detail::add_recurrent(
          op,
          {unsqueeze(options.sequence.time_major ? projected : transpose(projected, {1, 0, 2}), 2),
           unsqueeze(recurrent, 0), unsqueeze(stack({first(state.output), first(state.cell)}, 0), 2),
           options.sequence.lengths, unsqueeze(vectors, 0),
           cell.projection ? unsqueeze(cell.projection, 0) : graph.fill(i8, {1, 0, outputs}, 0), stack(cell.tables, 0)})
          .single(options.sequence);
  return {cast(wide.sequence, i8), {cast(wide.last.output, i8), wide.last.cell}};
}

/// One step of that LSTM, on x [batch, features].
constexpr RecurrentState lstm_step(const Operand& x, const LstmWeights& weights, const RecurrentState& state,
                                   LstmOptions options) {
  options.sequence = {};
  return lstm(x.with(unsqueeze(x.value, 1)), weights, state, options).last;
}

/// One step of the fixed LSTM on u8. The input and the output have the scale 1/128 and the zero point 128, and the i16
/// cell has 11 fraction bits. The weights are [4 * units, features + units], for the input, cell, forget and output
/// gates in that order.
constexpr RecurrentState basic_lstm_step(Value x, const Operand& weights, Value bias, const RecurrentState& state) {
  namespace fixed = detail::fixed;
  Graph& graph = detail::graph_of(x);
  const Output bytes{u8, 1.0F / 128, 128};
  op::MatMul op;
  const Operand both = bytes.holding(nnrt::concat({x, state.output}, -1));
  const Value matrix = transpose(detail::take_zero_points(op, both, weights, 0), {1, 0});
  const Value product = detail::matmul(op, both.value, matrix);
  // TFLite brings the sums to 12 fraction bits with two roundings, both with ties up.
  const detail::Multiplier factor(4096.0 * bytes.scale * weights.scale());
  const Value high = apply(Fn::requantize_up, {product + bias, factor.mantissa, std::max(factor.shift, 0)});
  const Value sums =
      cast(detail::saturate(apply(Fn::requantize_up, {high, 1 << 30, std::min(factor.shift, 0) + 1}), i16), i16);
  const Value sigmoid = fixed::sigmoid_table(graph);
  const Value tanh = fixed::tanh_table(graph, 3);
  const auto gate = [&](int i, Value table) {
    return cast(gather(table, detail::gate_of(sums, i, state.cell.dim(-1))), i32);
  };
  const Value added = fixed::shift_down(fixed::multiply(gate(0, sigmoid), gate(1, tanh)), 4);
  const Value cell = detail::saturate(added + fixed::multiply(gate(2, sigmoid), cast(state.cell, i32)), i16);
  const Value shown = fixed::multiply(gate(3, sigmoid), cast(gather(tanh, fixed::shift_up(cell, 1)), i32));
  return {detail::finish(fixed::shift_down(shown, 8), bytes).value, cast(cell, i16)};
}

}  // namespace nnrt::quantized
