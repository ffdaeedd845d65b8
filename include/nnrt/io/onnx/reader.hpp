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

// Makes a `Model` of an ONNX file: parses it, checks that its operators are known, and describes its ports.

namespace nnrt {

namespace detail::onnx {

/// Refuses a model that is sure to need an operator without a lowering, or an initialiser that cannot be read. What a
/// subgraph lacks is only added to that message: a branch or a loop may never run, and is refused when it does.
class SupportCheck {
 public:
  explicit SupportCheck(const ParsedFile& parsed) : parsed_(parsed) {}

  void refuse_missing() {
    const GraphProto& main = parsed_.model.graph;
    open_.emplace_back(&main, &parsed_.model.opsets);
    visit_open_graphs();
    if (missing_.empty()) return refuse_unreadable(main);
    while (!subgraphs_.empty()) {
      open_.swap(subgraphs_);
      visit_open_graphs();
    }
    std::string all;
    for (const auto& entry : missing_) all += text(all.empty() ? "" : ", ", entry.second);
    throw Error(ErrorCode::unsupported, "unsupported ONNX operators: ", all);
  }

 private:
  static void refuse_unreadable(const GraphProto& graph) {
    for (const NodeProto& node : graph.nodes) {
      for (const std::string_view name : node.inputs) {
        if (node.needed && graph.unreadable.contains(name)) throw Error(graph.unreadable.at(name));
      }
    }
  }

  void visit_open_graphs() {
    while (!open_.empty()) {
      const auto [graph, opsets] = open_.back();
      open_.pop_back();
      for (const NodeProto& node : graph->nodes) {
        if (node.needed) visit(node, *opsets);
      }
    }
  }

  void visit(const NodeProto& node, const Opsets& opsets) {
    const std::string& key = node.key;
    if (parsed_.options.operators.contains(key)) return;
    if (const auto local = parsed_.model.functions.find(key); local != parsed_.model.functions.end()) {
      const FunctionProto& function = local->second;
      if (called_.emplace(key, true).second) {
        open_.emplace_back(&function.body, &function.opsets);
        visit(function.defaults, function.opsets);
      }
    } else if (!parsed_.operators.contains(key)) {
      missing_.emplace(key, describe_missing(node, opsets));
    }
    visit(node.attributes, opsets);
  }

  void visit(const std::vector<Attribute>& attributes, const Opsets& opsets) {
    for (const Attribute& attribute : attributes) {
      if (attribute.graph) subgraphs_.emplace_back(attribute.graph.get(), &opsets);
    }
  }

  const ParsedFile& parsed_;
  std::vector<std::pair<const GraphProto*, const Opsets*>> open_;
  std::vector<std::pair<const GraphProto*, const Opsets*>> subgraphs_;
  std::map<std::string, bool> called_;
  std::map<std::string, std::string> missing_;
};

/// Lowers the main graph. Doubles are f32 inside it, so they are converted at its inputs and outputs.
inline Results lower_model(const ParsedFile& parsed, Network& network, std::span<const Value> arguments) {
  const GraphProto& graph = parsed.model.graph;
  Results inputs;
  for (const Value argument : arguments) inputs.push_back(argument.dtype() == f64 ? cast(argument, f32) : argument);
  std::int64_t steps = 0;
  Containers containers(network);
  Results outputs = Scope{parsed, network, steps, containers, graph, parsed.model.opsets}.run(inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (containers.is_handle(outputs[i]))
      network.graph.fail("the output '", graph.outputs[i].name, "' is not a tensor");
    if (graph.outputs[i].element_type == double_type) outputs[i] = cast(outputs[i], f64);
  }
  return outputs;
}

inline std::vector<TensorInfo> describe(const std::vector<ValueInfo>& ports) {
  std::vector<TensorInfo> described;
  for (const ValueInfo& port : ports) {
    if (!port.is_tensor) {
      throw Error(ErrorCode::unsupported, "'", port.name,
                  "' is not a tensor, which is not supported for inputs and outputs");
    }
    const DType dtype = port.element_type == 0 ? f32 : declared_type(port.element_type, port.name);
    described.push_back(
        {std::string(port.name), dtype, port.shape, {}, {}, {port.size_names.begin(), port.size_names.end()}});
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
  const auto parsed =
      std::make_shared<ParsedFile>(ParsedFile{Parser::parse(file, options.data_folder, options.limits), options, {}});
  for (const Operator* row : all_operators()) parsed->operators.emplace(row->name, row);
  SupportCheck(*parsed).refuse_missing();
  const GraphProto& graph = parsed->model.graph;
  const auto body = [parsed](Network& network, std::span<const Value> arguments) {
    return lower_model(*parsed, network, arguments);
  };
  return {describe(graph.inputs), describe(graph.outputs), body, options.limits};
}

}  // namespace nnrt
