// With MISTAKE defined this must not compile, and the error must say why: see the test in meson.build.

#include "backend/toy.hpp"
#include "nnrt/runtime/static_executor.hpp"

#ifdef MISTAKE
constexpr std::int64_t features = 1350;
#else
constexpr std::int64_t features = 1352;
#endif

constexpr void classifier(nnrt::Graph& g) {
  g.output("y", softmax(dense(g.input("x", nnrt::f32, {1, 1352}), g.parameter("w", nnrt::f32, {10, features}))));
}
static_assert(nnrt::StaticExecutor<classifier, Toy>::steps == 2);
