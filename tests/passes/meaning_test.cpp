// Rewrites and fp16 storage must keep what a model means at the edges: NaN, huge masks, and constants that are close to
// those of a known function. The plain loops, which run the graph as it was written, are the reference.

#include <cmath>

#include "operators/operands.hpp"

namespace nnrt::test {
namespace {

TEST_CASE("recognised attention gives NaN exactly where the model does") {
  // Query 1 holds a NaN, and the mask hides every key from query 2.
  Tensor queries = random_tensor({f32, {1, 4, 16}}, 1);
  queries.values<float>()[16] = NAN;
  const Tensor mask({4, 1}, std::vector<float>{0, 0, -INFINITY, 0});
  for (const bool masked : {false, true}) {
    for (const bool guarded : {false, true}) {
      INFO("masked " << masked << ", guarded " << guarded);
      check(
          [&](Network& net) {
            const Value scores = matmul(net.graph.input("q", f32, {1, 4, 16}), input(net, f32, {1, 16, 5}));
            const Value p = softmax(masked ? scores + net.constant(mask) : scores);
            return matmul(guarded ? where(is_nan(p), 0, p) : p, input(net, f32, {1, 5, 16}));
          },
          {.inputs = {{"q", queries}}});
    }
  }
}

TEST_CASE("a formula with a slightly different constant is not taken for GELU") {
  const auto formula = [](float half) {
    return [=](Network& net) {
      const Value x = input(net, f32, {40});
      return x * (erf(x / 1.4142135F) + 1) * half;
    };
  };
  CHECK(steps_of(formula(0.5F)) == "elementwise+gelu");
  check(formula(0.5002F));
}

TEST_CASE("in fp16 a finite mask stays finite") {
  // Row 0 is wholly masked, as that of a padding token is. With a mask of -infinity its softmax would be NaN.
  for (const bool by_choice : {true, false}) {
    check(
        [=](Network& net) {
          const Value x = input(net, f32, {4, 8});
          const Value scores = matmul(x, constant(net, f32, {8, 4}));
          const Value seen = less(iota(net.graph, 4), iota(net.graph, 4, i32, 1));
          return softmax(by_choice ? where(seen, scores, -3e38F) : scores + where(seen, 0, -3e38F));
        },
        {.precision = Precision::fp16});
  }
}

TEST_CASE("in fp16 an input or a constant keeps its range when it is joined to a product") {
  const Tensor large({1, 2}, std::vector<float>{1e5, 2e5});
  const auto check_joined = [&](const std::function<Value(Network&, Value, Value)>& join) {
    check(
        [&](Network& net) {
          const Value product = matmul(input(net, f32, {1, 8}), constant(net, f32, {8, 2}));
          return reduce(join(net, product, net.graph.input("large", f32, {1, 2})), Reduction::max, {1});
        },
        {.inputs = {{"large", large}}, .precision = Precision::fp16});
  };
  check_joined([](Network&, Value product, Value given) { return concat({product, given}, 1); });
  check_joined([&](Network& net, Value product, Value) { return concat({product, net.constant(large)}, 1); });
  check_joined([](Network&, Value product, Value given) { return where(greater(given, 1.5e5F), given, product); });
}

TEST_CASE("in fp16 squares do not overflow") {
  check(
      [](Network& net) {
        return mean(square(matmul(input(net, f32, {2, 8}) * 900, constant(net, f32, {8, 8}))), {1});
      },
      {.precision = Precision::fp16});
}

TEST_CASE("padding folds into an integer convolution only if its value is the zero point") {
  const auto padded_with = [](std::int32_t value) -> Build {
    return [=](Network& net) {
      const Value x = pad(input(net, u8, {1, 4, 4, 2}), {0, 1, 1, 0}, {0, 1, 1, 0}, PadMode::constant, value);
      const Value w = constant(net, u8, {3, 3, 3, 2});
      auto op = detail::make_conv(x, w, {});
      op.input_zero = 77;
      return net.graph.add(op, {x, w});
    };
  };
  for (const std::int32_t value : {0, 77}) check(padded_with(value), {.only = "cpu"});
  CHECK(steps_of(padded_with(77)) == "conv");
}

TEST_CASE("an infinite scale is not folded into weights of zero") {
  const Tensor weights({2, 1}, std::vector<float>{0, 1});
  check(
      [&](Network& net) {
        return matmul(input(net, f32, {3, 2}), net.constant(weights)) * INFINITY;
      },
      {.only = "cpu"});
}

TEST_CASE("a constant between a depthwise and a pointwise convolution may vary by pixel") {
  // It has as many elements as there are channels, so only its shape tells it from a bias.
  check([](Network& net) {
    const Value x = depthwise_conv(input(net, f32, {1, 4, 4, 16}), constant(net, f32, {16, 3, 3, 1}), {.padding = 1});
    return conv2d(relu(x + constant(net, f32, {4, 4, 1})), constant(net, f32, {5, 1, 1, 16}));
  });
}

TEST_CASE("a value that is centred over more axes than it is scaled over is not taken for layer norm") {
  check(
      [](Network& net) {
        const Value x = input(net, f32, {2, 3, 8});
        const Value d = x - mean(x, {1, 2}, true);
        return d / sqrt(mean(square(d), {2}, true) + 1e-5F);
      },
      {.only = "cpu"});
}

TEST_CASE("a log-softmax between two products is not taken for attention") {
  check(
      [](Network& net) {
        const Value scores = matmul(input(net, f32, {1, 4, 16}), input(net, f32, {1, 16, 5}));
        return matmul(log_softmax(scores), input(net, f32, {1, 5, 16}));
      },
      {.only = "cpu"});
}

TEST_CASE("in fp16 the sum of a pooling window does not overflow") {
  check(
      [](Network& net) {
        const Value x = conv2d(input(net, f32, {1, 9, 18, 4}), constant(net, f32, {4, 1, 1, 4})) + 1000;
        return reduce(detail::pool(x, op::Pool::sum, {.size = 9}), Reduction::max, {3});
      },
      {.precision = Precision::fp16});
}

TEST_CASE("making a value of halves an output does not change what is computed from it") {
  // The CPU keeps such a value as floats. If it were written straight to the output, its other reader would get halves.
  const auto last_output = [](bool tapped) {
    const Build build = [=](Network& net) {
      const Value y = matmul(input(net, f16, {8, 16}), constant(net, f16, {16, 16}));
      const Value z = matmul(y, constant(net, f16, {16, 16}));
      if (tapped) net.graph.output("tap", y);
      return z;
    };
    return outputs_of(build, {}).back();
  };
  CHECK(last_output(true) == last_output(false));
}

}  // namespace
}  // namespace nnrt::test
