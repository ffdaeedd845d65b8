// Reads pictures of lines of text on several threads, with a PaddleOCR model that is part of the program. The threads
// share its weights, and each reshapes its own executor to the width of the line that it takes next.

#include <atomic>
#include <cstdio>
#include <future>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/graph/layers.hpp"
#include "nnrt/io/onnx.hpp"
#include "nnrt/model/network.hpp"
#include "picture.hpp"

// From model.S.
extern "C" const std::byte model_bytes[];
extern "C" const std::uint64_t model_size;

namespace {

constexpr int threads = 4;

/// The recogniser takes [1, 3, height, any width], and scores each character at each position. This is a model too, not
/// a graph, so that the picture's size can stay open.
nnrt::Model read_line(const nnrt::Model& recogniser) {
  const auto body = [recogniser](nnrt::Network& network, std::span<const nnrt::Value> inputs) {
    const nnrt::Value line = cast(inputs[0], nnrt::f32);
    const std::int64_t height = recogniser.inputs().at(0).shape.value()[2];
    const std::int64_t width = std::max(line.dim(2) * height / line.dim(1), height);
    const nnrt::Value image = to_channels_first(resize(line, height, width) / 127.5F - 1);
    return std::vector{arg_max(recogniser.call(network, {image}).at(0), -1)};
  };
  return {{{"line", nnrt::u8, nnrt::Shape{1, -1, -1, 3}}}, {{"characters", nnrt::i64}}, body};
}

/// Greedy CTC decoding: class 0 is no character, and one that lasts for several positions counts once.
std::string decode(const std::vector<std::size_t>& classes, std::string_view alphabet) {
  std::string text;
  std::size_t before = 0;
  for (const std::size_t now : classes) {
    if (now > alphabet.size()) throw std::runtime_error("the model has more characters than the alphabet");
    if (now != 0 && now != before) text += alphabet[now - 1];
    before = now;
  }
  return text;
}

std::vector<std::string> read_all(std::string_view alphabet, std::span<char* const> files) {
  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime({}, {.threads = 1});
  const auto loaded = runtime.load(read_line(nnrt::read_onnx(std::span(model_bytes, model_size))),
                                   {.shapes = {{"line", read_picture(files[0]).shape()}}});

  std::vector<std::string> texts(files.size());
  std::atomic<std::size_t> next = 0;
  const auto serve = [&](nnrt::Executor<nnrt::OpenCl, nnrt::Cpu> net) {
    for (std::size_t i = next++; i < files.size(); i = next++) {
      const nnrt::Tensor line = read_picture(files[i]);
      net.reshape({.shapes = {{"line", line.shape()}}});
      net.input(0).write(line);
      net.run();
      texts[i] = decode(net.output(0).read().to<std::size_t>(), alphabet);
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() < threads) workers.push_back(std::async(std::launch::async, serve, loaded.clone()));
  for (std::future<void>& worker : workers) worker.get();
  return texts;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::fputs("usage: serve ALPHABET PICTURE...\n", stderr);
    return 2;
  }
  for (const std::string& text : read_all(argv[1], {argv + 2, argv + argc})) std::puts(text.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "serve: %s\n", error.what());
  return 1;
}
