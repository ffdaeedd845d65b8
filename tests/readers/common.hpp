#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "nnrt/io/onnx.hpp"
#include "nnrt/io/onnx/reader.hpp"
#include "nnrt/io/tflite.hpp"
#include "nnrt/io/tflite/reader.hpp"
#include "support/files.hpp"
#include "support/guarded.hpp"

namespace nnrt::test {

inline std::span<const std::byte> bytes_of(const std::string& file) { return std::as_bytes(std::span(file)); }

inline Tensor floats(const std::vector<float>& values) { return {Shape{std::ssize(values)}, values}; }

/// The outputs of a model on one backend. The inputs are in the model's order, and fix its shapes.
inline std::vector<Tensor> run(const Model& model, const std::vector<Tensor>& inputs,
                               const std::string& backend = "cpu") {
  LoadOptions options;
  for (std::size_t i = 0; i < inputs.size(); ++i) options.values.emplace(model.inputs().at(i).name, inputs[i]);
  tools::AnyExecutor net = runtime_of(backend).load(model, options);
  for (std::size_t i = 0; i < inputs.size(); ++i) net.input(i).write(inputs[i]);
  net.run();
  std::vector<Tensor> outputs;
  for (const tools::AnyHandle& output : net.outputs()) outputs.push_back(output.read());
  return outputs;
}

/// Cuts `file` at each length and changes each byte, and counts the variants that `load` refuses. Anything but an
/// `Error` ends the test.
template <class Load>
std::size_t refused_variants(const std::string& file, Load load) {
  std::size_t refused = 0;
  const auto attempt = [&](const std::string& variant) { refused += error_of([&] { load(variant); }).empty() ? 0 : 1; };
  for (std::size_t at = 0; at < file.size(); ++at) {
    attempt(file.substr(0, at));
    for (const char byte : {'\x00', '\x7f', '\xff', static_cast<char>(file[at] + 1)}) {
      attempt(std::string(file).replace(at, 1, 1, byte));
    }
  }
  return refused;
}

}  // namespace nnrt::test
