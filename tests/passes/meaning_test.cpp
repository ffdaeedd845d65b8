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

}  // namespace
}  // namespace nnrt::test
