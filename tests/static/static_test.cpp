#include "nnrt/backends/cpu.hpp"
#ifdef NNRT_WITH_OPENCL
#include "nnrt/backends/opencl.hpp"
#endif
#ifdef NNRT_WITH_GLES
#include "nnrt/backends/gles.hpp"
#endif

#include "nnrt/runtime/static_executor.hpp"
#include "support/guarded.hpp"

namespace nnrt::test {
namespace {

constexpr void classifier(Graph& g) {
  const Value x = to_channels_last(g.input("image", f32, {2, 3, 14, 14}));
  const Value y = conv2d(x, g.parameter("w1", f32, {8, 3, 3, 3}), {.stride = 2}) * g.parameter("scale", f32, {8});
  const Value scores = softmax(dense(flatten(relu(y)), g.parameter("w2", f32, {10, 288})));
  const Value total = g.state("total", f32, {2, 10});
  g.update(total, total + scores);
  g.output("scores", scores * 2 - total);
}

static_assert(StaticExecutor<classifier, Cpu>::steps == 6);
static_assert(StaticExecutor<classifier, Cpu>::arena_bytes <= 7 * 1024);

TEST_CASE("the static and the run-time executor give the same bits") {
  const Weights weights{{"w1", random_tensor({f32, {8, 3, 3, 3}}, 1)},
                        {"scale", random_tensor({f32, {8}}, 2)},
                        {"w2", random_tensor({f32, {10, 288}}, 3)}};
  Network network({}, weights);
  classifier(network.graph);
  tools::AllBackends::for_each([&]<class B>() {
    if constexpr (Implements<B, op::Conv>) {
      if (!is_selected(B::name)) return;
      const tools::AnyRuntime& runtime = runtime_of(B::name);
      StaticExecutor<classifier, B> fixed(runtime, weights);
      auto loaded = runtime.load(network);
      CHECK(loaded.steps().size() == fixed.steps);
      for (unsigned run = 0; run < 3; ++run) {
        const Tensor image = random_tensor({f32, {2, 3, 14, 14}}, run);
        fixed.input("image").write(image);
        loaded.input("image").write(image);
        fixed.run();
        loaded.run();
        CHECK(fixed.output(0).read() == loaded.output(0).read());
        if (run == 0)
          CHECK(difference(fixed.output(0).read(),
                           reference(network, {{"image", image}, {"total", Tensor(f32, {2, 10})}})[1]) < 1e-5);
      }
    }
  });
}

/// A hundred nodes: the size that is promised to compile with default flags.
constexpr void deep(Graph& g) {
  Value x = g.input("x", f32, {1, 8, 8, 8});
  while (g.size() < 100)
    x = relu(conv2d(x, g.parameter("w", f32, {8, 3, 3, 8}), {.padding = 1, .bias = g.parameter("b", f32, {8})}) + x);
  g.output("y", x);
}
static_assert(StaticExecutor<deep, Cpu>::steps == 17 && StaticExecutor<deep, Cpu>::arena_bytes == 2 * 2048);

}  // namespace
}  // namespace nnrt::test
