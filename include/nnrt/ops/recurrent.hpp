// The descriptor and shape rule of the recurrent primitive.

#pragma once

#include <algorithm>
#include <cstdint>

#include "nnrt/ops/rule.hpp"

namespace nnrt::op {

/// The part of an RNN, a GRU or an LSTM that has to go step by step. For T steps, a batch of B, D directions, G gates
/// of U units, and O outputs, with W the larger of U and O, its inputs are:
///
///     sums        [T, B, D, G U]         each step's input times its weights, with the bias
///     weights     [D, O, G U]            the recurrent ones
///     state       [2, B, D, W]           the first output, and an LSTM's first cell
///     lengths     [B], i32               steps past these leave the state alone, and give zero
///     vectors     [D, 4, max(G U, O)]    the rows that `Vector` names
///     projection  [D, U, O]              or [D, 0, O] for none
///     tables      [3, 65536], i16        for integers: sigmoid, tanh, and tanh of the cell, by an i16's bits
///
/// It gives [T + 2, B, D, W]: each step's output, and then the last state. Rows that are shorter than W end in zeros.
/// All are f32, except in the integer LSTM: there matrices are i8, vectors i32, and the rest i16.
///
/// The formulas are those of graph/layers/recurrent_steps.hpp. A backend without this primitive runs those.
struct Recurrent : detail::Primitive {
  static constexpr const char* name = "recurrent";
  static constexpr int min_inputs = 6;
  static constexpr int max_inputs = 7;

  enum Input : std::uint8_t { sums, weights, state, lengths, vectors, projection, tables };
  enum Vector : std::uint8_t {
    bias,      ///< a GRU's recurrent bias, or what an LSTM adds after normalising
    peephole,  ///< zero for the cell gate
    norm,      ///< the scales of layer normalisation
    projection_bias,
  };

  /// An LSTM's gates are input, forget, cell and output. A GRU's are update, reset and candidate.
  enum Cell : std::uint8_t { rnn, gru, lstm, integer_lstm };
  enum Function : std::uint8_t { sigmoid, tanh, relu, identity };

  /// A real factor for integers: `Fn::requantize` of the value, after clamping its magnitude to `limit`.
  struct Factor {
    std::int32_t mantissa = 0;
    std::int32_t shift = 0;
    std::int32_t limit = 0;
  };

  /// A factor, and then a zero point and the range of the result.
  struct Requantization {
    Factor factor;
    std::int32_t zero = 0;
    std::int32_t low = 0;
    std::int32_t high = 0;
  };

  /// The numbers of the integer LSTM. Each array is by gate, counted as `gates()` does.
  struct Integers {
    Factor recurrent[4];
    Factor peephole[4];
    Factor norm[4];
    std::int32_t least_variance[4] = {};
    Requantization hidden;  ///< from 30 fraction bits
    Requantization output;  ///< of the projection. Without one, only its zero point counts.
    std::int32_t cell_bits = 0;
    std::int32_t cell_low = 0;
    std::int32_t cell_high = 0;
  };

  Cell cell = rnn;
  bool reverse = false;  ///< of a single direction. Of two, the second is the reverse one.
  bool coupled = false;
  bool reset_after = true;
  bool has_peephole = false;
  bool has_norm = false;
  Function gate = sigmoid;
  Function candidate = tanh;
  Function output = tanh;
  float gate_clip = 0;  ///< see `RecurrentOptions` for these
  float cell_clip = 0;
  float projection_clip = 0;
  Integers integers = {};

  constexpr int gates() const { return cell == rnn ? 1 : cell == gru || coupled ? 3 : 4; }

  /// The sizes that the table above names.
  struct Sizes {
    std::int64_t steps, batch, directions, columns, units, outputs, width, vector;
    bool projects;

    constexpr Sizes(const Recurrent& op, const Shape& all_sums, const Shape& projecting)
        : steps(all_sums[0]),
          batch(all_sums[1]),
          directions(all_sums[2]),
          columns(all_sums[3]),
          units(columns / op.gates()),
          outputs(projecting[2]),
          width(std::max(units, outputs)),
          vector(std::max(columns, outputs)),
          projects(projecting[1] != 0) {}
  };

  constexpr detail::Inferred infer(detail::Types in) const {
    if (in[sums].shape.rank() != 4 || in[projection].shape.rank() != 3)
      return Message::of("an operand has a wrong rank");
    const Sizes n(*this, in[sums].shape, in[projection].shape);
    const bool integer = cell == integer_lstm;
    const DType number = integer ? i16 : f32;
    const DType weight = integer ? i8 : f32;
    const TensorType wanted[] = {{number, in[sums].shape.with(3, n.units * gates())},
                                 {weight, {n.directions, n.outputs, n.columns}},
                                 {number, {2, n.batch, n.directions, n.width}},
                                 {i32, {n.batch}},
                                 {integer ? i32 : f32, {n.directions, 4, n.vector}},
                                 {weight, {n.directions, n.projects ? n.units : 0, n.projects ? n.outputs : n.units}},
                                 {i16, {3, 65536}}};
    if (std::ssize(in) != (integer ? 7 : 6) || n.directions < 1 || n.directions > 2 || (n.projects && cell < lstm) ||
        n.units < 1 || n.outputs < 1) {
      return Message::of("the operands do not suit the cell");
    }
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (in[i] != wanted[i]) return Message::of("operand ", i, " is ", in[i], ", not ", wanted[i]);
    }
    return {number, {n.steps + 2, n.batch, n.directions, n.width}};
  }
};

}  // namespace nnrt::op
