// Times a stream of calls whose shapes may change, for changing_shapes.py, which makes the calls and runs the peer.
//
//     changing_shapes MODEL FOLDER BACKEND
//
// FOLDER holds the inputs as CALL_INPUT.npy, both counted from 0. Each call's first output is written there too. The
// program prints the milliseconds of the load, those of each call from reshape to read, and how many KiB its
// memory grew by at most.

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "backends.hpp"
#include "nnrt/io/npy.hpp"
#include "nnrt/io/onnx.hpp"

namespace {

using nnrt::detail::text;

template <class F>
double milliseconds_of(F work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

/// A field of Linux's /proc/self/status.
long status_of(const std::string& field) {
  std::ifstream status("/proc/self/status");
  long kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == field) status >> kibibytes;
  }
  return kibibytes;
}

std::vector<nnrt::Tensor> read_call(const std::filesystem::path& folder, int call) {
  std::vector<nnrt::Tensor> inputs;
  while (exists(folder / text(call, "_", inputs.size(), ".npy"))) {
    inputs.push_back(nnrt::read_npy(folder / text(call, "_", inputs.size(), ".npy")));
  }
  return inputs;
}

nnrt::InputShapes shapes_of(const nnrt::Model& model, const std::vector<nnrt::Tensor>& inputs) {
  nnrt::InputShapes given;
  for (std::size_t i = 0; i < inputs.size(); ++i) given.shapes[model.inputs().at(i).name] = inputs[i].shape();
  return given;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) throw std::invalid_argument("usage: changing_shapes MODEL FOLDER BACKEND");
  const std::filesystem::path folder = arguments[2];
  nnrt::tools::AllBackends::Options options;
  std::get<nnrt::Cpu::Options>(options).threads = 1;
  const auto runtime = nnrt::tools::AllBackends::runtime({arguments[3]}, options);

  std::vector<nnrt::Tensor> inputs = read_call(folder, 0);
  const long before = status_of("VmRSS:");
  std::optional<nnrt::Model> model;
  std::optional<nnrt::tools::AnyExecutor> net;
  std::cout << milliseconds_of([&] {
    model = nnrt::read_onnx(arguments[1]);
    net = runtime.load(*model, shapes_of(*model, inputs));
  });

  for (int call = 0; !inputs.empty(); inputs = read_call(folder, ++call)) {
    nnrt::Tensor result;
    std::cout << ' ' << milliseconds_of([&] {
      net->reshape(shapes_of(*model, inputs));
      for (std::size_t i = 0; i < inputs.size(); ++i) net->input(i).write(inputs[i]);
      net->run();
      result = net->output(0).read();
    });
    nnrt::write_npy(folder / text(call, "_result.npy"), result);
  }

  std::cout << ' ' << status_of("VmHWM:") - before << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
