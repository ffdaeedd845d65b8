#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nnrt/io/tflite/control.hpp"
#include "nnrt/io/tflite/interface.hpp"
#include "nnrt/io/tflite/movement.hpp"
#include "nnrt/io/tflite/recurrent.hpp"
#include "nnrt/io/tflite/reductions.hpp"
#include "nnrt/io/tflite/windows.hpp"

namespace nnrt {

namespace detail::tflite {

inline constexpr std::span<const Operator> operator_tables[] = {
    arithmetic_operators, control_operators,   movement_operators,
    recurrent_operators,  reduction_operators, window_operators,
};

/// Finds the row of each operator code, and lists all the operators in use that have no meaning.
inline void resolve_operators(Program& program) {
  std::map<std::string_view, const Operator*> known;
  for (const std::span<const Operator> table : operator_tables) {
    for (const Operator& row : table) known.emplace(row.name, &row);
  }
  for (const std::string& name : program.model.codes)
    program.rows.push_back(known.contains(name) ? known[name] : nullptr);
  std::map<std::string_view, std::string_view> missing;
  for (const Subgraph& graph : program.model.subgraphs) {
    for (const OperatorRecord& op : graph.operators) {
      const std::string& name = program.model.codes[op.code];
      if (program.rows[op.code] == nullptr && !program.options.operators.contains(name))
        missing.emplace(name, graph.label(op));
    }
  }
  std::string all;
  for (const auto& [name, place] : missing) all += text(all.empty() ? "" : ", ", name, " (at ", place, ")");
  if (!all.empty()) throw Error(ErrorCode::unsupported, "unsupported TFLite operators: ", all);
}

/// Tensors need not have names, or different ones; ports do.
inline std::vector<TensorInfo> describe(const Subgraph& graph, const std::vector<std::int32_t>& ports,
                                        const char* kind) {
  std::vector<TensorInfo> described;
  std::set<std::string> taken{""};
  for (const std::int32_t index : ports) {
    const TensorRecord& tensor = graph.tensors[index];
    std::string name(tensor.name);
    while (!taken.insert(name).second) name += text(name.empty() ? kind : "", "_", described.size());
    described.push_back({name, tensor.dtype(), tensor.signature, tensor.quantization, tensor.shape});
  }
  return described;
}

}  // namespace detail::tflite

template <class Unused>
std::vector<OperatorInfo> TfliteReader<Unused>::operators() {
  std::vector<OperatorInfo> all;
  for (const auto table : detail::tflite::operator_tables) {
    for (const auto& row : table) all.push_back({row.name, row.note, row.quantised != detail::tflite::refused});
  }
  return all;
}

template <class Unused>
Model TfliteReader<Unused>::read(const detail::FileBytes& file, const TfliteOptions& options) {
  using namespace detail::tflite;
  const auto program = std::make_shared<Program>(Program{Parser(file, options.limits).parse(), options, {}});
  resolve_operators(*program);
  const Subgraph& graph = program->model.subgraphs[0];
  const auto body = [program](Network& network, std::span<const Value> arguments) {
    return Session{*program, network}.run(0, arguments, 0);
  };
  return {describe(graph, graph.inputs, "input"), describe(graph, graph.outputs, "output"), body, options.limits};
}

}  // namespace nnrt
