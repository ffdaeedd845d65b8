// The operators whose result's size follows the data, the random ones, and Fourier transforms.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "readers/onnx_nodes.hpp"

namespace nnrt::test::onnx {
namespace {

TEST_CASE("NonZero and Unique follow the data of each run") {
  const Model model = read_graph(input("x", {400}, i32) + node("NonZero", {"x"}, {"places"}) +
                                 node("Unique", {"x"}, {"values", "", "inverse"}, integers("sorted", {0})) +
                                 output("places") + output("values") + output("inverse"));
  for_complete_backends([&](const std::string& backend) {
    tools::AnyExecutor net = runtime_of(backend).load(model);
    for (const int divisor : {40, 1000, 1, 7}) {
      std::vector<int> x = random_tensor({i32, {400}}, divisor).to<int>();
      std::vector<std::int64_t> places;
      std::vector<std::int64_t> inverse;
      std::vector<int> values;
      for (int& entry : x) {
        entry /= divisor;
        if (entry != 0) places.push_back(std::ssize(inverse));
        if (std::ranges::count(values, entry) == 0) values.push_back(entry);
        inverse.push_back(std::ranges::find(values, entry) - values.begin());
      }
      net.input(0).write(x);
      net.run();
      CHECK(net.output(0).read() == tensor_of({1, std::ssize(places)}, places));
      CHECK(net.output(1).read() == tensor_of({std::ssize(values)}, values));
      CHECK(net.output(2).read().to<std::int64_t>() == inverse);
    }
  });
}

TEST_CASE("random operators follow the seed, go on from run to run, and agree between backends") {
  constexpr std::int64_t count = 20'000;
  const std::string shape = integers("shape", {200, 100});
  const Model model =
      read_graph(node("RandomUniform", {}, {"u"}, shape + real("low", 2) + real("high", 6)) +
                 node("RandomNormal", {}, {"n"}, shape + real("mean", 1) + real("scale", 3)) +
                 node("RandomUniform", {}, {"other"}, shape) + output("u") + output("n") + output("other"));
  const auto draw = [](tools::AnyExecutor& net) {
    net.run();
    return std::vector{net.output(0).read(), net.output(1).read(), net.output(2).read()};
  };
  const auto mean_product = [](const Tensor& a, double a_mean, const Tensor& b, double b_mean, std::size_t lag = 0) {
    double total = 0;
    for (std::size_t i = lag; i < count; ++i)
      total += (a.values<float>()[i] - a_mean) * (b.values<float>()[i - lag] - b_mean);
    return total / count;
  };

  tools::AnyExecutor net = runtime_of("cpu").load(model, {.seed = 5});
  const std::vector<Tensor> first = draw(net);
  const std::vector<Tensor> second = draw(net);
  const auto [low, high] = std::ranges::minmax(first[0].values<float>());
  CHECK((low >= 2 && low < 2.01F && high > 5.99F && high <= 6));
  // Each bound is about four standard errors.
  CHECK(std::abs(mean_product(first[0], 4, first[0], 4) - 16.0 / 12) < 0.04);
  CHECK(std::abs(mean_product(first[1], 1, first[1], 1) - 9) < 0.4);
  CHECK(std::abs(mean_product(first[0], 4, second[0], 4)) < 0.04);
  CHECK(std::abs(mean_product(first[0], 4, first[2], 0.5)) < 0.01);
  for (const std::size_t lag : {1, 2, 100}) CHECK(std::abs(mean_product(first[0], 4, first[0], 4, lag)) < 0.04);

  net.reset();
  CHECK(draw(net) == first);
  tools::AnyExecutor reseeded = runtime_of("cpu").load(model, {.seed = 6});
  CHECK(draw(reseeded)[2] != first[2]);
  tools::AllBackends::for_each([&]<class B>() {
    if (!is_selected(B::name)) return;
    tools::AnyExecutor elsewhere = runtime_of(B::name).load(model, {.seed = 5});
    const std::vector<Tensor> got = draw(elsewhere);
    CHECK((got[2] == first[2] && difference(got[1], first[1]) < 1e-4));
  });
}

TEST_CASE("Multinomial and Bernoulli draw in proportion") {
  const Tensor classes =
      OneNode{
          "Multinomial", {tensor_of<float>({1, 3}, {0, -INFINITY, std::log(3.0F)})}, integers("sample_size", {4000})}
          .run();
  CHECK(std::ranges::count(classes.values<int>(), 1) == 0);
  CHECK(std::abs(std::ranges::count(classes.values<int>(), 2) - 3000) < 110);
  CHECK(std::abs(std::ranges::count(OneNode{"Bernoulli", {floats(std::vector(4000, 0.25F))}}.run().to<int>(), 1) -
                 1000) < 110);
}

TEST_CASE("each trip of a loop draws anew") {
  const std::string body = input("i", {}, i64) + input("go", {}, boolean) +
                           node("RandomUniform", {}, {"u"}, integers("shape", {1})) + output("go") + output("u");
  const Model model = read_graph(initializer("most", scalar_of<std::int64_t>(30)) +
                                 node("Loop", {"most", ""}, {"y"}, attribute("body", field(6, body))) + output("y"));
  std::vector<float> draws = run(model, {})[0].to<float>();
  std::ranges::sort(draws);
  CHECK((draws.size() == 30 && std::ranges::adjacent_find(draws) == draws.end()));
}

TEST_CASE("Fourier transforms of any length agree with their definition") {
  // One product; two factors; three; a prime; a prime factor that is too large for one product.
  for (const std::int64_t length : {60, 400, 4608, 131, 2 * 257}) {
    for (const std::int64_t parts : {1, 2}) {
      INFO(length << " points of " << parts);
      const Tensor x = random_tensor({f32, {2, length - 3, parts}}, 1);
      const std::int64_t bins = parts == 1 ? length / 2 + 1 : length;
      const std::int64_t stride = length > 1000 ? 37 : 1;  // of the bins that are checked
      const Tensor got =
          OneNode{"DFT", {x, scalar_of(length)}, integers("onesided", {2 - parts}) + integers("inverse", {parts - 1})}
              .run();
      REQUIRE(got.shape() == Shape{2, bins, 2});
      double worst = 0;
      for (std::int64_t k = 0; k < bins; k += stride) {
        std::complex<double> sum;
        for (std::int64_t j = 0; j < length - 3; ++j) {
          const float* sample = &x.values<float>()[(length - 3 + j) * parts];
          const double angle = 2 * std::numbers::pi * static_cast<double>(j * k) / static_cast<double>(length);
          sum += std::complex<double>(sample[0], parts == 2 ? sample[1] : 0) *
                 std::polar(1.0, parts == 2 ? angle : -angle);
        }
        const float* bin = &got.values<float>()[(bins + k) * 2];
        worst = std::max(worst, std::abs(sum - std::complex<double>(bin[0], bin[1]) *
                                                   (parts == 2 ? static_cast<double>(length) : 1)));
      }
      CHECK(worst < 3e-6 * std::sqrt(length));
      if (parts == 2) continue;
      const Tensor back =
          OneNode{"DFT", {got, scalar_of(length)}, integers("onesided", {1}) + integers("inverse", {1})}.run();
      CHECK(difference(back, OneNode{"Pad", {x, tensor_of<std::int64_t>({6}, {0, 0, 0, 0, 3, 0})}}.run()) < 1e-5);
    }
  }
}

TEST_CASE("the work of a Fourier transform grows as n log n") {
  const auto operations = [](std::int64_t length) {
    const Model model = read_graph(input("x", {1, length, 2}) + node("DFT", {"x"}, {"y"}) + output("y"));
    double total = 0;
    for (const StepInfo& step : runtime_of("cpu").load(model).steps()) total += step.operations;
    return total;
  };
  CHECK(operations(1 << 15) < 64 * operations(1 << 10));
}

}  // namespace
}  // namespace nnrt::test::onnx
