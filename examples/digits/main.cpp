// Reads handwritten digits with a network that the compiler checks, fuses and plans. train.py makes its weights.

#include <cstdio>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/io/safetensors.hpp"
#include "nnrt/runtime/static_executor.hpp"

constexpr void digits(nnrt::Graph& g) {
  using nnrt::f32;
  auto x = g.input("image", f32, {1, 8, 8, 1});
  x = relu(conv2d(x, g.parameter("w1", f32, {16, 3, 3, 1}), {.padding = 1, .bias = g.parameter("b1", f32, {16})}));
  x = relu(conv2d(x, g.parameter("w2", f32, {32, 3, 3, 16}),
                  {.stride = 2, .padding = 1, .bias = g.parameter("b2", f32, {32})}));
  g.output("scores", softmax(dense(flatten(x), g.parameter("w3", f32, {10, 512}), g.parameter("b3", f32, {10}))));
}

using Digits = nnrt::StaticExecutor<digits, nnrt::Cpu>;
static_assert(Digits::steps == 4 && Digits::arena_bytes <= 8 * 1024);

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: digits digits.safetensors\n", stderr);
    return 2;
  }
  const nnrt::Weights weights = nnrt::read_safetensors(argv[1]);
  const nnrt::Cpu::Device device;
  Digits net(device, weights);

  // The file also holds one picture of each digit that training did not see.
  int right = 0;
  for (int digit = 0; digit < 10; ++digit) {
    const std::span<const float> image = weights.at("samples").values<float>().subspan(64UL * digit, 64);
    net.input(0).write(image);
    net.run();
    const auto scores = net.output(0).map<const float>();
    const auto best = std::ranges::max_element(scores) - scores.begin();
    for (int i = 0; i < 64; ++i)
      std::printf("%c%s", " .:*#"[static_cast<int>(image[i] * 4)], i == 63 ? "" : i % 8 == 7 ? "\n" : " ");
    std::printf("   is a %td (%.0f%%)\n\n", best, 100 * scores[best]);
    right += best == digit ? 1 : 0;
  }
  std::printf("%d of 10 are right, on %s\n", right, device.name().c_str());
  return right == 10 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "digits: %s\n", error.what());
  return 1;
}
