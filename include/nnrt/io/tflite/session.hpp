#pragma once

// What the reader keeps while it builds one network from a TFLite file: the value of each tensor, and the variables
// that persist from run to run. A subgraph that an operator calls is inlined at the place of the call.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "nnrt/graph/layers/views.hpp"
#include "nnrt/io/tflite/builtin_options.hpp"
#include "nnrt/io/tflite/options.hpp"
#include "nnrt/io/tflite/records.hpp"

namespace nnrt::detail::tflite {

struct OperatorRow;
using Results = std::vector<Value>;

/// A parsed file, with what the reader knows of each of its operator codes.
struct ResolvedModel {
  ModelRecord model;
  TfliteOptions options;
  std::vector<const OperatorRow*> rows = {};  ///< null for an operator that nnrt lacks
  std::vector<const OptionsSchema*> schemas = {};
};

/// A tensor that persists across runs.
struct Variable {
  Value state;               ///< its value when a run starts
  Value current;             ///< its value after the operators that have been lowered so far
  bool overwritten = false;  ///< every run has assigned to it by now
  bool recalled = false;     ///< it was read before that, so its value matters from run to run
};

/// What the subgraphs share while one network is built.
struct Session {
  const ResolvedModel& file;
  Network& network;
  std::map<std::string, Variable> variables = {};
  std::vector<std::string> resources = {};  ///< the names that the handles of resource variables stand for
  bool initializing = false;                ///< inside CALL_ONCE
  std::int64_t steps = 0;

  /// Counts work against the limit on nodes, so that even a loop that adds no node comes to an end. One unit of `work`
  /// is about what looking up a tensor takes.
  void count(std::size_t work) {
    constexpr std::int64_t steps_per_node = 8;
    const std::int64_t most = file.options.limits.nodes;
    steps += static_cast<std::int64_t>(work) + 1;
    if (steps / steps_per_node > most) throw past_limit("nodes", most, "the unrolled graph");
  }

  /// The variable called `name`, which starts as `initial`.
  Variable& variable(const std::string& name, const TensorType& type, Scalar initial) {
    if (trace_of(network).trip) throw DiffersByTrip{};  // only an unrolled loop can hand a variable on
    count(name.size() / 128);
    if (const auto found = variables.find(name); found != variables.end()) return found->second;
    const Value state = network.graph.state(name, type.dtype, type.shape, initial);
    return variables[name] = {state, state};
  }
  void assign(Variable& variable, Value next) {
    variable.current = reshape(next, variable.state.shape());
    network.graph.update(variable.state, variable.current);
  }

  /// Lowers the operators of a subgraph, and gives its outputs. Defined in call.hpp.
  inline Results run(std::int64_t index, std::span<const Value> arguments, int depth);
};

/// The tensors of one subgraph while it is lowered.
struct SubgraphScope {
  Session& session;
  std::int64_t index;
  int depth;
  const Subgraph& graph = session.file.model.subgraph(index);
  Results values = Results(graph.tensors.size());

  Variable& variable(std::int32_t i) const {
    const TensorRecord& tensor = graph.tensors[i];
    const auto& zeros = tensor.quantization.zero_points;
    return session.variable(text(tensor.name, "#", index, ".", i), {tensor.dtype(), tensor.shape},
                            zeros.empty() ? 0 : zeros[0]);
  }

  /// The value of tensor `i`; empty for -1. A constant joins the network when it is first used.
  Value find(std::int32_t i) {
    if (i < 0 || values[i]) return i < 0 ? Value{} : values[i];
    const TensorRecord& tensor = graph.tensors[i];
    const DType dtype = tensor.dtype();
    if (tensor.variable) return variable(i).current;
    if (tensor.data) return values[i] = session.network.constant(*tensor.data);
    if (tensor.shape.elements() == 0) return values[i] = session.network.graph.fill(dtype, tensor.shape, 0);
    return session.network.graph.fail(tensor.title(), " is read before anything writes it");
  }
};

}  // namespace nnrt::detail::tflite
