// A user's file that loads and runs a model, to compile against the libraries.

#include <nnrt/backends/cpu.hpp>
#include <nnrt/backends/opencl.hpp>
#include <nnrt/io/onnx.hpp>

nnrt::Tensor infer(const std::filesystem::path& file, const nnrt::Tensor& input) {
  auto net = nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu>().load(nnrt::read_onnx(file));
  net.input(0).write(input);
  net.run();
  return net.output(0).read();
}
