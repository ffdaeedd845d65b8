// The formulas of TFLite's integer LSTM, as ordinary layers that are added once for each step: integer matrix products,
// fixed-point expressions and table look-ups. See graph/layers/recurrent_steps.hpp for when they are used.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "nnrt/graph/layers/quantized/fixed_point.hpp"
#include "nnrt/graph/layers/recurrent_steps.hpp"

namespace nnrt::detail {

/// The operands of an integer LSTM. The vectors are i32, with one run of units for each gate.
struct IntegerLstm {
  op::Recurrent::Integers numbers;  ///< a gate is normalised if its `least_variance` is not zero
  bool coupled;
  bool has_peephole;
  Value recurrent;  ///< [outputs, gates * units]
  Value bias;       ///< added after normalising
  Value peephole;
  Value norm;
  Value projection;  ///< [units, outputs]; may be absent
  Value projection_bias;
  DType hidden_type;
  std::array<Value, 3> tables;  ///< sigmoid, tanh, and tanh of the cell
};

constexpr Value scaled_by(Value x, const op::Recurrent::Factor& factor) {
  if (factor.limit != INT32_MAX) x = clamp(x, -factor.limit, factor.limit);
  return apply(Fn::requantize, {x, factor.mantissa, factor.shift});
}

constexpr Value requantized(Value x, const op::Recurrent::Requantization& to, DType dtype) {
  return cast(clamp(scaled_by(x, to.factor) + to.zero, to.low, to.high), dtype);
}

/// Layer normalisation of the i16 sums of one gate, to 12 fraction bits.
constexpr Value normalize_gate(Value x, const IntegerLstm& lstm, int gate) {
  const std::int64_t units = std::max<std::int64_t>(x.dim(-1), 1);
  const Value wide = cast(x, i64);
  const Value mean = sum(wide, {-1}, true) * 1024 / units;
  const Value variance = cast((sum(square(wide), {-1}, true) * ((1 << 20) / units) - square(mean)) / (1 << 20), i32);
  const Value normal = fixed::divide_by_root(x * 1024 - cast(mean, i32),
                                             where(less(variance, 1), lstm.numbers.least_variance[gate], variance));
  const auto own = [&](Value vector) { return cast(gate_of(vector, gate, x.dim(-1)), i64); };
  const Value scaled = cast(normal, i64) * own(lstm.norm) + own(lstm.bias);
  return saturate(scaled_by(cast((scaled + sign(scaled) * 512) / 1024, i32), lstm.numbers.norm[gate]), i16);
}

/// `projected` is i16: the input of all steps times its weights.
constexpr RecurrentResult integer_lstm_steps(Value projected, const IntegerLstm& lstm, const RecurrentState& state,
                                             const SequenceOptions& sequence) {
  const op::Recurrent::Integers& numbers = lstm.numbers;
  const int forget = lstm.coupled ? 0 : 1;  // its place among the gates
  const std::int64_t units = lstm.recurrent.dim(1) / (forget + 3);
  const auto by_column = [&](std::int32_t op::Recurrent::Factor::*member) {
    std::vector<std::int32_t> all;
    for (int gate = 0; gate < forget + 3; ++gate) all.resize(all.size() + units, numbers.recurrent[gate].*member);
    return per_channel(*projected.graph, all);
  };
  const Value mantissas = by_column(&op::Recurrent::Factor::mantissa);
  const Value shifts = by_column(&op::Recurrent::Factor::shift);
  const bool limited = std::ranges::any_of(std::span(numbers.recurrent).first(forget + 3),
                                           [](const auto& factor) { return factor.limit != INT32_MAX; });
  const Value limits = limited ? by_column(&op::Recurrent::Factor::limit) : Value{};
  const auto times = [](Value x, std::int32_t zero, Value matrix) {
    op::MatMul product;
    product.input_zero = zero;
    return matmul(product, x, matrix);
  };

  const auto step = [&](Value from_input, const RecurrentState& last) {
    Value sums = times(last.output, numbers.output.zero, lstm.recurrent);
    if (limits) sums = clamp(sums, -limits, limits);
    sums = saturate(apply(Fn::requantize, {sums, mantissas, shifts}) + cast(from_input, i32), i16);
    const auto gate = [&](int i, Value table, Value seen) {
      Value sum = gate_of(sums, i, units);
      if (lstm.has_peephole && seen)
        sum = saturate(sum + scaled_by(seen * gate_of(lstm.peephole, i, units), numbers.peephole[i]), i16);
      return cast(gather(table, numbers.least_variance[i] != 0 ? normalize_gate(sum, lstm, i) : sum), i32);
    };

    const auto& [sigmoid, tanh, cell_tanh] = lstm.tables;
    const Value before = cast(last.cell, i32);
    const Value kept = gate(forget, sigmoid, before);
    const Value taken = lstm.coupled ? fixed::one - kept : gate(0, sigmoid, before);
    const Value added = fixed::shift_down(taken * gate(forget + 1, tanh, {}), 30 - numbers.cell_bits);
    const Value cell = clamp(fixed::shift_down(kept * before, 15) + added, numbers.cell_low, numbers.cell_high);
    const Value shown = gate(forget + 2, sigmoid, cell) * cast(gather(cell_tanh, cell), i32);
    const Value hidden = requantized(shown, numbers.hidden, lstm.hidden_type);
    if (!lstm.projection) return RecurrentState{hidden, cast(cell, i16)};
    const Value product = add_bias(times(hidden, numbers.hidden.zero, lstm.projection), lstm.projection_bias);
    return RecurrentState{requantized(product, numbers.output, i8), cast(cell, i16)};
  };
  return unroll(projected, state, sequence, step);
}

}  // namespace nnrt::detail
