// Users keep tuning.json from one release to the next, so the keys and the names in this file must stay valid.

#include <string>

#include "runtime/fixtures.hpp"
#include "support/files.hpp"

namespace nnrt::test {
namespace {

/// As the first release wrote it. The variants are among those that it offered, and none of them is a default.
constexpr std::string_view released_results = R"({
  "product f32 f32 1x64x16x144 channels 16 stride 1 to f32 max": {"microseconds": 809.4, "variant": "winograd-tiled-64x64x16-8x4"},
  "depthwise f32[1, 8, 8, 16] window 3x3 stride 2x2 dilation 1x1 filters 16 to f32": {"microseconds": 23.8, "variant": "depthwise-1x7x4-items64"},
  "separable product f32 f32 1x16x24x16 channels 16 stride 1 taps 25 to f32": {"microseconds": 82.7, "variant": "tiled-64x64x16-8x4"},
  "attention f32[1, 8, 8, 16][1, 8, 8, 16] to f32": {"microseconds": 1050.6, "variant": "tiled-16x1"},
  "product f16 f16 1x9x8x32 channels 32 stride 1 to f16": {"microseconds": 28.4, "variant": "blocked-64x32x4-4x8"}})";

TEST_CASE("a tuning file of the first release is obeyed", "[slow]") {
  Network net;
  Graph& g = net.graph;
  const Value x = g.input("x", f32, {1, 8, 8, 16});
  g.output("conv", relu(conv2d(x, constant(net, f32, {16, 3, 3, 16}), {.padding = 1})));
  g.output("depthwise", depthwise_conv(x, constant(net, f32, {16, 3, 3, 1}), {.stride = 2}));
  g.output("separable",
           conv2d(depthwise_conv(x, constant(net, f32, {16, 5, 5, 1})), constant(net, f32, {24, 1, 1, 16})));
  g.output("attention", attention(x, x, x, 0.25F));
  g.output("dense", matmul(g.input("h", f16, {9, 32}), constant(net, f16, {32, 8})));

  const TemporaryFolder folder;
  const OpenCl::DeviceInfo& device = runtime_of("opencl").device<OpenCl>().info();
  write_text(folder / "tuning.json", detail::text(R"({"version": 1, "devices": {")", device.name, ", driver ",
                                                  device.driver, R"(": )", released_results, "}}"));
  std::string variants;
  const auto runtime = runtime_with<OpenCl>({.cache_dir = folder.path(), .family = DeviceFamily::nvidia});
  for (const StepInfo& step : runtime.load(net).steps())
    variants += step.kernel.kernel.substr(0, step.kernel.kernel.find(' ') + 1);
  CHECK(variants ==
        "winograd-tiled-64x64x16-8x4 depthwise-1x7x4-items64 tiled-64x64x16-8x4 tiled-16x1 blocked-64x32x4-4x8 ");
}

TEST_CASE("a product keeps its name in tuning files when a table is fused into it") {
  const auto name = [](bool with_table) {
    Network net;
    Value y = cast(matmul(net.graph.input("x", i8, {9, 32}), constant(net, i8, {32, 8})) / 4096, i8);
    if (with_table) y = cast(gather(constant(net, u8, {256}), y), f32) * 0.5F;
    net.graph.output("y", y);
    std::string found;
    const auto choose = [&](std::string_view problem, auto) {
      found = problem;
      return std::size_t{0};
    };
    CHECK(runtime_with<OpenCl>({.choose = choose}).load(net).steps().size() == 1);
    return found;
  };
  CHECK(name(true) == name(false));
  CHECK(name(true).ends_with(" to i8 div cast"));
}

}  // namespace
}  // namespace nnrt::test
