// What one step of a recurrent layer does with its sums, for one row of the batch.
//
// The formulas are those of graph/layers/recurrent_steps.hpp and of its integer twin in quantized/.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <type_traits>

#include "nnrt/backends/cpu/kernels/copy.hpp"
#include "nnrt/backends/cpu/simd/math.hpp"
#include "nnrt/ops/recurrent.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// A row's memory. `sums` starts as the recurrent product, and is then overwritten.
template <class Sum, class Number>
struct CellRow {
  Sum* sums;            ///< [gates * units]
  const Number* input;  ///< this step's own sums
  Number* cell;
};

class FloatCell {
 public:
  using Sum = float;
  using Number = float;
  using Output = float;
  using Row = CellRow<Sum, Number>;

  FloatCell(const op::Recurrent& op, const op::Recurrent::Sizes& sizes, const float* vectors, const void* /*tables*/)
      : op_(op), units_(sizes.units), outputs_(sizes.outputs), vectors_(vectors), vector_pitch_(sizes.vector) {}

  void rnn(const Row& row, float* output) const {
    each_vector(units_, [&](Index i, Index n) {
      store(output + i, gate(op_.candidate, load(row.sums + i, n) + load(row.input + i, n)), n);
    });
  }

  /// The first half of a GRU's step. It leaves the update and reset gates in place of their sums.
  void gru_gates(const Row& row) const {
    each_vector(2 * units_, [&](Index i, Index n) {
      const Floats sum = load(row.sums + i, n) + load(vector(op::Recurrent::bias) + i, n) + load(row.input + i, n);
      store(row.sums + i, gate(op_.gate, sum), n);
    });
  }

  /// What the candidate's weights multiply where the reset gate comes first.
  void gru_reset(const Row& row, const float* output, float* hidden) const {
    each_vector(units_,
                [&](Index i, Index n) { store(hidden + i, load(row.sums + units_ + i, n) * load(output + i, n), n); });
  }

  void gru_output(const Row& row, float* output) const {
    each_vector(units_, [&](Index i, Index n) {
      const Index third = 2 * units_ + i;
      Floats remembered = load(row.sums + third, n) + load(vector(op::Recurrent::bias) + third, n);
      if (op_.reset_after) remembered *= load(row.sums + units_ + i, n);
      const Floats candidate = gate(op_.candidate, remembered + load(row.input + third, n));
      store(output + i, candidate + load(row.sums + i, n) * (load(output + i, n) - candidate), n);
    });
  }

  void lstm(const Row& row, float* hidden) const {
    const int forget = op_.coupled ? 0 : 1;
    for (int i = 0; i <= forget; ++i) open(row, i, op_.gate);
    open(row, forget + 1, op_.candidate);
    each_vector(units_, [&](Index i, Index n) {
      const Floats kept = load(row.sums + forget * units_ + i, n);
      const Floats taken = op_.coupled ? 1 - kept : load(row.sums + i, n);
      const Floats cell = kept * load(row.cell + i, n) + taken * load(row.sums + (forget + 1) * units_ + i, n);
      store(row.cell + i, clip(cell, op_.cell_clip), n);
    });
    const float* shown = open(row, forget + 2, op_.gate);
    each_vector(units_, [&](Index i, Index n) {
      store(hidden + i, load(shown + i, n) * activate(op_.output, load(row.cell + i, n)), n);
    });
  }

  void project(const float* sums, float* output) const {
    each_vector(outputs_, [&](Index i, Index n) {
      store(output + i,
            clip(load(sums + i, n) + load(vector(op::Recurrent::projection_bias) + i, n), op_.projection_clip), n);
    });
  }

 private:
  /// Calls `f(first, count)` for each vector of `size` elements.
  template <class F>
  static NNRT_INLINE void each_vector(Index size, F f) {
    for (Index i = 0; i < size; i += lanes) f(i, lanes_for(size - i));
  }

  static NNRT_INLINE Floats clip(Floats x, float bound) {
    return bound > 0 ? at_most(at_least(x, splat(-bound)), splat(bound)) : x;
  }

  static Floats activate(op::Recurrent::Function function, Floats x) {
    switch (function) {
      case op::Recurrent::sigmoid: return logistic(x);
      case op::Recurrent::tanh: return hyperbolic_tangent(x);
      case op::Recurrent::relu: return at_least(x, Floats{});
      default: return x;
    }
  }

  Floats gate(op::Recurrent::Function function, Floats sum) const {
    return activate(function, clip(sum, op_.gate_clip));
  }
  const float* vector(op::Recurrent::Vector row) const { return vectors_ + row * vector_pitch_; }

  /// Replaces the sums of one of an LSTM's gates by its values.
  const float* open(const Row& row, int index, op::Recurrent::Function function) const {
    const Index first = index * units_;
    float* const sums = row.sums + first;
    const bool peeps = op_.has_peephole && index != op_.gates() - 2;
    each_vector(units_, [&](Index i, Index n) {
      Floats sum = load(sums + i, n) + load(row.input + first + i, n);
      if (peeps) sum += load(row.cell + i, n) * load(vector(op::Recurrent::peephole) + first + i, n);
      store(sums + i, op_.has_norm ? sum : gate(function, sum), n);
    });
    if (!op_.has_norm) return sums;

    const auto count = static_cast<float>(units_);
    const float mean = std::accumulate(sums, sums + units_, 0.0F) / count;
    const auto add_square = [&](float total, float x) { return total + (x - mean) * (x - mean); };
    const float factor = 1 / std::sqrt(std::accumulate(sums, sums + units_, 0.0F, add_square) / count + 1e-8F);
    each_vector(units_, [&](Index i, Index n) {
      const Floats scaled = (load(sums + i, n) - mean) * factor * load(vector(op::Recurrent::norm) + first + i, n);
      store(sums + i, gate(function, scaled + load(vector(op::Recurrent::bias) + first + i, n)), n);
    });
    return sums;
  }

  const op::Recurrent& op_;
  Index units_;
  Index outputs_;
  const float* vectors_;
  Index vector_pitch_;
};

class IntegerCell {
 public:
  using Sum = std::int32_t;
  using Number = std::int16_t;
  /// An output is an i8. It is held in the size that the integer micro-kernel reads.
  using Output = std::conditional_t<sizeof(DotInput) == 1, std::int8_t, std::int16_t>;
  using Row = CellRow<Sum, Number>;

  IntegerCell(const op::Recurrent& op, const op::Recurrent::Sizes& sizes, const std::int32_t* vectors,
              const void* tables)
      : op_(op),
        numbers_(op.integers),
        units_(sizes.units),
        outputs_(sizes.outputs),
        vectors_(vectors),
        vector_pitch_(sizes.vector),
        tables_(static_cast<const std::int16_t*>(tables)) {}

  void lstm(const Row& row, Output* hidden) const {
    const int forget = op_.coupled ? 0 : 1;
    for (int i = 0; i <= forget; ++i) open(row, i, sigmoid);
    const Sum* candidates = open(row, forget + 1, tanh);
    for (Index i = 0; i < units_; ++i) {
      const Sum kept = row.sums[forget * units_ + i];
      const Sum taken = op_.coupled ? INT16_MAX - kept : row.sums[i];
      const Sum cell = shift_down(kept * row.cell[i], 15) + shift_down(taken * candidates[i], 30 - numbers_.cell_bits);
      row.cell[i] = static_cast<Number>(std::clamp(cell, numbers_.cell_low, numbers_.cell_high));
    }
    const Sum* shown = open(row, forget + 2, sigmoid);
    for (Index i = 0; i < units_; ++i)
      hidden[i] = requantized(shown[i] * look_up(cell_tanh, row.cell[i]), numbers_.hidden);
  }

  void project(const Sum* sums, Output* output) const {
    const Sum* bias = vector(op::Recurrent::projection_bias);
    for (Index i = 0; i < outputs_; ++i)
      output[i] = requantized(static_cast<Sum>(Index{sums[i]} + bias[i]), numbers_.output);
  }

 private:
  enum Table : std::uint8_t { sigmoid, tanh, cell_tanh };

  const Sum* vector(op::Recurrent::Vector row) const { return vectors_ + row * vector_pitch_; }
  Sum look_up(Table table, Sum x) const { return tables_[table * 65536 + (x & 0xffff)]; }

  static Sum saturate(Sum x) { return std::clamp<Sum>(x, INT16_MIN, INT16_MAX); }
  static Sum shift_down(Sum x, int n) { return static_cast<Sum>(eval::formulas::shift_ties_away(x, n)); }
  static Sum high_half(Index a, Index b) { return static_cast<Sum>(eval::formulas::shift_ties_up(a * b, 31)); }
  static Sum shift_up(Sum x, int n) { return static_cast<Sum>(static_cast<std::uint32_t>(x) << n); }

  static Sum scaled(Sum x, const op::Recurrent::Factor& factor) {
    const Sum raised = shift_up(std::clamp(x, -factor.limit, factor.limit), std::max(factor.shift, 0));
    return shift_down(high_half(raised, factor.mantissa), std::max(-factor.shift, 0));
  }

  static Output requantized(Sum x, const op::Recurrent::Requantization& to) {
    return static_cast<Output>(std::clamp(scaled(x, to.factor) + to.zero, to.low, to.high));
  }

  /// 1 / sqrt(square) as `fixed::divide_by_root` finds it, for a square above 1.
  static op::Recurrent::Factor inverse_root(Sum square) {
    int shift = 11;
    for (; square >= 1 << 29; square /= 4) ++shift;
    for (; square < 1 << 27; square *= 4) --shift;
    const Sum half = shift_down(square / 2, 1);
    Sum y = 1 << 28;
    for (int step = 0; step < 5; ++step) {
      const Sum cube = shift_up(high_half(high_half(y, y), y), 6);
      y = shift_up(high_half(3 << 27, y) - high_half(half, cube), 3);
    }
    return {shift_up(high_half(y, 1518500250), std::max(-shift, 0)), std::min(-shift, 0), INT32_MAX};
  }

  void normalize(Sum* sums, int index) const {
    Index total = 0;
    Index squares = 0;
    for (Index i = 0; i < units_; ++i) {
      total += sums[i];
      squares += Index{sums[i]} * sums[i];
    }
    const Index mean = total * 1024 / units_;
    auto variance = static_cast<Sum>((squares * ((1 << 20) / units_) - mean * mean) / (1 << 20));
    if (variance < 1) variance = numbers_.least_variance[index];
    const op::Recurrent::Factor factor = inverse_root(std::max(variance, 2));
    for (Index i = 0, at = index * units_; i < units_; ++i, ++at) {
      const auto centred = static_cast<Sum>(sums[i] * 1024 - mean);
      const Index normal = variance > 1 ? scaled(centred, factor) : centred;
      const Index wide = normal * vector(op::Recurrent::norm)[at] + vector(op::Recurrent::bias)[at];
      sums[i] = saturate(scaled(static_cast<Sum>((wide + (wide < 0 ? -512 : 512)) / 1024), numbers_.norm[index]));
    }
  }

  /// Replaces the sums of one gate by its values.
  const Sum* open(const Row& row, int index, Table table) const {
    const Index first = index * units_;
    Sum* const sums = row.sums + first;
    const op::Recurrent::Factor factor = numbers_.recurrent[index];
    for (Index i = 0; i < units_; ++i) sums[i] = saturate(scaled(sums[i], factor) + row.input[first + i]);
    for (Index i = 0; op_.has_peephole && i < units_; ++i) {
      const auto seen = static_cast<Sum>(Index{row.cell[i]} * vector(op::Recurrent::peephole)[first + i]);
      sums[i] = saturate(sums[i] + scaled(seen, numbers_.peephole[index]));
    }
    if (op_.has_norm) normalize(sums, index);
    for (Index i = 0; i < units_; ++i) sums[i] = look_up(table, sums[i]);
    return sums;
  }

  const op::Recurrent& op_;
  const op::Recurrent::Integers& numbers_;
  Index units_;
  Index outputs_;
  const Sum* vectors_;
  Index vector_pitch_;
  const std::int16_t* tables_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
