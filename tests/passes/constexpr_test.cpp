#include "nnrt/graph/layers.hpp"
#include "nnrt/passes/fuse_elementwise.hpp"
#include "nnrt/passes/passes.hpp"
#include "nnrt/runtime/scheduler.hpp"

// These tests pass when this file compiles.

namespace nnrt::test {
namespace {

constexpr Graph block() {
  Graph g;
  const Value x = to_channels_last(g.input("x", f32, {1, 8, 9, 9}));
  const Value y = conv2d(pad(x, {0, 1, 1, 0}, {0, 1, 1, 0}), g.parameter("w", f32, {8, 3, 3, 8}), {.stride = 2});
  const Value scaled =
      to_channels_first(y) * g.parameter("scale", f32, {8, 1, 1}) + g.parameter("shift", f32, {8, 1, 1});
  g.output("y", softmax(flatten(max_pool(to_channels_last(relu(scaled))))));
  return g;
}

// The graph and its shape rules.
static_assert([] {
  const Graph g = block();
  return !g.error() && g[g.outputs()[0].node].type == TensorType{f32, {1, 32}};
}());
static_assert([] {
  Graph g;
  matmul(g.input("a", f32, {2, 3}), g.input("b", f32, {4, 5}));
  return std::string_view(g.error()).starts_with("inner sizes differ: [2, 3] x [4, 5]");
}());

// Fusion and the schedule: a transposing copy, the convolution with all its epilogue, the pooling and the softmax.
static_assert([] {
  Graph g = block();
  detail::GraphEditor(g).tidy();
  detail::simplify(g, {});
  detail::fuse_elementwise(g, [](Value) { return true; });
  const Capabilities views{.views = true};
  const detail::Schedule schedule = detail::make_schedule(g, {{&views, 1}});
  return schedule.steps.size() == 4 && g.terms(schedule.steps[1].node).back().fn == Fn::max;
}());

// The planners.
constexpr Block chain[] = {{128, 0, 1}, {256, 1, 2}, {64, 2, 3}, {192, 3, 4}};
static_assert(live_bytes(chain) == 384);
static_assert(plan_arena(chain, 1 << 20).bytes() == 384 && !validate(plan_arena(chain, 1 << 20), chain, 64));
static_assert(plan_arena(chain, 256).buffers.size() == 2 && !validate(plan_arena(chain, 256), chain, 64));
static_assert(plan_blobs(chain, 1 << 20).bytes() == 256 + 128 && plan_without_reuse(chain, 1 << 20).bytes() == 640);

}  // namespace
}  // namespace nnrt::test
