#pragma once

#include <array>
#include <nnrt/runtime/static_executor.hpp>
#include <vector>

constexpr void network(nnrt::Graph& g) { g.output("y", relu(g.input("x", nnrt::f32, {3}) * 2 - 3)); }

/// A compile-time graph instantiates only the workloads that it uses, which keeps these programs quick to build.
template <class Backend>
bool runs_on() {
  nnrt::StaticExecutor<network, Backend> net(typename Backend::Device(), {});
  net.input(0).write(std::array{1.0F, 2.0F, 3.0F});
  net.run();
  return net.output(0).read().template to<float>() == std::vector{0.0F, 1.0F, 3.0F};
}
