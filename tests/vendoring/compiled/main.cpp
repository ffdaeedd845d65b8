// Uses two of the compiled libraries, and so links no other.

#include <cstdio>
#include <nnrt/backends/cpu.hpp>
#include <nnrt/io/safetensors.hpp>
#include <nnrt/runtime/runtime.hpp>
#include <vector>

#ifndef NNRT_COMPILED
#error "the target must define this"
#endif

bool errors_cross_libraries() try {
  nnrt::read_safetensors("absent");
  return false;
} catch (const nnrt::Error& error) {
  return error.code() == nnrt::ErrorCode::io;
}

int main() {
  nnrt::Graph graph;
  graph.output("y", relu(graph.input("x", nnrt::f32, {3}) * 2 - 3));
  const nnrt::Runtime<nnrt::Cpu> runtime;
  auto net = runtime.load(graph);
  net.input(0).write(std::vector{1.0F, 2.0F, 3.0F});
  net.run();
  std::puts(runtime.device<nnrt::Cpu>().name().c_str());
  return net.output(0).read().to<float>() == std::vector{0.0F, 1.0F, 3.0F} && errors_cross_libraries() ? 0 : 1;
}
