// With MISTAKE defined this must not compile, and the error must say why: see the test in meson.build.

#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/runtime/static_executor.hpp"

#ifdef MISTAKE
constexpr void mistaken(nnrt::Graph& g) {
  g.output("y", softmax(dense(g.input("x", nnrt::f32, {1, 1352}), g.parameter("w", nnrt::f32, {10, 1350}))));
}
static_assert(nnrt::StaticExecutor<mistaken, nnrt::Cpu>::steps == 2);
#endif
