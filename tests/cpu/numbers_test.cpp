#include <bit>

#include "operators/operands.hpp"
#include "support/guarded.hpp"

using namespace nnrt;
using namespace nnrt::test;

namespace {

Tensor run_on(const Tensor& x, const std::function<Value(Value)>& layer) {
  Network net;
  net.graph.output("y", layer(net.graph.input("x", x.dtype(), x.shape())));
  tools::AnyExecutor executor = runtime_of("cpu").load(net);
  executor.input(0).write(x);
  executor.run();
  return executor.output(0).read();
}

/// The largest error relative to each result, or to `floor` if that is larger, for arguments up to `limit` either way.
double worst_error(Fn fn, double (*exact)(double), float limit, double floor) {
  std::vector<float> arguments;
  for (float x = limit; x > 1e-20F; x *= 0.997F) arguments.insert(arguments.end(), {x, -x});
  const Tensor results = run_on({{std::ssize(arguments)}, arguments}, [=](Value x) { return apply(fn, {x}); });
  double worst = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const double wanted = exact(arguments[i]);
    const double error = std::abs(results.values<float>()[i] - wanted) / std::max(std::abs(wanted), floor);
    if (!(error <= worst)) worst = std::isnan(error) ? INFINITY : error;
  }
  return worst;
}

}  // namespace

TEST_CASE("vectorised functions are accurate over their whole range") {
  CHECK(worst_error(
            Fn::exp, [](double x) { return std::exp(x); }, 86, 0) < 3e-7);
  CHECK(worst_error(
            Fn::exp, [](double x) { return std::exp(x); }, 88.7F, 1e-30) < 3e-7);
  CHECK(worst_error(
            Fn::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 1e30F, 1e-30) < 4e-7);
  CHECK(worst_error(
            Fn::tanh, [](double x) { return std::tanh(x); }, 1e30F, 0) < 1e-6);
  CHECK(worst_error(
            Fn::erf, [](double x) { return std::erf(x); }, 1e30F, 0) < 1e-6);
  CHECK(worst_error(
            Fn::gelu, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }, 1e30F, 1) < 1e-6);
}

TEST_CASE("every half widens exactly") {
  Tensor halves(f16, {1 << 16});
  std::uint16_t bits = 0;
  for (Half& half : halves.values<Half>()) half.bits = bits++;
  CHECK((run_on(halves, [](Value x) { return cast(x, f32); }) == halves.cast(f32)));
}

TEST_CASE("a product's requantisation is exact for ties and for the largest sums") {
  for (const Fn fn : {Fn::requantize, Fn::requantize_up, Fn::requantize_even}) {
    for (const int highest_shift : {-1, 3}) {
      const auto build = [=](Network& net) {
        const auto same = [&](std::int32_t value) { return net.graph.fill(i32, {40}, value); };
        const Value bias =
            concat({same(0), same(INT32_MAX), same(INT32_MIN), integers(net, {80}, INT32_MIN, INT32_MAX)}, 0);
        const Value multipliers =
            concat({same(1 << 30), same(INT32_MAX), same(INT32_MAX), same(0), integers(net, {40}, 0, INT32_MAX)}, 0);
        const Value shifts =
            concat({integers(net, {120}, -4, highest_shift), integers(net, {80}, -31, highest_shift)}, 0);
        const Value sums = matmul(cast(input(net, boolean, {30, 4}), i8), cast(integers(net, {4, 200}, -2, 2), i8));
        return apply(fn, {sums + bias, multipliers, shifts});
      };
      check(build, {.only = "cpu"});
    }
  }
}
