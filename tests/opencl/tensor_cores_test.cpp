#include <algorithm>
#include <cmath>
#include <future>
#include <limits>
#include <random>
#include <vector>

#include "nnrt/backends/opencl/device/context.hpp"
#include "opencl/picky.hpp"

// The products on NVIDIA's tensor cores.

namespace nnrt::test {
namespace {

TEST_CASE("every tensor-core product agrees with the plain loops", "[.tensor-cores]") {
  Picky picky(DeviceFamily::nvidia, "mma");
  if (!picky.runtime.device<OpenCl>().info().tensor_cores) {
    skip_program("this device has no tensor cores");
  }
  picky.check_all({product_cases()[1], product_cases()[4], product_cases()[5],
                   float_conv({2, 9, 11, 24}, {132, 3, 2, 24}, {.padding = 1}, Precision::fp16),
                   float_conv({1, 23, 27, 3}, {45, 5, 5, 3}, {.stride = 2, .padding = 2}, Precision::fp16)});
}

/// Ends the program as skipped unless the device is a Hopper GPU. The device then claims a single compute unit, so
/// that a work-group takes several tiles even of a small product.
void need_hopper(const Picky& picky) {
  detail::opencl::Context& context = picky.runtime.device<OpenCl>().shared();
  if (!detail::opencl::is_hopper(context.info)) skip_program("this device is no Hopper GPU");
  REQUIRE(context.runs_wgmma());
  context.info.compute_units = 1;
}

/// Odd sizes that every tile of Hopper's product is offered: a window with padding, batches of variable weights, and
/// groups.
std::vector<Case> hopper_cases(DType dtype) {
  const Precision precision = dtype == f16 ? Precision::fp16 : Precision::fp32;
  const auto batched = [=](Network& net) {
    return matmul(net.graph.input("a", dtype, {2, 35, 520}), net.graph.input("b", dtype, {2, 520, 264}));
  };
  return {float_conv({2, 9, 21, 88}, {267, 3, 2, 88}, {.stride = {1, 2}, .padding = 1}, precision),
          {batched, {.precision = precision}},
          float_conv({1, 131, 1, 3 * 264}, {3 * 232, 1, 1, 264}, {.groups = 3}, precision)};
}

TEST_CASE("every product of halves on Hopper agrees with the plain loops", "[.hopper]") {
  Picky picky(DeviceFamily::nvidia, "wgmma");
  need_hopper(picky);
  picky.check_all(hopper_cases(f16));
}

TEST_CASE("every product of bytes on Hopper agrees with the plain loops", "[.hopper]") {
  Picky picky(DeviceFamily::nvidia, "wgmma");
  need_hopper(picky);
  const auto bytes = [](const ConvCase& conv) -> Case { return {[=](Network& net) { return conv.add_to(net); }}; };
  picky.check_all({bytes({{2, 9, 21, 48}, {267, 3, 2, 48}, {.stride = {1, 2}, .padding = 1}, u8, i8, 201, 0}),
                   bytes({{1, 131, 1, 2 * 144}, {2 * 232, 1, 1, 144}, {.groups = 2}, i8, u8, -77, 128}),
                   bytes({{1, 7, 7, 32}, {256, 3, 3, 32}, {.padding = 1}, i8, i8, 0, 0})});
}

TEST_CASE("every product of floats on Hopper agrees with the plain loops", "[.hopper]") {
  Picky picky(DeviceFamily::nvidia, "tf32x3");
  need_hopper(picky);
  picky.check_all(hopper_cases(f32));
}

/// x w by the variant that `picky` picks.
std::vector<float> product_by(const Picky& picky, const Tensor& x, const Tensor& w) {
  Network net;
  net.graph.output("y", matmul(net.graph.input("x", f32, x.shape()), net.constant(w)));
  tools::AnyExecutor executor = picky.runtime.load(net);
  executor.input(0).write(x);
  executor.run();
  std::vector<float> y(static_cast<std::size_t>(x.shape()[0] * w.shape()[1]));
  executor.output(0).read(y);
  return y;
}

/// The same by one sum of type `Sum` for each result.
template <class Sum>
std::vector<Sum> product_in(const Tensor& x, const Tensor& w) {
  const std::vector<float> a = x.to<float>();
  const std::vector<float> b = w.to<float>();
  const auto depth = static_cast<std::size_t>(w.shape()[0]);
  const auto columns = static_cast<std::size_t>(w.shape()[1]);
  std::vector<Sum> y(a.size() / depth * columns);
  for (std::size_t i = 0; i < y.size(); ++i) {
    for (std::size_t k = 0; k < depth; ++k)
      y[i] = std::fma(Sum{a[i / columns * depth + k]}, Sum{b[k * columns + i % columns]}, y[i]);
  }
  return y;
}

TEST_CASE("three TF32 products are no less accurate than a plain sum of floats", "[.hopper]") {
  const Picky picky(DeviceFamily::nvidia, "tf32x3");
  need_hopper(picky);
  const std::int64_t depth = GENERATE(256, 1000, 16384);
  const float least = GENERATE(-1.0F, 0.0F);  // terms of one sign show a bias in the rounding
  const int octaves = GENERATE(0, 40);
  CAPTURE(depth, least, octaves);
  // Each row of x and each column of w has a scale of its own, and the elements range round that.
  std::mt19937 random(1);
  const auto values = [&](const Shape& shape, bool by_row) {
    Tensor tensor(f32, shape);
    for (std::int64_t i = 0; float& value : tensor.values<float>()) {
      const auto line = static_cast<int>(by_row ? i++ / shape[1] : i++ % shape[1]);
      const int exponent = octaves * (line % 3 - 1) + std::uniform_int_distribution(0, octaves / 4)(random);
      value = std::ldexp(std::uniform_real_distribution<float>(least, 1)(random), exponent);
    }
    return tensor;
  };
  const Tensor x = values({33, depth}, true);
  const Tensor w = values({depth, 63}, false);
  const std::vector<double> exact = product_in<double>(x, w);
  const auto error = [&](const std::vector<float>& y) {
    double squares = 0;
    for (std::size_t i = 0; i < y.size(); ++i) {
      const int scale = octaves * (static_cast<int>(i / 63 % 3 + i % 3) - 2);
      squares += std::pow(std::ldexp(y[i] - exact[i], -scale), 2);
    }
    return std::sqrt(squares);
  };
  CHECK(error(product_by(picky, x, w)) <= error(product_in<float>(x, w)));
  CHECK(picky.picked.starts_with("tf32x3"));
}

TEST_CASE("three TF32 products keep infinities, NaN and the largest floats", "[.hopper]") {
  const Picky picky(DeviceFamily::nvidia, "tf32x3");
  need_hopper(picky);
  using Limits = std::numeric_limits<float>;
  const std::vector<float> factors{
      0, 1, -1, 0.3F, -0.7F, 1e-30F, Limits::max(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()};
  const std::int64_t count = std::ssize(factors);
  Tensor x(f32, {32, 256});
  Tensor w(f32, {256, count});
  for (std::size_t i = 0; i < factors.size(); ++i) x.values<float>()[i * 256] = w.values<float>()[i] = factors[i];
  const std::vector<float> y = product_by(picky, x, w);
  CHECK(picky.picked.starts_with("tf32x3"));
  for (std::size_t i = 0; i < factors.size() * factors.size(); ++i) {
    const float a = factors[i / factors.size()];
    const float b = factors[i % factors.size()];
    CAPTURE(a, b, y[i]);
    CHECK((std::isnan(a * b) ? std::isnan(y[i]) : y[i] == a * b || std::abs(y[i] / (a * b) - 1) < 1e-6F));
  }
}

TEST_CASE("an option keeps floats off the tensor cores", "[.hopper]") {
  need_hopper(Picky(DeviceFamily::nvidia));
  for (const bool allowed : {true, false}) {
    bool offered = false;
    const auto choose = [&](std::string_view, std::span<const std::string> variants) -> std::size_t {
      offered = std::ranges::any_of(variants, [](const auto& name) { return name.find("tf32x3") != name.npos; });
      return 0;
    };
    check_on(runtime_with<OpenCl>({.choose = choose, .tf32x3 = allowed}), hopper_cases(f32)[0].build);
    CHECK(offered == allowed);
  }
}

TEST_CASE("two executors that split their sums run at once, and their results repeat", "[.hopper]") {
  const Picky picky(DeviceFamily::nvidia, "tf32x3-64x64x1-64x64-split4");
  need_hopper(picky);
  picky.runtime.device<OpenCl>().shared().info.compute_units = 1000;  // a work-group for each slice
  Network net;
  net.graph.output("y", matmul(net.graph.input("x", f32, {197, 1024}), constant(net, f32, {1024, 768})));
  const auto changes = [](tools::AnyExecutor executor) {
    executor.input(0).write(random_tensor({f32, {197, 1024}}, 1));
    std::vector<float> first(197 * 768);
    std::vector<float> later(first.size());
    int count = 0;
    for (int run = 0; run < 500; ++run) {
      executor.run();
      executor.output(0).read(run == 0 ? first : later);
      count += run > 0 && later != first ? 1 : 0;
    }
    return count;
  };
  tools::AnyExecutor executor = picky.runtime.load(net);
  std::future<int> other = std::async(std::launch::async, changes, executor.clone());
  const int own = changes(std::move(executor));
  CHECK(own == 0);
  CHECK(other.get() == 0);
  CHECK(picky.picked.starts_with(picky.prefix));
}

TEST_CASE("Hopper's lines are uncovered in PTX for sm_90, and in nothing else", "[kernels]") {
  using detail::opencl::uncover;
  const std::string kernel = "\n.entry k()\n{\nexit; // while covered\n//@ entry .minnctapersm 2\n//@ wgmma;\n}";
  CHECK(uncover(".target sm_90" + kernel) == ".target sm_90a\n.entry k()\n.minnctapersm 2\n{\n\n\nwgmma;\n}");
  CHECK(uncover(".target sm_80" + kernel).empty());
  CHECK(uncover("\177ELF").empty());
}

}  // namespace
}  // namespace nnrt::test
