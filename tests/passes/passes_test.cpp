#include <algorithm>
#include <vector>

#include "nnrt/memory/planner.hpp"
#include "nnrt/passes/fuse_elementwise.hpp"
#include "nnrt/passes/recognize_attention.hpp"
#include "nnrt/passes/share_heads.hpp"
#include "operators/operands.hpp"

namespace nnrt::test {
namespace {

/// The steps that a network comes to, once it is known to give the right answer.
std::string checked_steps(const Build& build) {
  check(build, {.only = "cpu"});
  return steps_of(build);
}

bool has(const std::string& steps, std::string_view word) { return steps.find(word) != std::string::npos; }

Value conv_of(Network& net, Value x, std::int64_t filters, std::int64_t size = 3) {
  return conv2d(x, constant(net, f32, {filters, size, size, x.dim(-1)}),
                {.padding = size / 2, .bias = constant(net, f32, {filters})});
}

Value nchw_conv(Network& net, Value x, std::int64_t filters) {
  return to_channels_first(conv_of(net, to_channels_last(x), filters));
}

Value batch_norm_of(Network& net, Value x) {
  const auto each = [&] { return constant(net, f32, {x.dim(-1)}); };
  return batch_norm(x, each(), each(), each(), abs(each()) + 0.5F);
}

TEST_CASE("batch norm and padding fold into a convolution, and the rest becomes its epilogue") {
  CHECK(checked_steps([](Network& net) {
          const Value x = input(net, f32, {1, 6, 7, 4});
          const Value y = conv2d(pad(x, {0, 1, 2, 0}, {0, 1, 0, 0}), constant(net, f32, {4, 3, 3, 4}),
                                 {.bias = constant(net, f32, {4})});
          return relu(batch_norm_of(net, y) + x);
        }) == "conv+add+add+max");
}

TEST_CASE("padding that is not the convolution's own stays") {
  const auto padded = [](PadMode mode, float value) {
    return checked_steps([=](Network& net) {
      return conv_of(net, pad(input(net, f32, {1, 5, 5, 2}), {0, 1, 1, 0}, {0, 1, 1, 0}, mode, value), 3);
    });
  };
  CHECK(padded(PadMode::reflect, 0) == "pad conv+add");
  CHECK(padded(PadMode::constant, 1) == "pad conv+add");
}

TEST_CASE("transposes cancel through a network in NCHW") {
  CHECK(checked_steps([](Network& net) {
          const Value x = relu(nchw_conv(net, input(net, f32, {2, 3, 5, 5}), 5));
          const Value gate = sigmoid(mean(x, {2, 3}, true));
          const Value both = concat({x * gate, softmax(nchw_conv(net, slice(x, 1, 1, 3), 5), 1)}, 1);
          return nchw_conv(net, both + constant(net, f32, {10, 1, 1}), 4);
        }) == "copy conv+add+max reduce+sigmoid elementwise+mul conv+add softmax elementwise+add conv+add copy");
}

TEST_CASE("a value that is an output, or has another consumer, survives fusion") {
  CHECK(checked_steps([](Network& net) {
          const Value y = conv_of(net, input(net, f32, {1, 4, 4, 2}), 3);
          net.graph.output("before", y);
          return relu(y);
        }) == "conv+add elementwise+max");
}

TEST_CASE("an epilogue reaches its producer through a reshape") {
  CHECK(checked_steps([](Network& net) {
          const Value y = reshape(matmul(input(net, f32, {6, 8}), constant(net, f32, {8, 10})), {2, 3, 10});
          return tanh(y + constant(net, f32, {10})) * input(net, f32, {2, 3, 10});
        }) == "matmul+add+tanh+mul");
}

TEST_CASE("a chain too long for one expression becomes several") {
  const std::string steps = checked_steps([](Network& net) {
    Value x = input(net, f32, {33});
    for (int i = 0; i < 50; ++i) x = sin(x + constant(net, f32, {33}));
    return x;
  });
  CHECK(std::ranges::count(steps, ' ') == 7);
}

TEST_CASE("dense and inception blocks need no copy") {
  CHECK_FALSE(has(checked_steps([](Network& net) {
                    std::vector<Value> features{conv_of(net, input(net, f32, {2, 5, 5, 3}), 8)};
                    for (int i = 0; i < 4; ++i)
                      features.push_back(conv_of(net, relu(batch_norm_of(net, concat(features, -1))), 4));
                    return average_pool(concat(features, -1));
                  }),
                  "copy"));
  CHECK_FALSE(has(checked_steps([](Network& net) {
                    const Value x = conv_of(net, input(net, f32, {1, 6, 6, 3}), 8);
                    const std::int64_t sizes[] = {3, 5};
                    const std::vector<Value> halves = split(x, -1, sizes);
                    const Value pooled = max_pool(x, {.size = 3, .stride = 1, .padding = 1});
                    return flatten(concat({conv_of(net, halves[0], 5, 1), conv_of(net, halves[1], 7), pooled}, -1));
                  }),
                  "copy"));
}

TEST_CASE("activations are recognised however an exporter spells them") {
  const auto spelt = [](Value (*formula)(Value)) {
    return checked_steps([=](Network& net) { return formula(input(net, f32, {50})); });
  };
  CHECK(spelt([](Value x) { return sigmoid(x) * x; }) == "elementwise+silu");
  CHECK(spelt([](Value x) { return x * (erf(x / 1.4142135F) + 1) * 0.5F; }) == "elementwise+gelu");
  CHECK(spelt([](Value x) { return (0.5F * x) * (1 + erf(x * 0.70710678F)); }) == "elementwise+gelu");
  CHECK(spelt([](Value x) { return x * (0.5F * (1 + tanh(0.79788456F * (x + 0.044715F * pow(x, 3))))); }) ==
        "elementwise+gelu_tanh");
  CHECK(spelt([](Value x) { return 0.5F * x * (tanh((x * x * x * 0.044715F + x) * 0.79788456F) + 1); }) ==
        "elementwise+gelu_tanh");
  CHECK(spelt([](Value x) { return x * clamp(x + 3, 0, 6) / 6; }) == "elementwise+hard_swish");
  CHECK(spelt([](Value x) { return x * hard_sigmoid(x, 1.0F / 6, 0.5F); }) == "elementwise+hard_swish");
  CHECK_FALSE(has(spelt([](Value x) { return x * hard_sigmoid(x, 0.2F, 0.5F); }), "hard_swish"));
  CHECK_FALSE(has(spelt([](Value x) { return x * (erf(x * 0.7F) + 1) * 0.5F; }), "gelu"));
}

TEST_CASE("norms are recognised however an exporter spells them") {
  const auto spelt = [](Value (*formula)(Value)) {
    return checked_steps([=](Network& net) { return formula(input(net, f32, {3, 5, 16})) * 2; });
  };
  CHECK(spelt([](Value x) {
          const Value d = x - mean(x, {-1}, true);
          return d / sqrt(mean(pow(d, 2), {-1}, true) + 1e-5F);
        }) == "normalize+mul");
  CHECK(spelt([](Value x) { return x * (1 / sqrt(mean(x * x, {-1}, true) + 1e-6F)); }) == "normalize+mul");
  CHECK(spelt([](Value x) {
          const Value d = x - mean(x, {1}, true);  // centred along another axis than it is scaled
          return rsqrt(mean(square(d), {-1}, true) + 1e-5F) * d;
        }) == "reduce elementwise+sub normalize+mul");
}

TEST_CASE("attention with a bias, and a mask that is added between two reshapes, is one primitive") {
  const Build windows = [](Network& net) {
    const Value biased =
        matmul(input(net, f32, {6, 2, 5, 4}) * 0.5F, input(net, f32, {6, 2, 4, 5})) + constant(net, f32, {1, 2, 5, 5});
    const Value masked = reshape(biased, {2, 3, 2, 5, 5}) + constant(net, f32, {1, 3, 1, 5, 5});
    return matmul(softmax(reshape(masked, {6, 2, 5, 5})), input(net, f32, {6, 2, 5, 4}));
  };
  CHECK(checked_steps(windows).find("softmax") == std::string::npos);
}

TEST_CASE("attention is recognised where one head of keys serves all, and where its softmax has another shape") {
  const auto is_recognised = [](const Shape& softened) {
    return has(checked_steps([=](Network& net) {
                 const Value scores = matmul(input(net, f32, {2, 3, 6, 4}), input(net, f32, {2, 1, 4, 6}));
                 const Value weights = softmax(reshape(scores, softened) + input(net, f32, softened.slice(1)));
                 return matmul(reshape(weights, {3, 2, 6, 6}), input(net, f32, {1, 2, 6, 5}));
               }),
               "attention");
  };
  CHECK(is_recognised({6, 6, 6}));
  CHECK_FALSE(is_recognised({6, 3, 12}));
}

TEST_CASE("a group norm over flattened channels takes their scale and its activation as its epilogue") {
  CHECK(checked_steps([](Network& net) {
          const Value x = input(net, f32, {2, 12, 5, 3});
          const Value normal = reshape(layer_norm(reshape(x, {2, 4, 45})), x.shape());
          return silu(normal * constant(net, f32, {12, 1, 1}));
        }) == "normalize+mul+silu");
}

TEST_CASE("a rotary embedding is one step, and other slices are left alone") {
  const auto rotated = [](std::int64_t upper_start) {
    return checked_steps([=](Network& net) {
      const Value x = input(net, f32, {2, 3, 5, 8});
      const Value swapped = concat({-slice(x, -1, upper_start, 4), slice(x, -1, 0, 4)}, -1);
      return x * input(net, f32, {5, 8}) + swapped * input(net, f32, {5, 8});
    });
  };
  CHECK_FALSE(has(rotated(4), " "));
  CHECK(has(rotated(3), "copy"));
}

TEST_CASE("a decoder's token has one projection, and its shared keys and values are not repeated") {
  const std::int64_t batch = GENERATE(1, 2);
  const Build token = [=](Network& net) {
    const Value x = input(net, f32, {batch, 1, 16});
    const auto heads = [&](std::int64_t count) {
      const Value projected = dense(x, constant(net, f32, {count * 4, 16}), constant(net, f32, {count * 4}));
      return transpose(reshape(projected, {batch, 1, count, 4}), {0, 2, 1, 3});
    };
    const auto cached = [&](Value latest) {
      const Value all = concat({input(net, f32, {batch, 2, 4, 4}), latest}, 2);
      return reshape(broadcast_to(unsqueeze(all, 2), {batch, 2, 3, 5, 4}), {batch, 6, 5, 4});
    };
    const Value keys = transpose(cached(heads(2) * input(net, f32, {4})), {0, 1, 3, 2});
    return matmul(softmax(matmul(heads(6), keys) + input(net, f32, {batch, 1, 1, 5})), cached(heads(2)));
  };
  check(token);
  const std::string steps = steps_of(token);
  CHECK(has(steps, "matmul+add "));
  CHECK(steps.find("matmul+add ") == steps.rfind("matmul+add "));

  Network net;
  net.graph.output("y", token(net));
  detail::GraphEditor(net.graph).tidy();
  detail::recognize_attention(net.graph);
  detail::share_heads(net.graph);
  const Value attention = Value{&net.graph, net.graph.outputs()[0].node}.operand(0);
  CHECK(detail::before_reshapes(attention).shape() == Shape{batch * 2, 1, 3, 4});
}

TEST_CASE("attention as exported has one projection, and its heads are views") {
  const std::string steps = checked_steps([](Network& net) {
    const Value x = input(net, f32, {2, 5, 16});
    const auto heads = [&] {
      return transpose(reshape(dense(x, constant(net, f32, {16, 16}), constant(net, f32, {16})), {2, 5, 4, 4}),
                       {0, 2, 1, 3});
    };
    const Value q = heads() * 0.5F;
    const Value k = reshape(transpose(reshape(heads(), {8, 5, 4}), {0, 2, 1}), {2, 4, 4, 5}) * 0.5F;
    const Value p = softmax(matmul(q, k) + input(net, f32, {2, 1, 1, 5}));
    return reshape(transpose(matmul(where(is_nan(p), 0, p), heads()), {0, 2, 1, 3}), {2, 5, 16});
  });
  CHECK(steps == "matmul+add attention");
}

TEST_CASE("projections are merged only if their weights are packed or quantised alike") {
  const auto attend = [](const std::function<Value(Network&, Value x, int index)>& project) {
    return checked_steps([=](Network& net) {
      const Value x = input(net, f32, {1, 5, 16});
      std::vector<Value> heads;
      for (const int index : {0, 1, 2}) heads.push_back(reshape(project(net, x, index), {1, 5, 2, 4}));
      return attention(heads[0], heads[1], heads[2], 0.01F);
    });
  };
  const auto packed = [](float last_zero) {
    return [=](Network& net, Value x, int index) {
      const op::PackedMatMul op{{}, 4, 8, index == 2 ? last_zero : 8};
      return detail::packed_matmul(x, {op, constant(net, u8, {8, 8}), constant(net, f32, {8, 2})});
    };
  };
  CHECK(attend(packed(8)) == "packed_matmul attention");
  CHECK(attend(packed(7)) == "packed_matmul packed_matmul packed_matmul attention");

  for (const std::int32_t last_zero : {3, 100}) {
    Value bytes;
    const std::string steps = attend([&](Network& net, Value x, int index) {
      if (index == 0) bytes = cast(x * 100, i8);
      const op::MatMul op{{{}, -5, index == 2 ? last_zero : 3}};
      return cast(net.graph.add(op, {bytes, constant(net, i8, {16, 8})}), f32) * 1e-3F;
    });
    CHECK((steps.find("matmul") == steps.rfind("matmul")) == (last_zero == 3));
  }
}

/// Layers with several consumers, in both layouts, some of which are outputs too.
Value random_graph(Network& net, unsigned seed) {
  Dice dice(seed);
  std::vector<Value> values{input(net, f32, {dice(1, 2), dice(2, 5), dice(2, 5), dice(2, 5)})};
  const auto recent = [&] {
    return values[values.size() - 1 - dice(0, std::min<std::int64_t>(3, std::ssize(values) - 1))];
  };
  while (values.size() < 14) {
    const Value x = recent();
    const Value like = *std::ranges::find(values, x.shape(), &Value::shape);
    const auto axis = static_cast<int>(dice(0, 3));
    switch (dice(0, 13)) {
      case 0: values.push_back(tanh(conv_of(net, x, dice(1, 5)))); break;
      case 1: values.push_back(nchw_conv(net, x, dice(1, 5)) * 0.3F); break;
      case 2: values.push_back(x + like); break;
      case 3: values.push_back(batch_norm_of(net, x)); break;
      case 4: values.push_back(x.shape().elements() < 500 ? concat({x, like}, axis) : x); break;
      case 5: values.push_back(slice(x, axis, x.dim(axis) / 2, (x.dim(axis) + 1) / 2)); break;
      case 6: values.push_back(move_axis(x, axis, static_cast<int>(dice(0, 3)))); break;
      case 7: values.push_back(reshape(x, x.shape().permuted({0, 2, 1, 3}))); break;
      case 8: values.push_back(x * sigmoid(mean(x, {axis}, true))); break;
      case 9: values.push_back(softmax(x, axis)); break;
      case 10: values.push_back(pad(x, Dims::filled(4, 0).with(axis, 1), Dims::filled(4, 0))); break;
      case 11: values.push_back(dense(x, constant(net, f32, {dice(1, 5), x.dim(-1)}))); break;
      case 12: values.push_back(reverse(x, axis) - x); break;
      default: values.push_back(x * constant(net, f32, Shape::filled(4, 1).with(axis, x.dim(axis))) + 1); break;
    }
    if (dice.one_in(6)) net.graph.output(detail::text("extra", values.size()), values.back());
  }
  return values.back() + 1;
}

TEST_CASE("random graphs give the same answer fused or not") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    const Build build = [=](Network& net) { return random_graph(net, seed); };
    check(build, {.only = "cpu", .tolerance = 1e-4});
    check(build, {.only = "cpu", .tolerance = 1e-4, .passes = Passes::none()});
    if (seed < 4) check(build, {.tolerance = 1e-4});
  }
}

TEST_CASE("random graphs give the same bits with and without reuse of memory") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    INFO("seed " << seed);
    const Build build = [=](Network& net) { return random_graph(net, seed); };
    const std::vector<Tensor> wanted =
        outputs_of(build, {.passes = {.in_place = false}, .planner = plan_without_reuse});
    CHECK(outputs_of(build, {}) == wanted);
    CHECK(outputs_of(build, {.planner = plan_blobs}) == wanted);
  }
}

}  // namespace
}  // namespace nnrt::test
