#include <filesystem>
#include <fstream>
#include <future>
#include <vector>

#include "runtime/fixtures.hpp"
#include "support/files.hpp"

namespace nnrt::test {
namespace {

/// How many programs a new runtime compiles to run a small network.
int compiled_with(const OpenCl::Options& options) {
  const auto runtime = runtime_with<OpenCl>(options);
  auto net = runtime.load(affine({4}));
  net.input(0).write(Floats{1, 2, 3, 4});
  net.run();
  const bool right = net.output(0).read().to<float>() == Floats{3, 5, 7, 9};
  return right ? runtime.device<OpenCl>().programs_compiled() : -1;
}

TEST_CASE("without a device, a runtime goes on with the next backend and says so") {
  CHECK_REFUSED("no OpenCL device matches 'Voodoo'", runtime_with<OpenCl>({.device = "Voodoo"}));
  const auto runtime = runtime_with<OpenCl>({.device = "Voodoo"}, {"opencl", "cpu"});
  CHECK((!runtime.has<OpenCl>() && runtime.missing().starts_with("opencl: no OpenCL device matches")));
  auto net = runtime.load(small_cnn(), images(1));
  CHECK(error_against(small_cnn(), net) < 1e-5);
}

TEST_CASE("a node falls to the next backend with a reason, and nothing falls to one that is not listed") {
  const auto runtime = runtime_with<OpenCl>({}, {"opencl", "cpu"});
  runtime.device<Cpu>().define("scale", [](std::span<const Tensor> in, Tensor& out, std::span<const float> attributes) {
    std::ranges::transform(in[0].values<float>(), out.values<float>().begin(),
                           [&](float x) { return x * attributes[0]; });
  });
  Graph g;
  const Value x = transpose(g.input("x", f32, {2, 2}) + 1, {1, 0});
  g.output("y", custom("scale", {x}, x.type(), {10}) + x);
  const auto plan_and_answer = [&] {
    auto net = runtime.load(g);
    net.input(0).write(Floats{1, 2, 3, 4});
    net.run();
    CHECK(net.output(0).read().to<float>() == Floats{22, 44, 33, 55});
    std::string plan;
    for (const StepInfo& step : net.steps()) plan += detail::text(step.op, "@", step.backend, "(", step.refusals, ") ");
    return plan;
  };
  CHECK(plan_and_answer() ==
        "elementwise@opencl() copy@opencl() transfer@cpu() custom@cpu(opencl: no code was defined for 'scale') "
        "transfer@opencl() elementwise@opencl() ");
  CHECK_REFUSED("no listed backend takes the custom", runtime_with<OpenCl>({}).load(g));

  runtime.device<OpenCl>().define("scale", {"scale", R"(
    void scale(global const float* x, global float* y, int count, float8 attributes) {
      if (get_global_id(0) < count) y[get_global_id(0)] = x[get_global_id(0)] * attributes.s0;
    })"});
  CHECK(plan_and_answer() == "elementwise@opencl() copy@opencl() custom@opencl() elementwise@opencl() ");
  runtime.device<OpenCl>().define("scale", {"scale", "this is not OpenCL"});
  CHECK(plan_and_answer().find("custom@cpu(opencl: the OpenCL driver cannot build a kernel") != std::string::npos);
  const auto alone = runtime_with<OpenCl>({});
  alone.device<OpenCl>().define("scale", {"scale", "this is not OpenCL"});
  CHECK_REFUSED("cannot build a kernel", alone.load(g));
}

TEST_CASE("a runtime works on the user's queue and buffers, and refuses those of another context") {
  const OpenCl::Device mine;
  auto net = runtime_with<OpenCl>({.queue = mine.queue()}).load(affine({4}));
  const cl::Buffer buffer(mine.context(), CL_MEM_READ_WRITE, 64);
  CHECK_REFUSED("not aligned to 16 bytes", net.input(0).import(Address<OpenCl>{buffer, 4}));
  CHECK_REFUSED("has 0 bytes, but 16 are needed", net.input(0).import(Address<OpenCl>{buffer, 64}));
  CHECK_REFUSED("another context", net.input(0).import(Address<OpenCl>{OpenCl::Device().allocate(64)}));
  CHECK_REFUSED("without a copy", net.input(0).import(TensorHandle<Cpu>(Cpu::Device(), f32, {4})));
  net.input(0).import(Address<OpenCl>{buffer, 16});
  net.output(0).import(Address<OpenCl>{buffer, 48});
  Floats values{1, 2, 3, 4};
  mine.queue().enqueueWriteBuffer(buffer, CL_FALSE, 16, 16, values.data());
  net.enqueue();
  mine.queue().enqueueReadBuffer(buffer, CL_TRUE, 48, 16, values.data());
  CHECK(values == Floats{3, 5, 7, 9});
}

TEST_CASE("a run waits for its events, so an upload can overlap the run before it") {
  const auto& runtime = runtime_of("opencl");
  auto net = runtime.load(affine({4}));
  TensorHandle<OpenCl> next(runtime.device<OpenCl>(), f32, {4});
  cl::UserEvent gate(runtime.device<OpenCl>().context());
  const Floats second{5, 6, 7, 8};
  net.input(0).write(Floats{1, 2, 3, 4});
  const cl::Event uploaded = next.write_async(second, gate);
  net.run();  // not held up by the upload that is waiting
  CHECK(net.output(0).read().to<float>() == Floats{3, 5, 7, 9});
  net.input(0).import(next);
  net.enqueue(uploaded);
  const cl::Event done = net.record<OpenCl>();
  CHECK(done.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() != CL_COMPLETE);
  gate.setStatus(CL_COMPLETE);
  done.wait();
  CHECK(net.output(0).read().to<float>() == Floats{11, 13, 15, 17});
}

TEST_CASE("a large tensor survives the way to the device and back") {
  const Tensor sent = random_tensor({u8, {5'000'001}}, 1);
  TensorHandle<OpenCl> handle(runtime_of("opencl").device<OpenCl>(), u8, sent.shape());
  handle.write(sent);
  CHECK(handle.read() == sent);
}

TEST_CASE("a new batch size or width builds no program for the same variants") {
  const auto first_by_name = [](std::string_view, std::span<const std::string> names) {
    return static_cast<std::size_t>(std::ranges::min_element(names) - names.begin());
  };
  const auto runtime = runtime_with<OpenCl>({.choose = first_by_name});
  const Model model = small_cnn();
  auto net = runtime.load(model, images(1));
  const int programs = runtime.device<OpenCl>().programs_compiled();
  for (const Shape& shape : {Shape{3, 6, 5, 8}, Shape{1, 6, 23, 8}}) {
    net.reshape({{{"x", shape}}});
    CHECK(error_against(model, net) < 1e-5);
  }
  CHECK(runtime.device<OpenCl>().programs_compiled() == programs);
}

TEST_CASE("programs are cached on disk, and a damaged or stale entry is rebuilt") {
  const TemporaryFolder folder;
  auto racing = std::async(std::launch::async, compiled_with, OpenCl::Options{.cache_dir = folder.path()});
  CHECK(compiled_with({.cache_dir = folder.path()}) + racing.get() >= 1);
  CHECK(compiled_with({.cache_dir = folder.path()}) == 0);

  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder / "programs"), {});
  REQUIRE(files.size() == 1);
  const std::string whole = read_text(files[0]);
  std::string flipped = whole;
  flipped.back() ^= 1;
  const std::string stale = detail::StoredProgram{"another driver", "binary"}.bytes();
  for (const std::string& damaged : {whole.substr(0, whole.size() / 2), flipped, stale}) {
    write_text(files[0], damaged);
    CHECK(compiled_with({.cache_dir = folder.path()}) == 1);
  }
  CHECK(compiled_with({.cache_dir = folder.path()}) == 0);
}

TEST_CASE("programs can be shipped as bytes") {
  const auto runtime = runtime_with<OpenCl>({});
  runtime.load(affine({4}));
  std::vector<std::byte> programs = runtime.device<OpenCl>().export_programs();
  CHECK(compiled_with({.programs = programs}) == 0);
  programs.pop_back();
  CHECK_REFUSED("the shipped programs are damaged", runtime_with<OpenCl>({.programs = programs}));
}

TEST_CASE("the stored program format is that of version 1") {
  using namespace std::string_literals;
  const std::string bytes = "nnrt-program-1\n\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\x4b\x57\x41\x05\x19\xa2\x1f\xe7"s + "abc";
  CHECK(detail::StoredProgram{"a", "bc"}.bytes() == bytes);
}

TEST_CASE("the tuner measures once, and its file is obeyed and kept") {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder / "tuning.json";
  write_text(file, R"({"version": 1, "devices": {"another card": {"a problem": {"variant": "theirs"}}}})");
  int measured = 0;
  const auto kernel_after = [&](Tune tune) {
    const auto progress = [&](std::string_view line) { measured += line.ends_with(" us") ? 1 : 1000; };
    Graph g;
    g.output("y", matmul(g.input("a", f32, {9, 16}), g.input("b", f32, {16, 16})));
    return runtime_with<OpenCl>({.cache_dir = folder.path(), .tune = tune, .progress = progress})
        .load(g)
        .steps()[0]
        .kernel.kernel;
  };
  const std::string tuned = kernel_after(Tune::rapid);
  CHECK(measured == 4);
  CHECK((kernel_after(Tune::rapid) == tuned && kernel_after(Tune::none) == tuned && measured == 4));

  std::string contents = read_text(file);
  CHECK(contents.find("theirs") != std::string::npos);
  const std::string variant = tuned.substr(0, tuned.find(' '));
  write_text(file, "\xef\xbb\xbf" + contents.replace(contents.find(variant), variant.size(), "withdrawn") + "\r\n");
  CHECK_FALSE(kernel_after(Tune::none).starts_with("withdrawn"));
  write_text(file, R"({"version": 2, "devices": {}})");
  CHECK_REFUSED("has the version 2", kernel_after(Tune::none));
  write_text(file, R"({"version": 1, "devices": {"card": {"problem": 7}}})");
  CHECK_REFUSED("has no variant for 'problem'", kernel_after(Tune::none));
}

}  // namespace
}  // namespace nnrt::test
