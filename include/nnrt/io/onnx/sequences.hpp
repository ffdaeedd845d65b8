#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "nnrt/graph/layers/einsum.hpp"
#include "nnrt/graph/layers/recurrent.hpp"
#include "nnrt/io/onnx/shapes.hpp"

// Recurrent layers, attention and Fourier transforms.

namespace nnrt::detail::onnx {

/// The activations that a recurrent node lists. Each takes the parameters that it needs from two other lists.
inline std::vector<Activation> activations_of(const Call& n) {
  struct Row {
    std::string_view name;
    int parameters;
    Activation activation;
  };
  static constexpr Row rows[] = {
      {"Sigmoid", 0, sigmoid_activation},
      {"Tanh", 0, tanh_activation},
      {"Relu", 0, relu_activation},
      {"Softsign", 0, {[](Value x, float, float) { return x / (abs(x) + 1); }}},
      {"Softplus", 0, {[](Value x, float, float) { return softplus(x); }}},
      {"LeakyRelu", 1, {[](Value x, float alpha, float) { return leaky_relu(x, alpha); }, 0.01F}},
      {"ThresholdedRelu", 1, {[](Value x, float alpha, float) { return where(greater(x, alpha), x, 0); }, 1}},
      {"Elu", 1, {[](Value x, float alpha, float) { return elu(x, alpha); }, 1}},
      {"Affine", 2, {linear, 1, 0}},
      {"ScaledTanh", 2, {tanh, 1, 1}},
      {"HardSigmoid", 2, {hard_sigmoid, 0.2F, 0.5F}},
  };
  std::span<const float> alphas = n.reals("activation_alpha");
  std::span<const float> betas = n.reals("activation_beta");
  const auto take = [](std::span<const float>& values, float& parameter) {
    if (values.empty()) return;
    parameter = values[0];
    values = values.subspan(1);
  };
  std::vector<Activation> listed;
  for (const std::string_view name : n.texts("activations")) {
    const Row* row = std::ranges::find(rows, name, &Row::name);
    if (row == std::end(rows)) n.unsupported("the activation '", name, "'");
    listed.push_back(row->activation);
    if (row->parameters > 0) take(alphas, listed.back().alpha);
    if (row->parameters > 1) take(betas, listed.back().beta);
  }
  return listed;
}

/// ONNX stacks an LSTM's gates as input, output, forget, cell; its peepholes lack the last. Where the forget gate is
/// 1 - input, the negated input gate stands for it, as 1 - sigmoid(x) = sigmoid(-x).
inline Value reorder_gates(Value stacked, std::int64_t gates, bool coupled) {
  if (!stacked) return stacked;
  const std::int64_t units = divide(stacked, stacked.dim(0), gates);
  const auto gate = [&](int i) { return slice(stacked, 0, i * units, units); };
  Results order = coupled ? Results{-gate(0)} : Results{gate(0), gate(2)};
  if (gates == 4) order.push_back(gate(3));
  order.push_back(gate(1));
  return concat(order, 0);
}

/// One direction of an RNN, GRU or LSTM.
inline RecurrentResult run_direction(const Call& n, int direction, RecurrentOptions options) {
  const auto own = [&](std::size_t i, int axis = 0) {
    return n.optional_input(i) ? select(n[i], axis, direction) : Value{};
  };
  const int state_axis = options.sequence.time_major ? 0 : 1;
  const RecurrentState state{own(5, state_axis), own(6, state_axis)};
  RecurrentWeights weights{own(1), own(2)};
  if (const Value both = own(3)) {
    weights.bias = gate_of(both, 0, weights.input.dim(0));
    weights.recurrent_bias = gate_of(both, 1, weights.input.dim(0));
  }
  const std::vector<Activation> listed = activations_of(n);
  const std::vector<Activation*> wanted = n.type() == "RNN" ? std::vector{&options.candidate}
                                          : n.type() == "GRU"
                                              ? std::vector{&options.gate, &options.candidate}
                                              : std::vector{&options.gate, &options.candidate, &options.output};
  for (std::size_t i = 0, at = direction * wanted.size(); i < wanted.size() && at + i < listed.size(); ++i)
    *wanted[i] = listed[at + i];
  if (n.type() == "GRU") return gru(n[0], weights, state, options);
  if (weights.bias) weights.bias = weights.bias + weights.recurrent_bias;
  if (n.type() == "RNN") return rnn(n[0], weights, state, options);
  if (options.coupled && options.gate.function != sigmoid_activation.function)
    n.unsupported("input_forget without sigmoid");
  for (Value* stacked : {&weights.input, &weights.recurrent, &weights.bias})
    *stacked = reorder_gates(*stacked, 4, options.coupled);
  weights.peephole = reorder_gates(own(7), 3, options.coupled);
  return lstm(n[0], weights, state, options);
}

inline Results lower_recurrent(const Call& n) {
  const int direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  RecurrentOptions options{.sequence = {.time_major = !n.flag("layout"), .lengths = n.optional_input(4)},
                           .gate_clip = n.real("clip", 0),
                           .coupled = n.flag("input_forget"),
                           .reset_after = n.flag("linear_before_reset")};
  Results sequences;
  Results outputs;
  Results cells;
  for (int i = 0; i < (direction == 2 ? 2 : 1); ++i) {
    options.sequence.reverse = direction == 1 || i == 1;
    const auto [sequence, last] = run_direction(n, i, options);
    sequences.push_back(sequence);
    outputs.push_back(last.output);
    cells.push_back(last.cell);
  }
  const int axis = options.sequence.time_major ? 0 : 1;
  return {stack(sequences, axis + 1), stack(outputs, axis), cells[0] ? stack(cells, axis) : Value{}};
}

/// [B, heads, T, D], or [B, T, heads * D], as [B, T, heads, D]; and back to the form of `like`.
inline Value split_heads(const Call& n, Value x, std::string_view heads) {
  if (x.rank() == 4) return transpose(x, {0, 2, 1, 3});
  return reshape(x, {x.dim(0), x.dim(1), n.integer(heads), divide(x, x.dim(2), n.integer(heads))});
}
inline Value join_heads(Value x, Value like) {
  return like.rank() == 4 ? transpose(x, {0, 2, 1, 3}) : reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)});
}

/// All that Attention adds to its scores; absent if that is nothing.
inline Value attention_mask(const Call& n, std::int64_t queries, std::int64_t keys) {
  Value mask = n.optional_input(3);
  const auto hide_unless = [&](Value seen) {
    mask = where(seen, mask ? mask : n.graph().fill(n[0].dtype(), {}, 0), -infinity);
  };
  if (mask && mask.dtype() == boolean) hide_unless(std::exchange(mask, {}));
  if (mask && mask.rank() > 0 && mask.dim(-1) > 1) {
    const Dims none = Dims::filled(mask.rank(), 0);
    mask = pad(mask, none, none.with(-1, keys - mask.dim(-1)), PadMode::constant, -infinity);
  }
  const Value key = iota(n.graph(), keys, i64);
  if (n.flag("is_causal"))
    hide_unless(less_equal(key, iota(n.graph(), queries, i64, 1) + (n.optional_input(4) ? n[4].dim(2) : 0)));
  if (n.optional_input(6)) hide_unless(less(key, reshape(n[6], {-1, 1, 1, 1})));
  return mask ? cast(mask, n[0].dtype()) : mask;
}

inline Results lower_attention(const Call& n) {
  const auto by_head = [](Value x) { return transpose(x, {0, 2, 1, 3}); };
  const auto with_past = [&](std::size_t i) {
    const Value fresh = split_heads(n, n[i], "kv_num_heads");
    return n.optional_input(i + 3) ? by_head(concat({n[i + 3], by_head(fresh)}, 2)) : fresh;
  };
  const Value q = split_heads(n, n[0], "q_num_heads");
  const auto shared = [&](Value x) {  // Several queries' heads may share one of the keys'.
    const Shape shape = x.shape();
    const Shape repeated{shape[0], shape[1], shape[2], divide(q, q.dim(2), shape[2]), shape[3]};
    return repeated[3] == 1 ? x : reshape(broadcast_to(unsqueeze(x, 3), repeated), shape.with(2, q.dim(2)));
  };
  const Value k = with_past(1);
  const Value v = with_past(2);
  const Value mask = attention_mask(n, q.dim(1), k.dim(1));
  const float scale = n.real("scale", 1 / std::sqrt(static_cast<float>(q.dim(3))));
  const float cap = n.real("softcap", 0);
  if (cap <= 0 && !n.has_output(3))
    return {join_heads(attention(q, shared(k), shared(v), scale, mask), n[0]), by_head(k), by_head(v)};

  Results stages{nnrt::matmul(by_head(q), transpose(shared(k), {0, 2, 3, 1})) * scale};
  stages.push_back(add_bias(stages[0], mask));
  stages.push_back(cap > 0 ? tanh(stages[1], cap, 1 / cap) : stages[1]);
  stages.push_back(softmax(stages[2]));
  const std::int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) n.fail("qk_matmul_output_mode is out of range");
  return {join_heads(by_head(nnrt::matmul(stages[3], by_head(shared(v)))), n[0]), by_head(k), by_head(v),
          stages[shown]};
}

inline Value lower_rotary_embedding(const Call& n) {
  const Value x = split_heads(n, n[0], "num_heads");
  const std::int64_t turned = n.flag("rotary_embedding_dim") ? n.integer("rotary_embedding_dim") : x.dim(3);
  const std::int64_t half = divide(x, turned, 2);
  const auto table = [&](std::size_t i) { return unsqueeze(n.optional_input(3) ? gather(n[i], n[3]) : n[i], 2); };
  const bool interleaved = n.flag("interleaved");
  const Value first = slice(x, 3, 0, half, interleaved ? 2 : 1);
  const Value second = interleaved ? slice(x, 3, 1, half, 2) : slice(x, 3, half, half);
  const Value cosine = table(1);
  const Value sine = table(2);
  const Value pairs = stack({cosine * first - sine * second, sine * first + cosine * second}, interleaved ? 4 : 3);
  const Value y = reshape(pairs, x.shape().with(3, turned));
  return join_heads(turned == x.dim(3) ? y : concat({y, slice(x, 3, turned, x.dim(3) - turned)}, 3), n[0]);
}

/// The transform of `length` points along the second-last axis of x [..., samples, 1 or 2], as one matrix product.
inline Value fourier(Value x, std::int64_t length, bool inverse, bool onesided) {
  Graph& graph = *x.graph;
  if (length < 1) return graph.fail("the length of a Fourier transform is not positive");
  const std::int64_t samples = std::min(x.dim(-2), length);
  const std::int64_t bins = onesided ? length / 2 + 1 : length;
  const Value turns =
      floor_mod(iota(graph, samples, i64, 1) * iota(graph, bins, i64) + length / 2, length) - length / 2;
  const Value angles = cast(turns, f32) * ((inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length));
  const Value both = stack({stack({cos(angles), sin(angles)}, -1), stack({-sin(angles), cos(angles)}, -1)}, 1);
  const Value matrix = flatten(slice(inverse ? both / length : both, 1, 0, x.dim(-1)), 2);
  const Value y = nnrt::matmul(flatten(slice(x, -2, 0, samples), -2), cast(matrix, x.dtype()));
  return reshape(y, x.shape().with(-2, bins).with(-1, 2));
}

inline Value lower_dft(const Call& n) {
  if (n.flag("inverse") && n.flag("onesided")) n.unsupported("a one-sided inverse");
  const int axis = n.opset() < 20 ? n.axis(1) : resolve_axis(n[0], n.number(2, -2).integer);
  const std::int64_t length = n.number(1, n[0].dim(axis)).integer;
  return move_axis(fourier(move_axis(n[0], axis, -2), length, n.flag("inverse"), n.flag("onesided")), -2, axis);
}

inline Value lower_stft(const Call& n) {
  const Value signal = n[0].rank() == 2 ? unsqueeze(n[0], 2) : require_rank(n[0], 3);
  const std::int64_t step = n.number(1).integer;
  const std::int64_t length = n.number(3, n.optional_input(2) ? n[2].dim(0) : signal.dim(1)).integer;
  if (step < 1 || length < 1 || length > signal.dim(1)) n.fail("the frames do not fit the signal");
  const Shape shape{signal.dim(0), (signal.dim(1) - length) / step + 1, length, signal.dim(2)};
  const Value frames = strided_copy(signal, {{}, shape, {0, 1, 1, 2}, {1, shape[1] > 1 ? step : 1, 1, 1}, {0, 0, 0}});
  return fourier(n.optional_input(2) ? frames * unsqueeze(n[2], 1) : frames, length, false, n.flag("onesided", true));
}

/// a - b cos(t) + c cos(2 t).
inline Value cosine_window(const Call& n, double a, double b, double c) {
  const std::int64_t size = n.number(0).integer;
  const double period = static_cast<double>(size) - (n.flag("periodic", true) ? 0 : 1);
  const Value angles = iota(n.graph(), size, f32) * (2 * std::numbers::pi / period);
  return cast(a - b * cos(angles) + c * cos(2 * angles), n.dtype("output_datatype", 1));
}

inline constexpr Operator sequence_operators[] = {
    {"Attention", lower_attention},
    {"BlackmanWindow", [](const Call& n) { return cosine_window(n, 0.42, 0.5, 0.08); }},
    {"DFT", lower_dft, "a matrix product, so for short lengths"},
    {"Einsum", [](const Call& n) { return einsum(n.text("equation"), n.inputs()); }},
    {"GRU", lower_recurrent},
    {"HammingWindow", [](const Call& n) { return cosine_window(n, 25.0 / 46, 21.0 / 46, 0); }},
    {"HannWindow", [](const Call& n) { return cosine_window(n, 0.5, 0.5, 0); }},
    {"LSTM", lower_recurrent},
    {"RNN", lower_recurrent},
    {"RotaryEmbedding", lower_rotary_embedding},
    {"STFT", lower_stft},
};

}  // namespace nnrt::detail::onnx
