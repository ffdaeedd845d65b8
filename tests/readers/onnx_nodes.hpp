#pragma once

// Runs small ONNX graphs that a test writes itself.

#include <optional>
#include <string>
#include <vector>

#include "readers/common.hpp"
#include "readers/onnx_writer.hpp"

namespace nnrt::test::onnx {

template <class T>
Tensor tensor_of(const Shape& shape, const std::vector<T>& values) {
  return {shape, values};
}

template <class T>
Tensor scalar_of(T value) {
  return {Shape{}, std::vector{value}};
}

inline Model read_graph(const std::string& graph, std::int64_t version = 20) {
  return read_onnx(bytes_of(seed("onnx", field(7, graph) + field(8, field(2, version)))));
}

/// A model of one node. The first operand is its input, and the others are constants or absent.
struct OneNode {
  std::string type;
  std::vector<std::optional<Tensor>> operands;
  std::string attributes = {};
  std::int64_t version = 20;

  Tensor run(const std::string& backend = "cpu") const {
    std::string graph = input("0", operands[0]->shape(), operands[0]->dtype()) + output("y");
    Names names{"0"};
    for (std::size_t i = 1; i < operands.size(); ++i) {
      names.push_back(operands[i] ? std::to_string(i) : "");
      if (operands[i]) graph += initializer(names.back(), *operands[i]);
    }
    return test::run(read_graph(graph + node(type, names, {"y"}, attributes), version), {*operands[0]}, backend).at(0);
  }
};

/// Calls `f` with the name of each selected backend that promises every ONNX operator.
template <class F>
void for_complete_backends(F f) {
  tools::AllBackends::for_each([&]<class B>() {
    const std::string name(B::name);
    INFO("on " << name);
    if (name != "gles" && is_selected(name)) f(name);
  });
}

/// Checks the result of a node on each backend. Integers must be equal.
inline void check_node(const OneNode& model, const Tensor& wanted, double tolerance = 2e-5) {
  for_complete_backends([&](const std::string& backend) {
    const Tensor got = model.run(backend);
    INFO(model.type << " gave " << Catch::Detail::stringify(got.to<double>()));
    CHECK(difference(got, wanted) <= tolerance);
  });
}

}  // namespace nnrt::test::onnx
