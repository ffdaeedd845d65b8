// Runs one network on the toy backend with the CPU behind it, and on the CPU alone.

#include <array>
#include <cstdio>

#include "backend/toy.hpp"
#include "nnrt/backends/cpu.hpp"
#include "nnrt/runtime/runtime.hpp"

int main() try {
  nnrt::Graph g;
  const nnrt::Value weights = g.literal({2, 3}, std::array{1.0F, -2.0F, 0.5F, 3.0F, 0.25F, -1.0F});
  g.output("y", softmax(relu(matmul(transpose(g.input("x", nnrt::f32, {2, 2}), {1, 0}), weights))));

  int on_toy = 0;
  const auto answer = [&](const std::vector<std::string>& backends) {
    auto net = nnrt::Runtime<Toy, nnrt::Cpu>(backends, {}, {}).load(g);
    net.input(0).write(std::array{0.1F, 0.2F, -0.3F, 0.4F});
    net.run();
    for (const nnrt::StepInfo& step : net.steps()) {
      std::printf("%-12s on %s  %s\n", step.op.c_str(), step.backend.c_str(), step.refusals.c_str());
      on_toy += step.backend == Toy::name && step.op != "transfer" ? 1 : 0;
    }
    std::puts("");
    return net.output(0).read().to<float>();
  };
  const std::vector<float> mixed = answer({"toy", "cpu"});
  const bool same =
      std::ranges::equal(mixed, answer({"cpu"}), [](float a, float b) { return std::abs(a - b) < 1e-6F; });
  std::printf("The toy ran %d steps, and the answers %s.\n", on_toy, same ? "agree" : "differ");
  return same && on_toy == 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "backend: %s\n", error.what());
  return 1;
}
