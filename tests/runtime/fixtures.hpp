#pragma once

#include <string>
#include <vector>

#include "operators/operands.hpp"
#include "support/guarded.hpp"

namespace nnrt::test {

using Floats = std::vector<float>;

/// For `small_cnn`.
inline LoadOptions images(std::int64_t count) { return {.shapes = {{"x", {count, 6, 5, 8}}}}; }

/// Calls `f.operator()<B>(runtime)` for each backend of the build, on a runtime of that backend alone.
template <class F>
void on_each_backend(F f) {
  tools::AllBackends::for_each([&]<class B>() {
    if (!is_selected(B::name)) return;
    INFO("on " << B::name);
    f.template operator()<B>(runtime_of(B::name));
  });
}

/// y = 2 x + 1.
inline Model affine(const Shape& shape) {
  Graph g;
  g.output("y", g.input("x", f32, shape) * 2 + 1);
  return g;
}

/// Two convolutions on [batch, 6, width, 8].
inline Model small_cnn() {
  const Tensor first = random_tensor({f32, {16, 3, 3, 8}}, 1);
  const Tensor second = random_tensor({f32, {8, 1, 1, 16}}, 2);
  const Tensor scale = random_tensor({f32, {16}}, 3);
  const auto body = [=](Network& net, std::span<const Value> inputs) {
    const Value hidden = relu(conv2d(inputs[0], net.constant(first), {.padding = 1}) * net.constant(scale));
    return std::vector{conv2d(net.graph.name(hidden, "hidden"), net.constant(second))};
  };
  return {{{"x", f32, Shape{-1, 6, -1, 8}}}, {{"y"}}, body};
}

/// Runs `executor`, which is `model` at its present shapes, on seeded input, and gives its error.
template <class Executor>
double error_against(const Model& model, Executor& executor, unsigned seed = 0) {
  const Tensor x = random_tensor({f32, executor.input(0).shape()}, seed);
  executor.input(0).write(x);
  executor.run();
  return difference(executor.output(0).read(), reference(model.build({{{"x", x.shape()}}}), {{"x", x}})[0]);
}

}  // namespace nnrt::test
