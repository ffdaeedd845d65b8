#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/io/onnx/interface.hpp"
#include "nnrt/io/onnx/parser.hpp"
#include "nnrt/io/onnx/tables.hpp"

namespace nnrt {

namespace detail::onnx {

/// Finds every operator that has no meaning, in the graph and in all that it can call.
class SupportCheck {
 public:
  explicit SupportCheck(const Program& program) : program_(program) {}

  void refuse_missing() {
    open_.emplace_back(&program_.model.graph, &program_.model.opsets);
    while (!open_.empty()) {
      const auto [graph, opsets] = open_.back();
      open_.pop_back();
      for (const NodeProto& node : graph->nodes) visit(node, *opsets);
    }
    std::string all;
    for (const auto& entry : missing_) all += text(all.empty() ? "" : ", ", entry.first, entry.second);
    if (!all.empty()) throw Error(ErrorCode::unsupported, "unsupported ONNX operators: ", all);
  }

 private:
  void visit(const NodeProto& node, const Opsets& opsets) {
    const std::string key = operator_key(node.domain, node.type, node.overload);
    if (program_.options.operators.contains(key)) return;
    if (const auto local = program_.model.functions.find(key); local != program_.model.functions.end()) {
      const FunctionProto& function = local->second;
      if (called_.emplace(key, true).second) {
        open_.emplace_back(&function.body, &function.opsets);
        visit(function.defaults, function.opsets);
      }
    } else if (!program_.operators.contains(key)) {
      const std::int64_t opset = opsets.contains(node.domain) ? opsets.at(node.domain) : 0;
      missing_.emplace(key, text(" (opset ", opset, ", at ", node.label(), ")"));
    }
    visit(node.attributes, opsets);
  }

  void visit(const std::vector<Attribute>& attributes, const Opsets& opsets) {
    for (const Attribute& attribute : attributes) {
      if (attribute.graph) open_.emplace_back(attribute.graph.get(), &opsets);
    }
  }

  const Program& program_;
  std::vector<std::pair<const GraphProto*, const Opsets*>> open_;
  std::map<std::string, bool> called_;
  std::map<std::string, std::string> missing_;
};

inline std::vector<TensorInfo> describe(const std::vector<ValueInfo>& ports) {
  std::vector<TensorInfo> described;
  for (const ValueInfo& port : ports) {
    if (!port.is_tensor || port.element_type == double_type) {
      throw Error(ErrorCode::unsupported, "'", port.name, "' is ", port.is_tensor ? "double" : "not a tensor",
                  ", which is not supported for inputs and outputs");
    }
    const DType dtype = port.element_type == 0 ? f32 : element_type(port.element_type, port.name);
    described.push_back({std::string(port.name), dtype, port.shape});
  }
  return described;
}

}  // namespace detail::onnx

template <class Unused>
std::vector<OperatorInfo> OnnxReader<Unused>::operators() {
  std::vector<OperatorInfo> all;
  for (const auto* row : detail::onnx::all_operators()) all.push_back({row->name, row->note});
  return all;
}

template <class Unused>
Model OnnxReader<Unused>::read(const detail::FileBytes& file, const OnnxOptions& options) {
  using namespace detail::onnx;
  const auto program =
      std::make_shared<Program>(Program{Parser::parse(file, options.data_folder, options.limits), options, {}});
  for (const Operator* row : all_operators()) program->operators.emplace(row->name, row);
  SupportCheck(*program).refuse_missing();
  const GraphProto& graph = program->model.graph;
  const auto body = [program](Network& network, std::span<const Value> arguments) {
    std::int64_t steps = 0;
    return Scope{*program, network, steps, program->model.graph, program->model.opsets}.run(arguments);
  };
  return {describe(graph.inputs), describe(graph.outputs), body, options.limits};
}

}  // namespace nnrt
