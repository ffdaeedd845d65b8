// Devices with tight limits or faulty drivers, which tests/support/pretended_driver.hpp stands in for.

#include <string>
#include <vector>

#include "nnrt/backends/opencl/device/context.hpp"
#include "nnrt/runtime/static_executor.hpp"
#include "runtime/fixtures.hpp"
#include "support/files.hpp"
#include "support/pretended_driver.hpp"

namespace nnrt::test {
namespace {

/// Makes the compiler reject every program that holds `words`.
auto rejecting(std::string words) {
  return [=](std::string source) { return source.find(words) == std::string::npos ? source : "#error " + words; };
}

Value padded_conv(Network& net) {
  return relu(conv2d(input(net, f32, {1, 12, 12, 16}), constant(net, f32, {16, 3, 3, 16}), {.padding = 1}));
}

/// Checks a layer against the plain loops, and gives each step as "backend kernel (refusals)".
std::string checked_steps(const tools::AnyRuntime& runtime, const Build& build) {
  Network network;
  network.graph.output("y", build(network));
  auto net = runtime.load(network);
  const Weights inputs = inputs_for(network);
  for (auto operand : net.inputs()) operand.write(inputs.at(operand.name()));
  net.run();
  CHECK(difference(net.output(0).read(), reference(network, inputs)[0]) < 2e-5);
  std::string all;
  for (const StepInfo& step : net.steps())
    all += detail::text(step.backend, " ", step.kernel.kernel, " (", step.refusals, ") ");
  return all;
}

bool mentions(std::string_view whole, std::string_view part) { return whole.find(part) != std::string_view::npos; }

TEST_CASE("layers run within a small limit on work-groups, of the device or of each built kernel", "[slow]") {
  PretendedDriver driver;
  driver.kernel_group = GENERATE(1, 12);
  if (driver.kernel_group == 1) driver.device.say(CL_DEVICE_MAX_WORK_GROUP_SIZE, driver.kernel_group);
  const auto runtime = runtime_with<OpenCl>({.family = DeviceFamily::other});
  CHECK(mentions(checked_steps(runtime, padded_conv), "blocked"));
  checked_steps(runtime, [](Network& net) { return softmax(transpose(input(net, f32, {40, 9}), {1, 0})); });
  checked_steps(runtime, [](Network& net) {
    return depthwise_conv(input(net, f32, {1, 5, 5, 8}), constant(net, f32, {8, 3, 3, 1}));
  });
}

constexpr void rows_of_softmax(Graph& g) { g.output("y", softmax(g.input("x", f32, {2, 4}))); }

TEST_CASE("a compile-time graph keeps to its kernels' limits too") {
  PretendedDriver driver;
  driver.kernel_group = 64;
  StaticExecutor<rows_of_softmax, OpenCl> net(OpenCl::Device({.family = DeviceFamily::other}), {});
  net.input(0).write(Floats(8, 3));
  net.run();
  CHECK(net.output(0).read().to<float>() == Floats(8, 0.25F));
}

TEST_CASE("a variant whose scratch memory cannot be allocated is passed over", "[slow]") {
  const auto winograd = [](std::string_view, std::span<const std::string> names) {
    const auto found = std::ranges::find_if(names, [](const auto& name) { return name.starts_with("winograd"); });
    return static_cast<std::size_t>(found - names.begin());
  };
  CHECK(mentions(checked_steps(runtime_with<OpenCl>({.choose = winograd}), padded_conv), "winograd"));
  PretendedDriver driver;
  driver.allocation = 40'000;  // holds the transformed filters or one transformed image, but not two
  driver.device.say(CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong{driver.allocation});
  driver.device.say(CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool{CL_TRUE});  // or else transfers need a larger buffer
  const auto runtime = runtime_with<OpenCl>({.family = DeviceFamily::cpu, .choose = winograd});
  CHECK_FALSE(mentions(checked_steps(runtime, padded_conv), "winograd"));
  checked_steps(runtime, [](Network& net) {  // likewise its scores, or their softmax
    const Value x = input(net, f32, {1, 80, 1, 4});
    return attention(x, x, x, 0.5F);
  });
}

TEST_CASE("a kernel that does not build gives way to the next variant, and then to the next backend") {
  PretendedDriver driver;
  driver.device.say(CL_DEVICE_LOCAL_MEM_SIZE, cl_ulong{12} << 10);  // which leaves only a few tiled variants to try
  const auto steps = [](Tune tune, const std::vector<std::string>& order) {
    return checked_steps(runtime_with<OpenCl>({.tune = tune, .family = DeviceFamily::other}, order), padded_conv);
  };
  driver.rewrite = rejecting("void product_tiled(");
  CHECK(steps(Tune::none, {"opencl"}).starts_with("opencl blocked"));
  CHECK(steps(Tune::rapid, {"opencl"}).starts_with("opencl blocked"));

  // The program builds, but the driver gives no kernel of that name.
  driver.rewrite = [](const std::string& source) { return "#define product_tiled renamed\n" + source; };
  CHECK(steps(Tune::none, {"opencl"}).starts_with("opencl blocked"));

  driver.rewrite = rejecting("Origin origin_of(");
  const std::string fallen = steps(Tune::none, {"opencl", "cpu"});
  CHECK((mentions(fallen, "cpu ") && mentions(fallen, "(opencl: the OpenCL driver cannot build a kernel")));
  CHECK_REFUSED("Origin origin_of(", steps(Tune::none, {"opencl"}));
}

TEST_CASE("floats run on a device without 64-bit integers, and what needs those goes to the next backend") {
  PretendedDriver driver;
  driver.device.say(CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
  driver.rewrite = [](const std::string& source) { return "#define long absent\n#define ulong absent\n" + source; };
  const auto runtime = runtime_with<OpenCl>({}, {"opencl", "cpu"});
  CHECK_FALSE(mentions(checked_steps(runtime, [](Network& net) { return softmax(padded_conv(net)); }), "cpu"));
  CHECK(mentions(checked_steps(runtime, [](Network& net) { return -input(net, i64, {5}); }), "cpu"));
}

TEST_CASE("a queue profiles only for a profile, and a long run is flushed as it goes") {
  PretendedDriver driver;
  driver.device.say(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU})
      .say(CL_DEVICE_VENDOR, "ARM")
      .say(CL_DEVICE_NAME, "Mali-G78")
      .say(CL_DEVICE_EXTENSIONS, "");
  Graph g;
  Value x = g.input("x", f32, {4});
  for (int i = 0; i < 60; ++i) x = x + 1;
  g.output("y", x);
  auto net = runtime_with<OpenCl>({}).load(g, {.passes = Passes::none()});
  net.input(0).write(Floats{1, 2, 3, 4});
  net.clone().run();
  CHECK((driver.profiling_queues == 0 && driver.most_unflushed == 24));
  CHECK(net.profile(1).back().milliseconds > 0);
  CHECK((driver.profiling_queues == 1 && net.output(0).read().to<float>() == Floats{61, 62, 63, 64}));
}

TEST_CASE("runs are replayed from a command buffer, and follow their memory when it moves", "[.command-buffers]") {
  PretendedDriver driver;  // which only counts launches
  const tools::AnyRuntime runtime = runtime_with<OpenCl>({});
  const OpenCl::Device device = runtime.device<OpenCl>();
  if (!device.shared().features.command_buffers) skip_program("this device has no command buffers");
  Graph g;
  Value x = g.input("x", f32, {2});
  for (int i = 0; i < 10; ++i) x = x * 2;
  g.output("y", x);
  MemoryManager<OpenCl> arena(device);
  auto net = runtime.load(g, {.passes = Passes::none()}, arena);
  float value = 0;
  const auto launches_of_a_run = [&] {
    net.input(0).write(Floats{++value, 1});
    driver.launches = 0;
    net.run();
    CHECK(net.output(0).read().to<float>() == Floats{value * 1024, 1024});
    return driver.launches.load();
  };
  const auto check_replay = [&] {
    CHECK(launches_of_a_run() == 10);
    CHECK(launches_of_a_run() == 0);
    launches_of_a_run();
  };
  check_replay();
  net.input(0).import(TensorHandle<OpenCl>(device, f32, {2}));
  check_replay();
  arena.release();
  arena.acquire();
  check_replay();
  for (int run = 0; run < 20; ++run) net.enqueue();  // while the last is still pending
  launches_of_a_run();
}

TEST_CASE("a device whose timestamps cannot be used is profiled and tuned by the host's clock", "[slow]") {
  PretendedDriver driver;
  driver.device.say(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU})
      .say(CL_DEVICE_VENDOR, "ARM")
      .say(CL_DEVICE_NAME, "Mali-T628")
      .say(CL_DEVICE_EXTENSIONS, "");
  int measured = 0;
  const auto progress = [&](std::string_view line) { measured += line.ends_with(" us") ? 1 : 0; };
  Graph g;
  g.output("y", matmul(g.input("a", f32, {9, 16}), g.input("b", f32, {16, 16})));
  CHECK(runtime_with<OpenCl>({.tune = Tune::rapid, .progress = progress}).load(g).profile(1)[0].milliseconds > 0);
  CHECK((measured == 4 && driver.profiling_queues == 0));
}

TEST_CASE("devices that fail, are too old or are listed twice are left out, and the others are ranked fairly") {
  PretendedDriver driver;
  const auto add = [&](const auto& name, cl_uint vendor, cl_uint units) -> DeviceAnswers& {
    return driver.listed.emplace_back()
        .say(CL_DEVICE_NAME, name)
        .say(CL_DEVICE_TYPE, cl_device_type{CL_DEVICE_TYPE_GPU})
        .say(CL_DEVICE_VENDOR_ID, vendor)
        .say(CL_DEVICE_MAX_COMPUTE_UNITS, units);
  };
  add("failing", 1, 99)[CL_DEVICE_LOCAL_MEM_SIZE] = "";
  add("old", 2, 99).say(CL_DEVICE_VERSION, "OpenCL 1.1 Mesa");
  add("switched off", 3, 99).say(CL_DEVICE_AVAILABLE, cl_bool{CL_FALSE});
  add("Iris", 4, 96)
      .say(CL_PLATFORM_NAME, "Intel(R) OpenCL Graphics")
      .say(CL_DEVICE_EXTENSIONS, "cl_intel_subgroups cl_intel_device_attribute_query")
      .say(0x4254, cl_uint{16});
  add("Radeon", 5, 12);
  add("Radeon through Direct3D", 5, 99).say(CL_PLATFORM_NAME, "OpenCLOn12");
  add("Adreno through Direct3D", 6, 1).say(CL_PLATFORM_NAME, "OpenCLOn12");
  std::string listed;
  for (const OpenCl::DeviceInfo& device : OpenCl::devices())
    listed += detail::text(device.name, " ", device.compute_units, "; ");
  CHECK(listed.starts_with("Iris 6; Radeon 12; Adreno through Direct3D 1; "));
  CHECK(detail::opencl::find_device("").name == "Radeon");
}

TEST_CASE("chips that share a name and a driver version share neither programs nor tuning results", "[slow]") {
  const TemporaryFolder folder;
  PretendedDriver driver;
  const auto work_on = [&](const auto& version) {
    driver.device.say(CL_DEVICE_VERSION, version);
    int measured = 0;
    const tools::AnyRuntime runtime = runtime_with<OpenCl>(
        {.cache_dir = folder.path(), .tune = Tune::rapid, .progress = [&](std::string_view) { ++measured; }});
    Graph g;
    g.output("y", matmul(g.input("a", f32, {9, 16}), g.input("b", f32, {16, 16})));
    runtime.load(g);
    return std::pair(measured, runtime.device<OpenCl>().programs_compiled());
  };
  const auto first = work_on("OpenCL 2.0 Adreno(TM) 640");
  CHECK(std::min(first.first, first.second) > 0);
  CHECK(work_on("OpenCL 2.0 Adreno(TM) 650") == first);
  CHECK(work_on("OpenCL 2.0 Adreno(TM) 640") == std::pair(0, 0));
}

}  // namespace
}  // namespace nnrt::test
