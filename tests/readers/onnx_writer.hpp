#pragma once

#include <protozero/pbf_writer.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "nnrt/core/tensor.hpp"

// Pieces of ONNX files. Protobuf fields may come in any order, so pieces are joined with +.

namespace nnrt::test::onnx {

using Names = std::vector<std::string>;

inline std::string field(std::uint32_t number, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_bytes(number, bytes);
  return out;
}
inline std::string field(std::uint32_t number, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(number, value);
  return out;
}
template <class Values>
std::string fields(std::uint32_t number, const Values& values) {
  std::string out;
  for (const auto& value : values) out += field(number, value);
  return out;
}

inline std::int64_t code_of(DType dtype) {
  constexpr std::int64_t codes[] = {1, 10, 3, 2, 5, 6, 7, 9, 4, 12, 11};
  return codes[static_cast<int>(dtype)];
}
inline std::string raw(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data().get()), tensor.bytes().size()};
}

/// Fields of a graph.
inline std::string initializer(const std::string& name, const TensorType& type, const std::string& data) {
  return field(5, fields(1, type.shape) + field(2, code_of(type.dtype)) + field(8, name) + data);
}
inline std::string initializer(const std::string& name, const Tensor& tensor) {
  return initializer(name, tensor.type(), field(9, raw(tensor)));
}
inline std::string input(const std::string& name, const Shape& shape, DType dtype = f32) {
  std::string sizes;
  for (const std::int64_t size : shape) sizes += field(1, size < 0 ? field(2, "open") : field(1, size));
  return field(11, field(1, name) + field(2, field(1, field(1, code_of(dtype)) + field(2, sizes))));
}
inline std::string output(const std::string& name) { return field(12, field(1, name)); }
inline std::string output(const std::string& name, DType dtype) {
  return field(12, field(1, name) + field(2, field(1, field(1, code_of(dtype)))));
}
inline std::string node(const std::string& type, const Names& inputs, const Names& outputs,
                        const std::string& more = {}, std::uint32_t number = 1) {
  return field(number, fields(1, inputs) + fields(2, outputs) + field(4, type) + more);
}

/// Fields of a node.
inline std::string attribute(const std::string& name, const std::string& value) {
  return field(5, field(1, name) + value);
}
inline std::string integers(const std::string& name, const Dims& values) { return attribute(name, fields(8, values)); }
inline std::string real(const std::string& name, float value) {
  std::string number;
  protozero::pbf_writer(number).add_float(2, value);
  return attribute(name, number);
}
inline std::string texts(const std::string& name, const Names& values) { return attribute(name, fields(9, values)); }
inline std::string domain(const std::string& name) { return field(7, name); }

inline std::string opset(std::uint32_t number = 8) { return field(number, field(2, 20)); }
inline std::string model(const std::string& graph, const std::string& more = {}) {
  return field(7, graph) + opset() + more;
}

}  // namespace nnrt::test::onnx
