// Seeded recurrent layers, each with the answer of the same layer taken one step at a time.

#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "operators/operands.hpp"
#include "support/guarded.hpp"

namespace nnrt::test {

struct SequenceCase {
  op::Recurrent::Cell cell = op::Recurrent::lstm;
  std::int64_t steps = 5;
  std::int64_t batch = 2;
  std::int64_t units = 19;
  std::int64_t outputs = 0;  ///< of a projection
  bool both = false;         ///< directions; only for a float LSTM
  bool reverse = false;
  bool time_major = false;
  bool ragged = false;
  bool coupled = false;
  bool peephole = false;
  bool norm = false;
  bool clips = false;
  bool reset_after = true;
  bool relu = false;

  static SequenceCase random(Dice& dice) {
    SequenceCase one{static_cast<op::Recurrent::Cell>(std::min<std::int64_t>(dice(0, 4), 3)), dice(2, 6),
                     dice.of({1, 2, 7, 26}), dice(2, 70)};
    for (bool* flag : {&one.reverse, &one.time_major, &one.ragged, &one.clips, &one.reset_after})
      *flag = dice.one_in(2);
    if (one.cell == op::Recurrent::rnn) one.relu = dice.one_in(2);
    if (one.cell < op::Recurrent::lstm) return one;
    for (bool* flag : {&one.coupled, &one.peephole, &one.norm}) *flag = dice.one_in(2);
    if (dice.one_in(2)) one.outputs = dice(1, 90);
    return one;
  }

  /// Checks that the layer is one primitive, and that it gives what single steps give, which are ordinary layers.
  void check_with(const std::function<void(const Build&, const CheckOptions&)>& checker,
                  Precision precision = Precision::fp32) const {
    INFO("cell " << int{cell} << ", " << units << " units, " << outputs << " outputs, batch " << batch << ", norm "
                 << norm);
    Network stepwise;
    stepwise.graph.output("y", add_to(stepwise, true));
    const Weights inputs = inputs_for(stepwise);
    const auto whole = [&](Network& net) { return add_to(net, false); };
    CHECK(steps_of(whole).find("recurrent") != std::string::npos);
    checker(whole, {.inputs = inputs, .precision = precision, .wanted = reference(stepwise, inputs)});
  }

 private:
  using Layer = std::function<RecurrentResult(Value x, RecurrentState state, const SequenceOptions&)>;
  static constexpr std::int64_t features = 6;

  std::int64_t width() const { return outputs > 0 ? outputs : units; }
  std::int64_t columns() const {
    return units * (cell == op::Recurrent::rnn ? 1 : cell == op::Recurrent::gru || coupled ? 3 : 4);
  }

  RecurrentWeights float_weights(Network& net) const {
    const auto some = [&](bool present, const Shape& shape, float scale = 1) {
      return present ? constant(net, f32, shape) * scale : Value{};
    };
    const float gentle = 1.5F / std::sqrt(static_cast<float>(std::max(units, outputs)));
    return {some(true, {columns(), features}),
            some(true, {columns(), width()}, gentle),
            some(true, {columns()}),
            some(cell == op::Recurrent::gru, {columns()}),
            some(peephole, {columns() - units}),
            some(norm, {columns()}),
            some(outputs > 0, {outputs, units}, gentle),
            some(outputs > 0, {outputs})};
  }

  Layer float_layer(const RecurrentWeights& weights) const {
    return [=, this](Value x, RecurrentState state, const SequenceOptions& sequence) {
      const float clip = clips ? 0.9F : 0;
      const RecurrentOptions options{
          sequence, sigmoid_activation, relu ? relu_activation : tanh_activation, tanh_activation, 2 * clip, clip, clip,
          coupled,  reset_after};
      return (cell == op::Recurrent::rnn ? rnn : cell == op::Recurrent::gru ? gru : lstm)(x, weights, state, options);
    };
  }

  Layer integer_layer(Network& net) const {
    const auto some = [&](bool present, DType dtype, const Shape& shape, float scale) {
      return present ? quantized::Operand{constant(net, dtype, shape), {{scale}, {0}}} : quantized::Operand{};
    };
    const auto gate = [&](float scale, bool peeps) {
      return quantized::LstmGate{some(true, i8, {units, features}, scale), some(true, i8, {units, width()}, scale / 3),
                                 integers(net, {units}, -3000, 3000),      some(peephole && peeps, i16, {units}, 2e-5F),
                                 some(norm, i16, {units}, 4e-5F),          norm ? scale / 20 : 0x1p-12F};
    };
    const quantized::LstmWeights weights{coupled ? quantized::LstmGate{} : gate(0.007F, true),
                                         gate(0.008F, true),
                                         gate(0.006F, false),
                                         gate(0.009F, true),
                                         some(outputs > 0, i8, {outputs, units}, 0.003F),
                                         outputs > 0 ? integers(net, {outputs}, -900, 900) : Value{}};
    return [=, this](Value x, RecurrentState state, const SequenceOptions& sequence) {
      const quantized::Output output{i8, 0.008F, -5};
      const float clip = clips ? 0.8F : 0;
      return quantized::lstm(
          {x, {{0.01F}, {3}}}, weights, state,
          {output, outputs > 0 ? quantized::Output{i8, 0.007F, 9} : output, 11, clip, clip, sequence});
    };
  }

  RecurrentResult by_steps(const Layer& layer, Value x, RecurrentState state, Value lengths, bool backwards) const {
    const int axis = time_major ? 0 : 1;
    std::vector<Value> all(static_cast<std::size_t>(steps));
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t time = backwards ? steps - 1 - i : i;
      const RecurrentResult one =
          layer(slice(x, axis, time, 1), state, {time_major, false, lengths ? lengths - time : lengths});
      all[time] = one.sequence;
      state = one.last;
    }
    return {concat(all, axis), state};
  }

  Value add_to(Network& net, bool stepwise) const {
    const bool integer = cell == op::Recurrent::integer_lstm;
    const Value x = net.graph.input("x", integer ? i8 : f32,
                                    time_major ? Shape{steps, batch, features} : Shape{batch, steps, features});
    const Value lengths = ragged ? floor_mod(net.graph.input("lengths", i32, {batch}), steps + 1) : Value{};
    if (both) {
      const RecurrentWeights forward = float_weights(net);
      const RecurrentWeights backward = float_weights(net);
      if (!stepwise) return bidirectional_lstm(x, forward, backward, {.sequence = {time_major, false, lengths}});
      return concat({by_steps(float_layer(forward), x, {}, lengths, false).sequence,
                     by_steps(float_layer(backward), x, {}, lengths, true).sequence},
                    -1);
    }

    RecurrentState state{net.graph.input("output", x.dtype(), {batch, width()})};
    if (cell >= op::Recurrent::lstm) state.cell = net.graph.input("cell", integer ? i16 : f32, {batch, units});
    const Layer layer = integer ? integer_layer(net) : float_layer(float_weights(net));
    const auto [sequence, last] =
        stepwise ? by_steps(layer, x, state, lengths, reverse) : layer(x, state, {time_major, reverse, lengths});
    net.graph.output("last output", last.output);
    if (last.cell) net.graph.output("last cell", last.cell);
    return sequence;
  }
};

}  // namespace nnrt::test
