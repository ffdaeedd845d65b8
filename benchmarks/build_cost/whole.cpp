// A whole program with both backends and both readers.

#include <nnrt/backends/cpu.hpp>
#include <nnrt/backends/opencl.hpp>
#include <nnrt/io/onnx.hpp>
#include <nnrt/io/tflite.hpp>

int main(int argc, char** argv) {
  const std::filesystem::path file = argv[argc - 1];
  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime;
  runtime.load(file.extension() == ".onnx" ? nnrt::read_onnx(file) : nnrt::read_tflite(file)).run();
}
