#pragma once

// The layers that `nnrt devices --check` runs: between them they reach each family of OpenCL kernels.

#include <functional>
#include <string>
#include <vector>

#include "nnrt/graph/layers.hpp"
#include "nnrt/model/network.hpp"
#include "nnrt/runtime/backend.hpp"
#include "random_input.hpp"

namespace nnrt::tools {

/// A layer with one input, small enough for the plain loops.
struct CheckCase {
  using Layer = std::function<Value(Network&, Value x)>;

  std::string name;
  TensorType input;  ///< its first axis is a batch of one
  Layer layer;
  bool batches = true;        ///< a larger batch runs the same kind of kernel
  Layer plain_layer = layer;  ///< the same, as the plain loops can run it

  Precision precision() const { return input.dtype == f16 ? Precision::fp16 : Precision::fp32; }

  Network network(std::int64_t batch) const { return around(layer, batch); }
  Network plain_network() const { return around(plain_layer, 1); }

 private:
  Network around(const Layer& body, std::int64_t batch) const {
    Network net;
    net.graph.output("y", body(net, net.graph.input("x", input.dtype, input.shape.with(0, batch))));
    return net;
  }
};

/// Seeded weights for a layer on `x`.
inline Value weights_for(Network& net, Value x, const Shape& shape) {
  return net.constant(random_input({x.dtype(), shape}));
}

/// A convolution with "same" padding. On bytes it gives the sums, and the input has a zero point.
inline Value convolve(Network& net, Value x, const Shape& filter, std::int64_t groups = 1) {
  const Value w = weights_for(net, x, filter);
  op::Conv conv = detail::make_conv(x, w, {.padding = filter[1] / 2, .groups = groups});
  if (!is_float(x.dtype())) conv.input_zero = 3;
  return net.graph.add(conv, {x, w});
}

/// A product with 128 columns of 4-bit weights, in blocks of 32.
inline Value multiply_packed(Network& net, Value x) {
  const Value codes = net.constant(random_input({u8, {128, x.dim(-1) / 2}}));
  const Value scales = net.constant(random_input({f32, {128, x.dim(-1) / 32}}));
  return net.graph.add(op::PackedMatMul{{}, 4, 32, 8}, {x, codes, scales});
}

/// Attention for one token with 4 heads, after 199 others. The rows of `x` hold its query, and then all keys and
/// values. The plain loops keep no cache, so they are given the same as an ordinary attention.
inline Value attend_to_earlier(Network& net, Value x, bool cached) {
  const Value query = slice(x, 1, 0, 1);
  const Value keys = slice(x, 1, 1, 200);
  const Value values = slice(x, 1, 201, 200);
  if (!cached) return attention(query, -keys, -values, 0.5F);
  // The caches are written to, so they must be copies.
  const auto cache_of = [](Value tokens) { return -transpose(reshape(tokens, {200, 4, 64}), {1, 0, 2}); };
  return net.graph.add(op::CachedAttention{{}, 0.5F},
                       {query, -slice(keys, 1, 199, 1), -slice(values, 1, 199, 1), cache_of(keys), cache_of(values),
                        net.constant(Tensor({1}, std::vector<std::int32_t>{199}))});
}

inline std::vector<CheckCase> check_cases() {
  const Shape image{1, 14, 14, 32};
  const Shape tokens{1, 48, 256};
  std::vector<CheckCase> cases;
  const auto add = [&](const char* name, std::initializer_list<DType> types, const Shape& shape,
                       const CheckCase::Layer& layer, bool batches = true) {
    for (const DType dtype : types) cases.push_back({name, {dtype, shape}, layer, batches});
  };
  add("convolution", {f32, f16, i8}, image, [](Network& net, Value x) { return convolve(net, x, {32, 3, 3, 32}); });
  add("depthwise convolution", {f32, f16, i8}, image, [](Network& net, Value x) {
    return convolve(net, x, {32, 3, 3, 1}, 32);
  });
  add("separable convolution", {f32}, image, [](Network& net, Value x) {
    return convolve(net, relu(convolve(net, x, {32, 3, 3, 1}, 32)), {64, 1, 1, 32});
  });
  add("matrix product", {f32, f16}, tokens, [](Network& net, Value x) {
    return matmul(x, weights_for(net, x, {256, 128}));
  });
  add(
      "one-row product", {f32, f16}, {1, 1024},
      [](Network& net, Value x) {
        return matmul(x, weights_for(net, x, {1024, 1000}));
      },
      false);
  add("4-bit product", {f16}, tokens, multiply_packed);
  add(
      "4-bit product of a normalised row", {f16}, {1, 1024},
      [](Network& net, Value x) { return multiply_packed(net, rms_norm(x)); }, false);
  cases.push_back({"attention with a cache",
                   {f32, {1, 401, 4, 64}},
                   [](Network& net, Value x) { return attend_to_earlier(net, x, true); },
                   false,
                   [](Network& net, Value x) { return attend_to_earlier(net, x, false); }});
  add("attention", {f32, f16}, {1, 48, 4, 32}, [](Network&, Value x) { return attention(x, x, x, 0.2F); });
  add("lstm", {f32}, {1, 16, 32}, [](Network& net, Value x) {
    return lstm(x, {weights_for(net, x, {128, 32}) * 0.2F, weights_for(net, x, {128, 32}) * 0.2F}).sequence;
  });
  add("softmax", {f32}, tokens, [](Network&, Value x) { return softmax(x); });
  add("group norm", {f16}, {1, 16, 16, 64}, [](Network&, Value x) { return group_norm(x, 16); });
  add("layer norm", {f32, f16}, tokens, [](Network&, Value x) { return layer_norm(x); });
  add("sum", {f32}, tokens, [](Network&, Value x) { return sum(x, {2}); });
  add("cumulative sum", {f32}, tokens, [](Network&, Value x) { return cumulative_sum(x, 2); });
  add("arg max", {i8}, tokens, [](Network&, Value x) { return arg_max(x, 2); });
  add("top k", {f32}, {1, 4, 256}, [](Network&, Value x) { return top_k(x, 32).values; });
  add("pooling", {f32, i8}, image, [](Network&, Value x) { return max_pool(x); });
  add("resize", {f32}, image, [](Network&, Value x) { return resize(x, 28, 28); });
  add("pad", {f32}, image, [](Network&, Value x) { return pad(x, {0, 1, 1, 0}, {0, 1, 1, 0}, PadMode::reflect); });
  add("transpose", {f32}, tokens, [](Network&, Value x) { return transpose(x, {0, 2, 1}); });
  add("elementwise", {f32, f16}, tokens, [](Network&, Value x) { return gelu(x) + x; });
  add("many launches", {f32}, {1, 4, 256}, [](Network&, Value x) {
    for (int i = 0; i < 12; ++i) x = softmax(x) + x;
    return x;
  });
  return cases;
}

}  // namespace nnrt::tools
