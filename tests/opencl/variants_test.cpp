#include <algorithm>
#include <vector>

#include "nnrt/backends/opencl/device/context.hpp"
#include "opencl/picky.hpp"
#include "operators/recurrent_cases.hpp"
#include "support/pretended_driver.hpp"

// The operator tests see the kernels that this machine's device prefers. These see those of every other kind of device.

namespace nnrt::test {
namespace {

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
      .check_all({float_conv({1, 1, 1, 776}, {45, 1, 1, 776}, {}),
                  float_conv({1, 1, 1, 520}, {8, 1, 1, 520}, {}, Precision::fp16)});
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
}

}  // namespace
}  // namespace nnrt::test
