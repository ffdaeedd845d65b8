// Small decoders with made-up weights, written the way that exporters write them.

#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "nnrt/graph/layers.hpp"
#include "support/tensors.hpp"

namespace nnrt::test {

struct TinyDecoder {
  static constexpr std::int64_t vocabulary = 23;
  static constexpr std::int64_t layers = 2;
  static constexpr std::int64_t heads = 4;

  enum Positions : std::uint8_t { rotary, learned, alibi };
  Positions positions = rotary;
  std::int64_t cached_heads = 2;
  std::int64_t depth = 8;
  std::int64_t width = heads * depth;
  std::int64_t window = 0;
  std::int64_t table_rows = 40;  ///< of the learned positions
  bool selects = false;          ///< masks by `where`, and not by a sum
  bool caps = false;             ///< bends its scores, which no attention primitive does
  bool listens = false;          ///< also attends to an input "heard" [1, n, width]

  Model model() const {
    std::vector<TensorInfo> inputs{{"input_ids", i64, Shape{-1, -1}}, {"position_ids", i64, Shape{-1, -1}}};
    std::vector<TensorInfo> outputs{{"logits", f32, Shape{-1, -1, vocabulary}}};
    for (std::int64_t i = 0; i < 2 * layers; ++i) {
      inputs.push_back({detail::text("past_", i), f32, Shape{-1, cached_heads, -1, depth}});
      outputs.push_back({detail::text("present_", i)});
    }
    if (listens) inputs.push_back({"heard", f32, Shape{1, -1, width}});
    const auto stored = std::make_shared<std::vector<Tensor>>();
    return {inputs, outputs, [*this, stored](Network& net, std::span<const Value> arguments) {
              return Builder{*this, net, arguments, *stored}.build();
            }};
  }

  /// The logits after `tokens` by the plain loops, from all tokens at once and with no cache.
  Tensor logits_after(const std::vector<std::int64_t>& tokens, Weights inputs = {}) const {
    const Shape shape{1, std::ssize(tokens)};
    std::vector<std::int64_t> places(tokens.size());
    std::iota(places.begin(), places.end(), 0);
    inputs.insert({{"input_ids", {shape, tokens}}, {"position_ids", {shape, places}}});
    for (std::int64_t i = 0; i < 2 * layers; ++i) inputs[detail::text("past_", i)] = {f32, {1, cached_heads, 0, depth}};
    const Tensor all = reference(model().build({.values = inputs}), inputs)[0];
    return {{vocabulary}, all.values<float>().last(vocabulary)};
  }

 private:
  struct Builder {
    const TinyDecoder& kind;
    Network& net;
    std::span<const Value> in;
    std::vector<Tensor>& stored;
    std::size_t used = 0;
    std::int64_t depth = kind.depth;
    std::int64_t width = kind.width;

    Value weights(const Shape& shape) {
      if (used == stored.size()) stored.push_back(random_tensor({f32, shape}, static_cast<unsigned>(used)));
      return net.constant(stored[used++]);
    }
    Value linear(Value x, std::int64_t size) {
      return matmul(x, weights({x.dim(-1), size}) * std::sqrt(3 / static_cast<float>(x.dim(-1))));
    }
    Value project(Value x, std::int64_t count) {
      return transpose(reshape(linear(x, count * depth), {1, -1, count, depth}), {0, 2, 1, 3});
    }
    Value mix(Value scores, Value values) {
      return linear(reshape(transpose(matmul(softmax(scores), values), {0, 2, 1, 3}), {1, -1, width}), width);
    }

    Value rotated(Value x) const {
      if (kind.positions != rotary) return x;
      const Value half = reshape(cast(in[1], f32), {-1, 1}) / (iota(net.graph, depth / 2, f32) * 3 + 1);
      const Value angles = concat({half, half}, 1);
      return x * cos(angles) + concat({-slice(x, 3, depth / 2, depth / 2), slice(x, 3, 0, depth / 2)}, 3) * sin(angles);
    }

    Value repeated(Value x) const {
      const Value one = unsqueeze(x, 2);
      return reshape(broadcast_to(one, one.shape().with(2, heads / x.dim(1))), x.shape().with(1, heads));
    }

    Value masked(Value scores) const {
      const Value behind = reshape(in[1], {-1, 1}) - iota(net.graph, scores.dim(3), i64);
      const Value seen = logical_and(greater_equal(behind, 0), less(behind, kind.window > 0 ? kind.window : 1 << 30));
      if (kind.caps) scores = tanh(scores) * 2;
      if (kind.positions == alibi) scores = scores + cast(behind, f32) / (iota(net.graph, heads, f32, 2) * -3 - 2);
      return kind.selects ? where(seen, scores, -1e9F) : scores + where(seen, 0.0F, -1e30F);
    }

    std::vector<Value> build() {
      std::vector<Value> outputs(1);
      Value x = gather(weights({vocabulary, width}), in[0]);
      if (kind.positions == learned) x = x + slice(weights({kind.table_rows, width}), 0, in[2].dim(2), x.dim(1));
      for (std::int64_t layer = 0; layer < layers; ++layer) {
        const Value normal = layer_norm(x);
        const Value q = rotated(project(normal, heads));
        const Value k = concat({in[outputs.size() + 1], rotated(project(normal, kind.cached_heads))}, 2);
        const Value v = concat({in[outputs.size() + 2], project(normal, kind.cached_heads)}, 2);
        outputs.insert(outputs.end(), {k, v});
        x = x + mix(masked(matmul(q, move_axis(repeated(k), 2, 3)) * 0.4F), repeated(v));
        if (kind.listens) {
          const Value asking = project(x, heads);
          const Value scores = matmul(asking, move_axis(project(in.back(), heads), 2, 3)) * 0.1F;
          x = x + mix(scores, project(in.back(), heads));
        }
        const Value before_gate = layer_norm(x);
        const Value gate = silu(linear(before_gate, width));
        x = x + linear(gate * linear(before_gate, width), width);
      }
      outputs[0] = linear(layer_norm(x), vocabulary);
      return outputs;
    }
  };
};

}  // namespace nnrt::test
