#pragma once

// TFLite's integer LSTMs. Each time step becomes integer matrix products, fixed-point expressions and table look-ups.

#include <algorithm>
#include <vector>

#include "nnrt/graph/layers/quantized/fixed_point.hpp"
#include "nnrt/graph/layers/quantized/products.hpp"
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

/// Layer normalisation of i16 sums to 12 fraction bits.
constexpr Value normalize_gate(Value x, const quantized::LstmGate& gate) {
  const std::int64_t units = std::max<std::int64_t>(x.dim(-1), 1);
  const Value wide = cast(x, i64);
  const Value mean = sum(wide, {-1}, true) * 1024 / units;
  const Value variance = cast((sum(square(wide), {-1}, true) * ((1 << 20) / units) - square(mean)) / (1 << 20), i32);
  const std::int32_t least = std::max(1, convert<std::int32_t>(10000 * gate.norm.scale()));
  const Value normal = fixed::divide_by_root(x * 1024 - cast(mean, i32), where(less(variance, 1), least, variance));
  const Value scaled =
      add_bias(cast(normal, i64) * cast(gate.norm.value, i64), gate.bias ? cast(gate.bias, i64) : Value{});
  return saturate(rescale(cast((scaled + sign(scaled) * 512) / 1024, i32), gate.norm.scale() * 4096.0), i16);
}

/// The matrices of several gates as one [features, gates * units], with the factors that bring each to its sum's scale.
struct StackedGates {
  Value weights;
  std::int32_t zero_point;
  std::vector<double> factors;

  constexpr StackedGates(std::span<const quantized::LstmGate* const> gates,
                         quantized::Operand quantized::LstmGate::*matrix, float scale, std::int32_t zero)
      : zero_point(zero) {
    std::vector<Value> parts;
    for (const quantized::LstmGate* gate : gates) {
      parts.push_back((gate->*matrix).value);
      if (const std::int64_t most = graph_of(parts.back()).limits().nodes; parts.back().dim(0) > most) {
        throw past_limit("nodes", most, "a table for ", parts.back().dim(0), " units of an LSTM");
      }
      factors.resize(factors.size() + parts.back().dim(0),
                     scale_ratio(double{(gate->*matrix).scale()} * scale, gate->scale));
    }
    weights = transpose(concat(parts, 0), {1, 0});
  }

  constexpr Value times(Value x, Value bias = {}) const {
    op::MatMul op;
    op.input_zero = zero_point;
    return rescale(add_bias(matmul(op, x, weights), bias), factors, quantized::Rounding::tflite);
  }
};

}  // namespace nnrt::detail

namespace nnrt::quantized {

/// The LSTM on i8 with an i16 cell, also known as QLSTM. An absent state is real zero.
constexpr RecurrentResult lstm(const Operand& x, const LstmWeights& weights, RecurrentState state,
                               const LstmOptions& options) {
  using detail::saturate;
  namespace fixed = detail::fixed;
  Graph& graph = detail::graph_of(x.value);
  if (options.cell_bits < 9 || options.cell_bits > 15)
    return {graph.fail("an LSTM's cell needs 9 to 15 fraction bits"), state};
  const bool coupled = !weights.input.input.value;
  const LstmGate* const all[] = {&weights.input, &weights.forget, &weights.cell, &weights.output};
  const auto gates = std::span<const LstmGate* const>(all).subspan(coupled ? 1 : 0);
  const std::int64_t units = weights.cell.input.value.dim(0);
  std::vector<Value> biases;
  for (const LstmGate* gate : gates)
    biases.push_back(gate->bias && !gate->norm.value ? gate->bias : graph.fill(i32, {units}, 0));
  const detail::StackedGates input(gates, &LstmGate::input, x.scale(), x.zero_point());
  const detail::StackedGates recurrent(gates, &LstmGate::recurrent, options.output.scale, options.output.zero_point);
  const Value projection = weights.projection.value ? transpose(weights.projection.value, {1, 0}) : Value{};
  const Value sigmoid = fixed::sigmoid_table(graph);
  const Value tanh = fixed::tanh_table(graph, 3);
  const Value cell_tanh = options.cell_bits == 12 ? tanh : fixed::tanh_table(graph, 15 - options.cell_bits);
  const float cell_scale = 1.0F / static_cast<float>(1 << options.cell_bits);
  const auto clip = [](Value y, float bound, float scale, DType dtype) {
    const std::int64_t steps =
        std::min(convert<std::int64_t>(scale == 0 ? 0 : bound / scale), detail::highest(dtype).integer);
    return steps > 0 ? clamp(y, -steps, steps) : saturate(y, dtype);
  };

  const auto step = [&](Value from_input, const RecurrentState& last) {
    const Value sums = saturate(recurrent.times(last.output) + cast(from_input, i32), i16);
    const auto gate = [&](int index, Value table, Value seen) {
      const LstmGate& own = *all[index];
      Value sum = detail::gate_of(sums, index - (coupled ? 1 : 0), units);
      if (own.peephole.value && seen) {
        const double factor = detail::scale_ratio(double{cell_scale} * own.peephole.scale(), own.scale);
        sum = saturate(sum + detail::rescale(seen * cast(own.peephole.value, i32), factor), i16);
      }
      return cast(gather(table, own.norm.value ? detail::normalize_gate(sum, own) : sum), i32);
    };
    const Value before = cast(last.cell, i32);
    const Value kept = gate(1, sigmoid, before);
    const Value taken = coupled ? fixed::one - kept : gate(0, sigmoid, before);
    const Value added = fixed::shift_down(taken * gate(2, tanh, {}), 30 - options.cell_bits);
    const Value cell = clip(fixed::shift_down(kept * before, 15) + added, options.cell_clip, cell_scale, i16);
    const Value shown = gate(3, sigmoid, cell) * cast(gather(cell_tanh, cell), i32);
    const Value hidden =
        detail::finish(detail::rescale(shown, detail::scale_ratio(0x1p-30, options.hidden.scale)), options.hidden)
            .value;
    if (!projection) return RecurrentState{hidden, cast(cell, i16)};
    op::MatMul op;
    op.input_zero = options.hidden.zero_point;
    const Value product = detail::add_bias(detail::matmul(op, hidden, projection), weights.projection_bias);
    const double factor =
        detail::scale_ratio(double{weights.projection.scale()} * options.hidden.scale, options.output.scale);
    const Value projected = detail::rescale(product, factor) + options.output.zero_point;
    return RecurrentState{cast(clip(projected, options.projection_clip, options.output.scale, i8), i8),
                          cast(cell, i16)};
  };

  const std::int64_t batch = x.value.dim(options.sequence.time_major ? 1 : 0);
  const Shape outputs{batch, recurrent.weights.dim(0)};
  state = {state.output ? reshape(state.output, outputs) : graph.fill(i8, outputs, options.output.zero_point),
           state.cell ? reshape(state.cell, {batch, units}) : graph.fill(i16, {batch, units}, 0)};
  const Value projected = cast(saturate(input.times(x.value, nnrt::concat(biases, 0)), i16), i16);
  return detail::unroll(projected, state, options.sequence, step);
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
