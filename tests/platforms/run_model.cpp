// A header-only program that stands in for `nnrt run` on platforms where building the whole command would take too
// long:
//
//     run_model run MODEL [--input FILE.npy]... --output-dir DIR
//
// With WITH_OPENCL it loads OpenCL at run time, and says what it found.

#include <iostream>
#include <string>
#include <vector>

// What windows.h defines.
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#define near
#define far
#define small char

#include "nnrt/backends/cpu.hpp"
#include "nnrt/io/npy.hpp"
#include "nnrt/io/onnx.hpp"
#include "nnrt/io/tflite.hpp"
#ifdef WITH_OPENCL
#include "nnrt/backends/opencl/device.hpp"
#endif

static_assert(min(1, 2) == 1 && max(1, 2) == 2, "the headers give the macros back");

namespace {

/// Where a size has 32 bits, a tensor of 4 GiB must be refused: its size would wrap to 0.
bool refuses_what_it_cannot_address() try {
  if (sizeof(void*) == 8) return true;
  nnrt::Tensor::uninitialized({nnrt::f32, {1 << 15, 1 << 15}});
  return false;
} catch (const nnrt::Error& error) {
  return error.code() == nnrt::ErrorCode::limit_exceeded;
}

}  // namespace

int main(int argc, char** argv) try {
  if (!refuses_what_it_cannot_address()) throw std::logic_error("a tensor of 4 GiB was not refused");
#ifdef WITH_OPENCL
  std::cout << nnrt::OpenCl::devices().size() << " OpenCL devices\n";
#endif
  const std::vector<std::string> words(argv, argv + argc);
  const std::filesystem::path file = words.at(2);
  const nnrt::Model model = file.extension() == ".onnx" ? nnrt::read_onnx(file) : nnrt::read_tflite(file);
  nnrt::LoadOptions options;
  std::filesystem::path folder;
  for (std::size_t i = 3; i + 1 < words.size(); i += 2) {
    if (words[i] == "--output-dir") folder = words[i + 1];
    if (words[i] == "--input")
      options.values.emplace(model.inputs().at(options.values.size()).name, nnrt::read_npy(words[i + 1]));
  }
  auto net = nnrt::Runtime<nnrt::Cpu>().load(model, options);
  net.run();
  for (std::size_t i = 0; i < net.outputs().size(); ++i) {
    nnrt::write_npy(folder / ("output_" + std::to_string(i) + ".npy"), net.output(i).read());
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
