#include <future>
#include <numeric>
#include <vector>

#include "nnrt/backends/gles/epilogue.hpp"
#include "nnrt/backends/gles/library.hpp"
#include "runtime/fixtures.hpp"
#include "support/files.hpp"

namespace {

/// While this is set, EGL acts as a driver that has no contexts without a surface.
bool egl_needs_surfaces = false;
int shaders_compiled = 0;

template <auto Self>
auto drivers_own(nnrt::detail::SharedLibrary& library, const char* name) {
  return reinterpret_cast<decltype(Self)>(library.find(name));
}

}  // namespace

const char* eglQueryString(EGLDisplay display, EGLint what) {
  if (egl_needs_surfaces && display != EGL_NO_DISPLAY && what == EGL_EXTENSIONS) return "";
  return drivers_own<eglQueryString>(nnrt::detail::gles::egl_library(), "eglQueryString")(display, what);
}

EGLBoolean eglMakeCurrent(EGLDisplay display, EGLSurface draw, EGLSurface read, EGLContext context) {
  if (egl_needs_surfaces && context != EGL_NO_CONTEXT && draw == EGL_NO_SURFACE) return EGL_FALSE;
  return drivers_own<eglMakeCurrent>(nnrt::detail::gles::egl_library(), "eglMakeCurrent")(display, draw, read, context);
}

GLuint glCreateShaderProgramv(GLenum type, GLsizei count, const GLchar* const* texts) {
  ++shaders_compiled;
  return drivers_own<glCreateShaderProgramv>(nnrt::detail::gles::gles_library(), "glCreateShaderProgramv")(type, count,
                                                                                                           texts);
}

namespace nnrt::test {
namespace {

TEST_CASE("a device is chosen by name, and GPUs come first") {
  const std::vector<Gles::DeviceInfo> devices = Gles::devices();
  REQUIRE(!devices.empty());
  CHECK(std::ranges::is_partitioned(devices, &Gles::DeviceInfo::gpu));
  CHECK(Gles::Device().name() == devices.front().name);
  CHECK(Gles::Device({.device = devices.back().name}).name() == devices.back().name);
  CHECK_REFUSED("no OpenGL ES device matches 'abacus'", Gles::Device({.device = "abacus"}));
}

TEST_CASE("the user's own context and buffer are used, and the context stays current") {
  const Gles::Device other;
  const auto theirs = TensorHandle<Gles>(runtime_of("gles").device<Gles>(), f32, {4});
  const detail::gles::Current current(other.display(), other.context());
  const Floats values{0, 0, 0, 0, 1, 2, 3, 4};
  GLuint buffer = 0;
  glGenBuffers(1, &buffer);
  glBindBuffer(GL_SHADER_STORAGE_BUFFER, buffer);
  glBufferData(GL_SHADER_STORAGE_BUFFER, 32, values.data(), GL_STATIC_DRAW);
  {
    auto net = runtime_with<Gles>({.display = other.display(), .context = other.context()}).load(affine({4}));
    CHECK_REFUSED("not aligned", net.input(0).import(Address<Gles>{{buffer}, 4}));
    CHECK_REFUSED("16 are needed", net.input(0).import(Address<Gles>{{buffer}, 32}));
    CHECK_REFUSED("has no buffer", net.input(0).import(Address<Gles>{{buffer + 1000}}));
    CHECK_REFUSED("another context", net.input(0).import(theirs));
    net.input(0).import(Address<Gles>{{buffer}, 16});
    net.run();
    CHECK(net.output(0).read().to<float>() == Floats{3, 5, 7, 9});
    const auto elsewhere = [&] { return error_of([&] { net.output(0).read(); }); };
    CHECK(std::async(std::launch::async, elsewhere).get() == "the GL context is current on another thread");
  }
  theirs.read();
  CHECK((eglGetCurrentContext() == other.context() && glIsBuffer(buffer) == GL_TRUE));
}

/// Whether a new runtime gets a small network right.
bool runs_on_gles(const Gles::Options& options) {
  auto net = runtime_with<Gles>(options).load(affine({4}));
  net.input(0).write(Floats{1, 2, 3, 4});
  net.run();
  return net.output(0).read().to<float>() == Floats{3, 5, 7, 9};
}

TEST_CASE("a driver that needs a surface is given a pbuffer") {
  egl_needs_surfaces = true;
  const std::string error = error_of([] { CHECK(runs_on_gles({})); });
  egl_needs_surfaces = false;
  CHECK(error == "");
}

TEST_CASE("shaders are cached on disk, and one that the driver rejects is compiled again") {
  const TemporaryFolder folder;
  const auto compiled = [&] {
    shaders_compiled = 0;
    CHECK(runs_on_gles({.cache_dir = folder.path()}));
    return shaders_compiled;
  };
  CHECK(compiled() == 1);
  CHECK(compiled() == 0);
  const std::filesystem::path path = *std::filesystem::directory_iterator(folder / "programs");
  const std::string file = read_text(path);
  std::string_view rest = file;
  write_text(path, detail::StoredProgram{detail::StoredProgram::take(rest)->key, "from another driver"}.bytes());
  CHECK(compiled() == 1);
  CHECK(compiled() == 0);
}

TEST_CASE("what it lacks falls to the next backend, with the reason") {
  const Build build = [](Network& net) { return relu(cumulative_sum(softmax(input(net, f32, {3, 8})), 1)); };
  Network network;
  network.graph.output("y", build(network));
  CHECK_REFUSED("gles: it has no cumsum", runtime_of("gles").load(network));
  auto net = runtime_with<Gles>({}, {"gles", "cpu"}).load(network);
  const std::vector<StepInfo> steps = net.steps();
  const auto sums = std::ranges::find(steps, "cumsum", &StepInfo::op);
  REQUIRE(sums != steps.end());
  CHECK((steps[0].backend == "gles" && sums->backend == "cpu" && sums->refusals == "gles: it has no cumsum"));
  const Weights inputs = inputs_for(network);
  net.input(0).write(inputs.begin()->second);
  net.run();
  CHECK(difference(net.output(0).read(), reference(network, inputs)[0]) < 2e-5);
}

TEST_CASE("glsl/functions.comp defines every function of floats, and a missing one is refused by name") {
  for (const FunctionInfo& function : std::span(detail::functions).subspan(static_cast<int>(Fn::select) + 1)) {
    if (function.domain == FunctionInfo::integer) continue;
    CHECK(std::string(detail::gles::refuse_function(function.name, f32)) == "");
  }
  CHECK(std::string(detail::gles::refuse_function("unheard_of", f32)) ==
        "it has no unheard_of of f32; define fn_unheard_of(float ...) in glsl/functions.comp");
  CHECK(std::string(detail::gles::refuse_function("abs", i32)) == "it has no abs of i32");
}

TEST_CASE("a tensor larger than a shader may reach is refused") {
  CHECK_REFUSED("is too large for",
                runtime_of("gles").load(affine({runtime_of("gles").device<Gles>().max_allocation() / 4 + 1})));
}

TEST_CASE("more work-groups than one axis is sure to allow") {
  constexpr std::int64_t size = 2901;  // odd, so that each element is an item
  Graph g;
  g.output("y", g.input("a", f32, {size, 1}) * size + g.input("b", f32, {size}));
  auto net = runtime_of("gles").load(g);
  Floats counts(size);
  std::iota(counts.begin(), counts.end(), 0.0F);
  for (auto operand : net.inputs()) operand.write(counts);
  net.run();
  std::int64_t next = 0;
  std::int64_t wrong = 0;
  for (const float value : net.output(0).map<const float>()) wrong += value != static_cast<float>(next++);
  CHECK((next == size * size && wrong == 0));
}

TEST_CASE("halves are stored in whole vectors, and beside their neighbours") {
  for (const std::int64_t channels : {8, 7}) {
    const Build build = [=](Network& net) {
      const Value x = relu(conv2d(input(net, f32, {1, 9, 9, 4}), constant(net, f32, {channels, 3, 3, 4})));
      const Value y = conv2d(x, constant(net, f32, {channels, 3, 3, 1}), {.padding = 1, .groups = channels});
      const Value both = max_pool(concat({x, y + x}, -1));
      return dense(flatten(both), constant(net, f32, {5, both.shape().elements()}));
    };
    check(build, {.only = "gles", .precision = Precision::fp16});
  }
}

TEST_CASE("bytes are cast and masks applied on the device") {
  Network network;
  const Value pixels = cast(input(network, u8, {5, 7}), f32) + cast(input(network, i16, {7}), f32);
  network.graph.output("y", dropout(pixels, 0.5F, 1).value);
  auto net = runtime_of("gles").load(network);
  const Weights inputs = inputs_for(network);
  for (auto operand : net.inputs()) operand.write(inputs.at(operand.name()));
  net.run();
  CHECK(net.output(0).read() == reference(network, inputs)[0]);
}

}  // namespace
}  // namespace nnrt::test
