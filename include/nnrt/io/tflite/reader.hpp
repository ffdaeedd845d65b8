#pragma once

// The top of the TFLite reader. It parses a file, checks that the parts which the model needs are supported, and gives
// a `Model` whose body lowers one subgraph for each set of input shapes.

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nnrt/io/tflite/control.hpp"
#include "nnrt/io/tflite/conversion.hpp"
#include "nnrt/io/tflite/indexing.hpp"
#include "nnrt/io/tflite/interface.hpp"
#include "nnrt/io/tflite/mediapipe.hpp"
#include "nnrt/io/tflite/movement.hpp"
#include "nnrt/io/tflite/parser.hpp"
#include "nnrt/io/tflite/random.hpp"
#include "nnrt/io/tflite/recurrent.hpp"
#include "nnrt/io/tflite/reductions.hpp"
#include "nnrt/io/tflite/signal.hpp"
#include "nnrt/io/tflite/windows.hpp"

namespace nnrt {

namespace detail::tflite {

inline constexpr std::span<const OperatorRow> operator_tables[] = {
    arithmetic_operators, control_operators,  conversion_operators, indexing_operators,
    mediapipe_operators,  movement_operators, recurrent_operators,  reduction_operators,
    window_operators,     random_operators,   signal_operators,
};

/// Finds the row and the table of options of each operator code.
inline void resolve_operators(ResolvedModel& file) {
  std::map<std::string_view, const OperatorRow*> known;
  for (const std::span<const OperatorRow> table : operator_tables) {
    for (const OperatorRow& row : table) known.emplace(row.name, &row);
  }
  for (const std::string& name : file.model.codes) {
    file.rows.push_back(known.contains(name) ? known[name] : nullptr);
    file.schemas.push_back(&options_schema(name));
  }
}

/// The option that names the subgraph which an operator runs whatever its inputs are; empty if there is none.
inline std::string_view unconditional_subgraph(std::string_view name) {
  if (name == "STABLEHLO_COMPOSITE") return "decomposition_subgraph_index";
  if (name == "CALL_ONCE") return "init_subgraph_index";
  return name == "WHILE" ? "cond_subgraph_index" : "";
}

/// Walks each subgraph backwards from its outputs, and marks the operators that they depend on. An operator that could
/// change state is always needed: one with no outputs, one that reads a variable, and one that runs a subgraph.
inline void mark_needed_operators(ModelRecord& model) {
  for (Subgraph& graph : model.subgraphs) {
    std::vector<bool> used(graph.tensors.size());
    const auto use = [&](std::int32_t i, std::size_t reader) {
      if (!used[i]) graph.tensors[i].last_reader = reader;
      used[i] = true;
    };
    for (const std::int32_t output : graph.outputs) use(output, graph.operators.size());
    const auto is_used = [&](std::int32_t i) -> bool { return used[i]; };
    const auto is_state = [&](std::int32_t i) {
      return i >= 0 && (graph.tensors[i].variable || graph.tensors[i].type == resource_type);
    };
    for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
      const std::string& name = model.codes[op->code];
      op->needed = op->outputs.empty() || std::ranges::any_of(op->outputs, is_used) ||
                   std::ranges::any_of(op->inputs, is_state) || name == "IF" || !unconditional_subgraph(name).empty();
      for (const std::int32_t input : op->inputs) {
        if (op->needed && input >= 0) use(input, op->number);
      }
    }
  }
}

/// Refuses the file now if something that every run needs is faulty, and lists all such operators that are not
/// supported. A branch or the body of a loop may never run, so it is checked only when it is lowered.
inline void check_needed_parts(const ResolvedModel& file, int entry) {
  std::map<std::string_view, std::string> missing;
  std::set<int> seen{entry};
  for (std::vector<int> open{entry}; !open.empty();) {
    const Subgraph& graph = file.model.subgraph(open.back());
    open.pop_back();
    for (const OperatorRecord& op : graph.operators) {
      if (!op.needed) continue;
      for (const std::int32_t input : op.inputs) {
        if (input >= 0 && graph.tensors[input].fault) throw Error(*graph.tensors[input].fault);
      }
      const std::string& name = file.model.codes[op.code];
      if (file.options.operators.contains(name)) continue;
      if (file.rows[op.code] == nullptr && !missing.contains(name)) missing[name] = file.model.label(graph, op);
      if (const std::string_view option = unconditional_subgraph(name); !option.empty()) {
        const int callee = BuiltinOptions(*file.schemas[op.code], op.options).integer(option);
        if (seen.insert(callee).second) open.push_back(callee);
      }
    }
  }
  std::string all;
  for (const auto& [name, place] : missing) all += text(all.empty() ? "" : ", ", name, " (at ", place, ")");
  if (!all.empty()) throw Error(ErrorCode::unsupported, "unsupported TFLite operators: ", all);
}

/// Describes a subgraph's inputs or outputs. Each gets a name of its own, although a tensor's name may be empty or
/// repeated.
inline std::vector<TensorInfo> describe(const Subgraph& graph, const std::vector<std::int32_t>& ports, const char* kind,
                                        const std::map<std::int64_t, std::string_view>& names) {
  std::vector<TensorInfo> described;
  std::set<std::string> taken{""};
  for (const std::int32_t index : ports) {
    const TensorRecord& tensor = graph.tensors[index];
    std::string name(names.contains(index) ? names.at(index) : tensor.name);
    while (!taken.insert(name).second) name += text(name.empty() ? kind : "", "_", described.size());
    const Shape shape = tensor.signature.value_or(tensor.shape);
    described.push_back(
        {name, tensor.dtype(), shape, tensor.has_real_scale() ? tensor.quantization : Quantization{}, tensor.shape});
  }
  return described;
}

inline const Signature& find_signature(const std::vector<Signature>& all, std::string_view key) {
  std::string keys;
  for (const Signature& signature : all) {
    if (signature.key == key) return signature;
    keys += text(keys.empty() ? "'" : ", '", signature.key, "'");
  }
  throw Error(ErrorCode::invalid_argument, "the file has no signature '", key, "'; it has ",
              keys.empty() ? "none" : keys);
}

inline Model model_of(const std::shared_ptr<const ResolvedModel>& file, const Signature& signature) {
  const auto entry = static_cast<int>(signature.subgraph);
  check_needed_parts(*file, entry);
  const Subgraph& graph = file->model.subgraph(entry);
  const auto body = [file, entry](Network& network, std::span<const Value> arguments) {
    return Session{*file, network}.run(entry, arguments, 0);
  };
  const Model model(describe(graph, graph.inputs, "input", signature.inputs),
                    describe(graph, graph.outputs, "output", signature.outputs), body, file->options.limits);
  // A file without shape signatures does not say which sizes may change, and TFLite lets a user resize its batch.
  const auto has_signature = [&](std::int32_t i) {
    return graph.tensors[i].signature && !graph.tensors[i].shape.empty();
  };
  return std::ranges::any_of(graph.inputs, has_signature) ? model : with_any_batch(model);
}

/// One model whose first input chooses among `models`. An executor knows weights by their address and states by their
/// name, so the plans of the different choices share both.
inline Model one_of(std::vector<Model> models, const std::vector<std::string>& keys, const Limits& limits) {
  std::vector<TensorInfo> inputs{{"signature", i32, Shape{}}};
  std::vector<TensorInfo> outputs;
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (std::ranges::count(keys, keys[i]) > 1)
      throw Error(ErrorCode::invalid_argument, "the signature '", keys[i], "' is listed twice");
    for (const TensorInfo& input : models[i].inputs()) inputs.emplace_back(input).name.insert(0, keys[i] + "/");
    for (const TensorInfo& output : models[i].outputs()) outputs.emplace_back(output).name.insert(0, keys[i] + "/");
  }
  const auto body = [models = std::move(models)](Network& network, std::span<const Value> arguments) {
    const std::int32_t chosen = network.evaluate(arguments[0]).values<std::int32_t>()[0];
    if (chosen < 0 || chosen >= std::ssize(models))
      throw Error(ErrorCode::invalid_argument, "the input 'signature' is ", chosen, ", but ", models.size(),
                  " were read");
    Results results;
    std::size_t first = 1;
    for (const Model& model : models) {
      if (&model == &models[static_cast<std::size_t>(chosen)]) {
        std::ranges::copy(model.call(network, arguments.subspan(first, model.inputs().size())),
                          std::back_inserter(results));
      } else {
        for (const TensorInfo& output : model.outputs()) results.push_back(network.graph.fill(output.dtype, {0}, 0));
      }
      first += model.inputs().size();
    }
    return results;
  };
  return {std::move(inputs), std::move(outputs), body, limits};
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
  Parser parser(file, options.limits);
  const auto resolved = std::make_shared<ResolvedModel>(ResolvedModel{parser.parse(), options});
  resolve_operators(*resolved);
  mark_needed_operators(resolved->model);
  if (options.signatures.empty()) return model_of(resolved, {});
  const std::vector<Signature> all = parser.signatures();
  std::vector<Model> models;
  for (const std::string& key : options.signatures) models.push_back(model_of(resolved, find_signature(all, key)));
  return models.size() == 1 ? models[0] : one_of(std::move(models), options.signatures, options.limits);
}

}  // namespace nnrt
