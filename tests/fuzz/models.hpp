#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

#include "backends.hpp"
#include "fuzz/fuzz.hpp"
#include "nnrt/io/onnx.hpp"
#include "nnrt/io/tflite.hpp"

namespace nnrt::fuzz {

/// A small number, such as an axis or a stride, or one beside a power of two.
inline std::int64_t telling_number(std::minstd_rand& random) {
  if (random() % 4 != 0) return static_cast<std::int64_t>(random() % 12) - 3;
  constexpr int powers[] = {7, 8, 15, 16, 20, 30, 31, 32, 40, 56, 62, 63};
  const std::uint64_t edge = (std::uint64_t{1} << powers[random() % std::size(powers)]) - random() % 2;
  return static_cast<std::int64_t>(random() % 3 == 0 ? 0 - edge : edge);
}

/// Loads a model on the CPU, and runs it on the bytes of its own file: indices far out of range, NaN and all.
inline void load_and_run(const Model& model, Bytes file) {
  static const tools::AnyRuntime runtime = [] {
    tools::AllBackends::Options options;
    std::get<Cpu::Options>(options).threads = 1;
    return tools::AllBackends::runtime({"cpu"}, options);
  }();
  LoadOptions options;
  for (const TensorInfo& input : model.inputs()) {
    Shape shape = input.shape.value_or(Shape{-1});
    std::ranges::replace(shape, -1, 2);
    if (!input.default_shape) options.shapes.emplace(input.name, shape);
  }
  tools::AnyExecutor net = runtime.load(model, options);

  constexpr double most_operations = 1e7;  // a sound model may take as long as it likes
  double operations = 0;
  for (const StepInfo& step : net.steps()) operations += step.operations + step.bytes;
  if (operations > most_operations) return;
  for (tools::AnyHandle input : net.inputs()) {
    Tensor noise(input.dtype() == boolean ? u8 : input.dtype(), input.shape());
    for (std::size_t at = 0; std::byte & byte : noise.bytes()) byte = file[at++ % file.size()];
    input.write(noise.cast(input.dtype()));
  }
  net.run();
}

}  // namespace nnrt::fuzz
