#include <future>
#include <vector>

#include "runtime/fixtures.hpp"

namespace nnrt::test {
namespace {

TEST_CASE("load names what is wrong with the inputs") {
  const auto& runtime = runtime_of("cpu");
  CHECK_REFUSED("the input 'x' has open sizes [-1, 6, -1, 8]", runtime.load(small_cnn()));
  CHECK_REFUSED("must be f32[-1, 6, -1, 8], not f32[1, 7, 5, 8]",
                runtime.load(small_cnn(), {.shapes = {{"x", {1, 7, 5, 8}}}}));
  CHECK_REFUSED("no input 'y'; its inputs are 'x'", runtime.load(small_cnn(), {.shapes = {{"y", {1}}}}));
  CHECK_REFUSED("there is no backend 'cuda'", tools::AllBackends::runtime({"cuda"}));
  Graph g;
  g.output("y", g.input("x", f32, {4}) + g.parameter("bias", f32, {4}));
  CHECK_REFUSED("the weights have no tensor 'bias'", runtime.load(g));
  CHECK_REFUSED("'bias' is f32[5], but the graph needs f32[4]", runtime.load({g, {{"bias", Tensor(f32, {5})}}}));
}

TEST_CASE("reshape keeps handles, grows the arena only when it must, and survives a refusal") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    const Model model = small_cnn();
    auto net = runtime.load(model, images(1));
    const auto y = net.output(0);
    std::vector<std::int64_t> sizes;
    for (const Shape& shape : {Shape{1, 6, 5, 8}, Shape{3, 6, 11, 8}, Shape{2, 6, 7, 8}, Shape{1, 6, 5, 8}}) {
      net.reshape({{{"x", shape}}});
      CHECK(y.shape() == shape);
      CHECK(error_against(model, net) < 1e-5);
      sizes.push_back(net.template memory<B>().bytes());
    }
    CHECK((sizes[0] < sizes[1] && sizes[1] == sizes[3]));
    CHECK_REFUSED("must be", net.reshape({{{"x", {1, 7, 5, 8}}}}));
    net.input(0).import(TensorHandle<B>(runtime.device<B>(), f32, {1, 6, 5, 8}));
    CHECK_REFUSED("unimport() it first", net.reshape({{{"x", {2, 6, 5, 8}}}}));
    CHECK(error_against(model, net, 1) < 1e-5);
  });
}

TEST_CASE("neither reshape nor clone reads the weights again") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    const auto product = [](const Tensor& weights) {
      const auto body = [=](Network& net, std::span<const Value> x) {
        return std::vector{dense(x[0], net.constant(weights))};
      };
      return Model({{"x", f32, Shape{-1, 32}}}, {{"y"}}, body);
    };
    Tensor weights = random_tensor({f32, {64, 32}}, 1);
    const Model unchanged = product(weights.copy());
    auto net = runtime.load(product(weights), {.shapes = {{"x", {24, 32}}}});
    std::ranges::fill(weights.values<float>(), 0.0F);  // which only a second upload would notice
    net.reshape({{{"x", {48, 32}}}});
    auto clone = net.clone();
    CHECK(error_against(unchanged, net) < 1e-5);
    CHECK(error_against(unchanged, clone) < 1e-5);
  });
}

TEST_CASE("state persists across runs until reset") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    Graph g;  // Fibonacci's numbers: each state takes a value that the other is about to lose.
    const Value a = g.state("a", f32, {1});
    const Value b = g.state("b", f32, {1}, 1);
    g.update(a, b);
    g.update(b, a + b);
    g.output("y", b);
    auto net = runtime.load(g);
    const auto next = [&] {
      net.run();
      return net.output(0).read().template to<float>()[0];
    };
    CHECK((net.inputs().empty() && net.outputs().size() == 1));
    CHECK(Floats{next(), next(), next(), next(), next()} == Floats{1, 1, 2, 3, 5});
    net.profile(2);
    CHECK(next() == 8);
    net.reset();
    CHECK(Floats{next(), next(), next()} == Floats{1, 1, 2});
  });
}

TEST_CASE("an output can be named as an input's next value") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    auto net = runtime.load(affine({1}), {.states = {{"x", "y"}}});
    for (int run = 0; run < 3; ++run) net.enqueue();
    CHECK(net.output(0).read().template to<float>() == Floats{7});
  });
}

TEST_CASE("a named value can be an extra output") {
  LoadOptions options = images(1);
  options.extra_outputs = {"hidden"};
  auto net = runtime_of("cpu").load(small_cnn(), options);
  CHECK(error_against(small_cnn(), net) < 1e-5);
  CHECK(net.output("hidden").shape() == Shape{1, 6, 5, 16});
  CHECK(std::ranges::min(net.output("hidden").read().to<float>()) == 0);
  options.extra_outputs = {"absent"};
  CHECK_REFUSED("no value named 'absent'", runtime_of("cpu").load(small_cnn(), options));
}

TEST_CASE("a model can be called inside a larger graph") {
  const Build build = [](Network& net) {
    const Value pixels = cast(input(net, u8, {1, 6, 5, 8}), f32) / 255;
    return softmax(affine({1, 6, 5, 8}).call(net, {small_cnn().call(net, {pixels})[0]})[0]);
  };
  check(build);
  CHECK(steps_of(build) == "elementwise+cast+div conv+max conv+add softmax");
}

TEST_CASE("clones and separate runtimes give right answers on eight threads") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    const Model model = small_cnn();
    const tools::AnyRuntime other = tools::AllBackends::runtime({std::string(B::name)});
    const std::array originals{runtime.load(model, images(1)), other.load(model, images(1))};
    std::vector<std::future<double>> errors;
    for (unsigned thread = 0; thread < 8; ++thread) {
      errors.push_back(std::async(std::launch::async, [&, thread] {
        auto net = originals[thread % 2].clone();
        double worst = 0;
        for (unsigned run = 0; run < 6; ++run) {
          if (run == 3) net.reshape({{{"x", {2, 6, 60 + thread, 8}}}});
          worst = std::max(worst, error_against(model, net, 8 * run + thread));
        }
        return worst;
      }));
    }
    for (auto& error : errors) CHECK(error.get() < 1e-5);
  });
}

TEST_CASE("an executor outlives its runtime and its model") {
  auto net = tools::AllBackends::runtime({"cpu"}).load(small_cnn(), images(1));
  auto moved = std::move(net);
  CHECK(error_against(small_cnn(), moved) < 1e-5);
}

TEST_CASE("a profile names each layer, with its work and its time") {
  on_each_backend([]<class B>(const tools::AnyRuntime& runtime) {
    Graph g;
    g.label("projection");
    const Value y = matmul(g.input("a", f32, {3, 5}), g.input("b", f32, {5, 7}));
    g.label("activation");
    g.output("y", relu(y));
    auto net = runtime.load(g);
    for (auto input : net.inputs()) input.write(Tensor(f32, input.shape()));
    const std::vector<StepInfo> steps = net.profile(3);
    REQUIRE(steps.size() == 1);
    CHECK((steps[0].layer == "projection" && steps[0].fused == "max" && steps[0].backend == B::name));
    CHECK((steps[0].operations == 2 * 3 * 5 * 7 && steps[0].bytes == 4 * (15 + 35 + 21) && steps[0].milliseconds > 0));
  });
}

}  // namespace
}  // namespace nnrt::test
