#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <future>
#include <limits>
#include <random>
#include <vector>

#include "nnrt/backends/opencl/device/context.hpp"
#include "operators/cached_attention.hpp"
#include "operators/recurrent_cases.hpp"
#include "support/guarded.hpp"
#include "support/pretended_driver.hpp"

// The operator tests see the kernels that this machine's device prefers. These see those of every other kind of device.

namespace nnrt::test {
namespace {

struct Case {
  Build build;
  CheckOptions options = {};
};

/// A runtime that picks kernels as for `family`, and among variants the `pick`-th by name.
struct Picky {
  std::size_t pick = 0;
  std::size_t offered = 0;
  std::string picked;
  std::string prefix;
  std::string problem_prefix;
  tools::AnyRuntime runtime;

  /// Only variants and problems whose names start as given count. `variants` that starts with a hyphen may be any part.
  explicit Picky(DeviceFamily family, std::string variants = {}, std::string problems = {})
      : prefix(std::move(variants)), problem_prefix(std::move(problems)), runtime(make(family)) {}

  tools::AnyRuntime make(DeviceFamily family) {
    const auto choose = [this](std::string_view problem, std::span<const std::string> variants) -> std::size_t {
      if (!problem.starts_with(problem_prefix)) return 0;
      std::vector<std::string> names;
      std::ranges::copy_if(variants, std::back_inserter(names), [&](const std::string& name) {
        return prefix.starts_with('-') ? name.find(prefix) != name.npos : name.starts_with(prefix);
      });
      std::ranges::sort(names);
      offered = std::max(offered, names.size());
      picked = names.empty() ? variants[0] : names[pick % names.size()];
      return static_cast<std::size_t>(std::ranges::find(variants, picked) - variants.begin());
    };
    return runtime_with<OpenCl>({.family = family, .choose = choose});
  }

  /// Every variant meets every case on a real GPU. Where compiling is slow, they take turns until each has had one.
  /// With the variable NNRT_TEST_SAMPLE set, for a simulator, each case meets one variant, and those are spread evenly.
  void check_all(const std::vector<Case>& cases) {
    const bool sample = std::getenv("NNRT_TEST_SAMPLE") != nullptr;
    for (std::size_t i = 0; sample && i < cases.size(); ++i) {
      pick = i * offered / cases.size();
      check_on(runtime, cases[i].build, cases[i].options);
    }
    const bool all_pairs = runtime.device<OpenCl>().info().tensor_cores;
    for (pick = 0; !sample && pick < std::max(offered, all_pairs ? 1 : cases.size()); ++pick) {
      for (std::size_t i = 0; i < cases.size(); ++i) {
        if (all_pairs || i == pick % cases.size()) check_on(runtime, cases[i].build, cases[i].options);
      }
    }
    CHECK(offered > 0);
  }
};

Case float_conv(const Shape& x, const Shape& filter, const ConvOptions& options,
                Precision precision = Precision::fp32) {
  const auto build = [=](Network& net) {
    const DType dtype = precision == Precision::fp16 && x[-1] > 3 ? f16 : f32;
    const Value y =
        conv(net.graph.input("x", dtype, x), constant(net, dtype, filter), options) + constant(net, dtype, {filter[0]});
    return relu(y + net.graph.input("skip", dtype, y.shape()));
  };
  return {build, {.precision = precision}};
}

Case byte_conv(DType dtype, const Shape& x, const Shape& filter, const ConvOptions& options) {
  const ConvCase conv{x, filter, options, dtype, dtype, dtype == u8 ? 201 : -77, dtype == u8 ? 93 : 0};
  return {[=](Network& net) { return conv.add_to(net); }};
}

std::vector<Case> product_cases() {
  const auto batched = [](Network& net) {
    return matmul(net.graph.input("a", f32, {2, 1, 35, 133}), net.graph.input("b", f32, {1, 3, 133, 37}));
  };
  return {float_conv({2, 9, 11, 20}, {132, 3, 2, 20}, {.padding = 1}),
          byte_conv(u8, {1, 13, 11, 48}, {72, 2, 3, 48}, {.stride = {1, 2}, .padding = 1}),
          float_conv({1, 23, 27, 3}, {45, 5, 5, 3}, {.stride = 2, .padding = 2}),
          {batched},
          byte_conv(i8, {1, 12, 13, 7}, {37, 3, 3, 7}, {.padding = 1, .dilation = 2}),
          float_conv({1, 131, 1, 296}, {136, 1, 1, 296}, {}, Precision::fp16)};
}

TEST_CASE("every tiled product agrees with the plain loops", "[kernels]") {
  Picky(DeviceFamily::nvidia, "tiled").check_all(product_cases());
}

TEST_CASE("every register-blocked product agrees with the plain loops", "[kernels]") {
  Picky(DeviceFamily::mali, "blocked").check_all(product_cases());
  Picky(DeviceFamily::cpu, "blocked").check_all(product_cases());
}

TEST_CASE("products of halves agree with the plain loops, and long sums are floats", "[.halves]") {
  Picky picky(DeviceFamily::mali, "-half");
  if (!picky.runtime.device<OpenCl>().info().has("cl_khr_fp16")) {
    skip_program("this device has no arithmetic on halves");
  }
  // 4096 ones: a sum of halves would stop growing at 2048.
  Tensor ones(f32, {4, 4096});
  std::ranges::fill(ones.values<float>(), 1.0F);
  const auto sum = [&](Network& net) {
    return dense(net.graph.input("x", f16, {4, 4096}), net.constant(ones.cast(f16)));
  };
  const Case padded = float_conv({2, 9, 11, 24}, {37, 3, 2, 24}, {.padding = 1}, Precision::fp16);
  picky.check_all({padded, float_conv({1, 7, 5, 12}, {21, 3, 3, 12}, {.padding = 1}, Precision::fp16)});
  CHECK(picky.offered == 8);  // four blocks, each also with its weights in an image
  check_on(picky.runtime, sum, {.inputs = {{"x", ones.cast(f16)}}});
  CHECK(picky.picked.find("-half") != std::string::npos);
}

TEST_CASE("products with their weights in an image agree with the plain loops", "[kernels]") {
  Picky(DeviceFamily::adreno, "-image")
      .check_all({float_conv({1, 9, 1, 20}, {37, 1, 1, 20}, {}, Precision::fp16),
                  float_conv({1, 5, 7, 24}, {18, 3, 3, 8}, {.groups = 3})});
}

/// Bytes of each signedness, with and without zero points, in groups, and with odd sizes.
std::vector<Case> dot_cases() {
  const auto bytes = [](const ConvCase& conv) -> Case { return {[=](Network& net) { return conv.add_to(net); }}; };
  return {byte_conv(u8, {1, 7, 5, 12}, {37, 2, 3, 12}, {.stride = {1, 2}, .padding = 1}),
          byte_conv(i8, {2, 5, 5, 8}, {13, 3, 3, 8}, {.padding = 1}),
          bytes({{1, 9, 1, 2 * 20}, {2 * 35, 1, 1, 20}, {.groups = 2}, i8, u8, -77, 128}),
          bytes({{1, 4, 4, 4}, {8, 3, 3, 4}, {.padding = 1}, u8, i8, 0, 5})};
}

TEST_CASE("Arm's and Qualcomm's dot products are used as their specifications define them", "[kernels][long]") {
  PretendedDriver driver;
  const auto pretend = [&](const auto& extensions, DeviceFamily family, const std::string& function) {
    driver.device.say(CL_DEVICE_EXTENSIONS, extensions);
    // The plain form of the product is broken, so that only the function can give the right answer.
    driver.rewrite = [function](std::string source) {
      for (std::size_t at = 0; (at = source.find("+ products.w")) != std::string::npos;) source[at] = '-';
      return "int total(int4 v) { return v.x + v.y + v.z + v.w; }\n" + function + "\n" + source;
    };
    Picky(family, "-dot").check_all(dot_cases());
  };
  pretend("cl_arm_integer_dot_product_int8", DeviceFamily::mali,
          "#define arm_dot(a, b) total(convert_int4(a) * convert_int4(b))");
  pretend("cl_arm_integer_dot_product_int8 cl_arm_integer_dot_product_accumulate_int8", DeviceFamily::mali,
          "#define arm_dot_acc(a, b, c) (total(convert_int4(a) * convert_int4(b)) + c)");
  pretend("cl_qcom_dot_product8", DeviceFamily::adreno,
          "#define qcom_dot8_acc(s, u, c) add_sat(total(convert_int4(as_char4(s)) * convert_int4(as_uchar4(u))), c)");
}

TEST_CASE("Khronos' dot products agree with the plain loops", "[.dot-products]") {
  if (!runtime_of("opencl").device<OpenCl>().shared().features.dot_products) skip_program("this device has none");
  Picky(DeviceFamily::mali, "-dot").check_all(dot_cases());
  Picky(DeviceFamily::adreno, "-dot").check_all(dot_cases());
  check_on(Picky(DeviceFamily::intel, "tiled").runtime, dot_cases()[0].build);
}

TEST_CASE("the kernels that use sub-groups agree with the plain loops", "[.sub-groups]") {
  if (!runtime_of("opencl").device<OpenCl>().shared().features.sub_groups) skip_program("this device has none");
  Picky picky(DeviceFamily::intel, "-subgroups");
  const auto on = [&](DType dtype, const Shape& shape, const std::function<Value(Value)>& layer) {
    picky.picked.clear();
    check_on(picky.runtime, [&](Network& net) { return layer(net.graph.input("x", dtype, shape)); });
    CHECK(picky.picked == "lines-subgroups");
  };
  on(f32, {5, 1003}, [](Value x) { return softmax(x); });
  on(f16, {3, 72}, [](Value x) { return log_softmax(x); });
  on(f32, {7, 388}, [](Value x) { return layer_norm(x) * 2; });
  on(f16, {2, 5003}, [](Value x) { return rms_norm(x); });
  on(f32, {3, 301}, [](Value x) { return mean(x, {1}); });
  Picky(DeviceFamily::mali, "row-")
      .check_all({float_conv({1, 1, 1, 777}, {45, 1, 1, 777}, {}),
                  float_conv({1, 1, 1, 520}, {8, 1, 1, 520}, {}, Precision::fp16)});
}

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

TEST_CASE("activations that are stored as halves agree with the plain loops, element by element", "[kernels]") {
  Tensor x(f32, {2000});
  for (int i = -1000; float& value : x.values<float>()) value = static_cast<float>(i++) / 250;
  const Picky gpu(DeviceFamily::nvidia);
  for (Value (*activation)(Value) : {sigmoid, silu, gelu, gelu_tanh}) {
    check_on(gpu.runtime, [&](Network& net) { return activation(net.graph.input("x", f16, x.shape())); },
             {.inputs = {{"x", x.cast(f16)}}, .each_element = true});
  }
}

TEST_CASE("Winograd's transforms agree with the plain loops", "[kernels]") {
  for (const DeviceFamily family : {DeviceFamily::nvidia, DeviceFamily::cpu}) {
    const Picky picky(family, "winograd");
    check_on(picky.runtime, float_conv({2, 9, 6, 32}, {16, 3, 3, 32}, {.padding = {{1, 0}, {2, 1}}}).build);
    CHECK(picky.offered > 0);
  }
}

TEST_CASE("every depthwise block agrees with the plain loops", "[kernels]") {
  Picky(DeviceFamily::nvidia)
      .check_all(
          {float_conv({2, 9, 11, 24}, {24, 3, 3, 1}, {.padding = 1, .groups = 24}),
           byte_conv(u8, {1, 13, 15, 16}, {16, 3, 3, 1}, {.stride = 2, .padding = {0, 1}, .groups = 16}),
           float_conv({1, 10, 9, 8}, {8, 2, 3, 1}, {.padding = 2, .dilation = 2, .groups = 8}, Precision::fp16)});
}

TEST_CASE("every way of joining a depthwise convolution to its neighbour agrees with the plain loops", "[kernels]") {
  const auto block = [](DType dtype, std::int64_t stride) -> Case {
    return {[=](Network& net) {
      const Value x = depthwise_conv(input(net, dtype, {2, 9, 7, 136}), constant(net, dtype, {136, 3, 3, 1}),
                                     {.stride = stride, .padding = 1, .bias = constant(net, dtype, {136})});
      return conv2d(bounded_relu(x, 1), constant(net, dtype, {37, 1, 1, 136})) + constant(net, dtype, {37});
    }};
  };
  const auto bytes = [](DType dtype, std::int64_t stride) -> Case {
    return {[=](Network& net) {
      const ConvCase depthwise{
          {2, 9, 7, 144},          {144, 3, 3, 1},      {.stride = stride, .padding = 1, .groups = 144}, dtype, dtype,
          dtype == u8 ? 201 : -77, dtype == u8 ? 93 : 0};
      const Value x = requantized(net, depthwise.add_to(net), dtype, Fn::requantize, true);
      const Value filter = constant(net, dtype, {37, 1, 1, 144});
      auto pointwise = detail::make_conv(x, filter, {});
      pointwise.input_zero = dtype == u8 ? 120 : -7;
      pointwise.weight_zero = dtype == u8 ? 140 : 0;
      return net.graph.add(pointwise, {x, filter});
    }};
  };
  const Case gated{[](Network& net) {
    const Value x = depthwise_conv(input(net, f32, {1, 6, 7, 24}), constant(net, f32, {24, 5, 3, 1}), {.padding = 2});
    const Value y = conv2d(x * sigmoid(x * constant(net, f32, {24})), constant(net, f32, {20, 1, 1, 24}));
    return y + input(net, f32, y.shape());
  }};
  Picky(DeviceFamily::nvidia, "", "separable")
      .check_all({block(f32, 1), bytes(i8, 1), block(f16, 2), bytes(u8, 2), gated});
}

TEST_CASE("every attention kernel agrees with the plain loops", "[kernels]") {
  const auto heads = [](DType dtype, std::int64_t depth, std::int64_t value_depth, bool masked) -> Case {
    return {[=](Network& net) {
      Graph& g = net.graph;
      const Value both = g.input("qk", dtype, {2, 71, 3, 2 * depth});
      // The first queries of the second batch see no key at all.
      Tensor seen = random_tensor({boolean, {2, 1, 37, 71}}, 5);
      std::fill_n(seen.values<bool>().begin() + 37 * 71, 2 * 71, false);
      return attention(slice(slice(both, 3, 0, depth), 1, 3, 37), slice(both, 3, depth, depth),
                       g.input("v", dtype, {2, 71, 3, value_depth}), 0.7F, masked ? net.constant(seen) : Value{});
    }};
  };
  const Case padded{[](Network& net) {  // all queries share the mask
    const Shape tokens{2, 135, 2, 64};
    return attention(input(net, f16, tokens), input(net, f16, tokens), input(net, f16, tokens), 0.7F,
                     input(net, f32, {2, 1, 1, 135}));
  }};
  Picky(DeviceFamily::nvidia)
      .check_all({padded, heads(f32, 20, 12, true), heads(f16, 32, 16, true), heads(f16, 16, 48, false),
                  heads(f16, 64, 64, false), heads(f16, 80, 128, true)});
}

TEST_CASE("attention for a single query agrees with the plain loops", "[kernels]") {
  const Picky picky(DeviceFamily::nvidia, "single");
  for (const auto& [dtype, keys, value_depth] : {std::tuple{f32, 531, 12}, {f16, 3, 64}, {f16, 300, 256}}) {
    // The second batch sees no key at all.
    Tensor seen = random_tensor({boolean, {2, 1, 1, keys}}, 5);
    std::fill_n(seen.values<bool>().begin() + keys, keys, false);
    const Shape values{2, keys, 3, value_depth};
    check_on(picky.runtime, [&, type = dtype](Network& net) {
      return attention(input(net, type, {2, 1, 3, 20}), input(net, type, values.with(3, 20)), input(net, type, values),
                       0.7F, net.constant(seen));
    });
    CHECK(picky.picked == "single");
  }
}

TEST_CASE("the kernels for attention with a cache agree with the plain loops", "[kernels]") {
  const auto check_with = [](const std::string& variant, const CachedCase& one) {
    const Picky picky(DeviceFamily::nvidia, variant);
    one.check_on(picky.runtime);
    CHECK(picky.picked.starts_with(variant));
  };
  check_with("parts-64", {.position = 300, .depth = 20, .value_depth = 12, .window = 290, .masked = true});
  check_with("parts-128", {.position = 0, .cached = f16});
  check_with("tiled-8x2", {.position = 70, .count = 37, .window = 9, .masked = true, .cached = f16});
}

TEST_CASE("the recurrent kernels of GPUs agree with single steps", "[kernels]") {
  using enum op::Recurrent::Cell;
  const Picky gpu(DeviceFamily::nvidia);
  std::vector<SequenceCase> cases = {{.cell = rnn, .units = 70, .reverse = true},
                                     {.cell = gru, .ragged = true},
                                     {.cell = gru, .reset_after = false},
                                     {.both = true, .ragged = true},
                                     {.coupled = true, .peephole = true, .clips = true},
                                     {.outputs = 30, .ragged = true, .peephole = true, .norm = true},
                                     {.cell = integer_lstm, .outputs = 7, .peephole = true, .norm = true}};
  // Work-groups that wait for each other need a real GPU.
  if (runtime_of("opencl").device<OpenCl>().info().family == DeviceFamily::nvidia) {
    cases.insert(cases.end(), {{.steps = 40, .batch = 1, .units = 256, .both = true},
                               {.cell = gru, .steps = 9, .batch = 37, .units = 301, .ragged = true},
                               {.cell = rnn, .batch = 3, .units = 777},
                               {.steps = 3, .batch = 21, .units = 1000, .reverse = true, .peephole = true}});
  }
  for (const SequenceCase& one : cases) {
    one.check_with([&](const Build& build, const CheckOptions& options) { check_on(gpu.runtime, build, options); });
  }
}

TEST_CASE("the kernels that share a line within a work-group agree with the plain loops", "[kernels]") {
  const Picky gpu(DeviceFamily::nvidia);
  const auto on = [&](DType dtype, const Shape& shape, const std::function<Value(Value)>& layer) {
    check_on(gpu.runtime, [&](Network& net) { return layer(net.graph.input("x", dtype, shape)); });
  };
  on(f32, {5, 1003}, [](Value x) { return softmax(x); });
  on(f32, {2, 37, 11}, [](Value x) { return log_softmax(x, 1); });
  on(f32, {7, 388}, [](Value x) { return layer_norm(x) * 2; });
  on(f16, {2, 5003}, [](Value x) { return rms_norm(x); });
  on(f16, {37, 776}, [](Value x) { return layer_norm(x); });
  on(f16, {3, 16392}, [](Value x) { return layer_norm(x); });
  on(f16, {131, 40}, [](Value x) { return softmax(x); });
  on(f32, {2, 7, 7, 45}, global_average_pool);
  on(i8, {3, 301}, [](Value x) { return reduce(x, Reduction::min, {1}); });
  on(i8, {3, 301, 2}, [](Value x) { return arg_max(x, 1); });
  on(u8, {3, 301}, [](Value x) { return x.graph->add(op::TopK{{}, 9, false}, {x}); });
  on(i32, {2, 301, 3}, [](Value x) { return x.graph->add(op::CumSum{{}, 1}, {x}); });
  on(f32, {2, 3, 90}, [](Value x) {
    return x.graph->add(op::Suppress{{}, 12, 0.2F, 0}, {x.graph->input("boxes", f32, {2, 90, 4}), x});
  });
  on(f32, {2, 45, 3, 37}, [](Value x) { return transpose(x, {0, 3, 2, 1}); });
  on(u8, {1, 3, 17, 19}, to_channels_last);
  check_on(gpu.runtime, [](Network& net) {
    return detail::packed_matmul(input(net, f32, {2, 296}),
                                 {{{}, 4, 32, 8}, constant(net, u8, {21, 160}), constant(net, f32, {21, 10})});
  });
}

}  // namespace
}  // namespace nnrt::test
