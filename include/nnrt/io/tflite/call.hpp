#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/graph/layers/quantized/conversion.hpp"
#include "nnrt/io/tflite/options.hpp"
#include "nnrt/io/tflite/parser.hpp"

// Walks a subgraph and lowers each operator: the subgraphs that it calls are inlined on the way.

namespace nnrt::detail::tflite {

class Call;
using quantized::Operand;
using quantized::Output;
using Results = std::vector<Value>;

/// What an operator does with a quantised first input.
enum Quantised : std::uint8_t {
  refused,
  kept,      ///< it picks or moves the integers
  computed,  ///< it has an integer form
};

/// One row of the tables of operators.
struct Operator {
  std::string_view name;
  Quantised quantised;
  Value (*one)(const Call&) = nullptr;
  Results (*many)(const Call&) = nullptr;
  std::string_view note;  ///< for the manual

  constexpr Operator(std::string_view key, Quantised kind, Value (*lower)(const Call&), std::string_view remark = {})
      : name(key), quantised(kind), one(lower), note(remark) {}
  constexpr Operator(std::string_view key, Quantised kind, Results (*lower)(const Call&), std::string_view remark = {})
      : name(key), quantised(kind), many(lower), note(remark) {}
};

/// A parsed model, and the meaning of each of its operator codes.
struct Program {
  ModelRecord model;
  TfliteOptions options;
  std::vector<const Operator*> rows;
};

/// A tensor that persists across runs.
struct Variable {
  Value state;
  Value current;
};

/// What the subgraphs share while one network is built.
struct Session {
  const Program& program;
  Network& network;
  std::map<std::string, Variable> variables = {};
  std::vector<std::string> resources = {};  ///< the names that the handles of resource variables stand for
  bool initializing = false;                ///< inside CALL_ONCE
  std::int64_t steps = 0;

  /// Counts work that may add no node, such as a loop over nothing. A step is about what looking up a tensor takes.
  void count(std::size_t work) {
    constexpr std::int64_t steps_per_node = 8;
    const std::int64_t most = program.options.limits.nodes;
    steps += static_cast<std::int64_t>(work) + 1;
    if (steps / steps_per_node > most) throw past_limit("nodes", most, "the unrolled graph");
  }

  /// The variable called `name`, which starts as `initial`.
  Variable& variable(const std::string& name, const TensorType& type, Scalar initial) {
    count(name.size() / 128);
    const auto [entry, fresh] = variables.try_emplace(name);
    if (fresh) entry->second.state = entry->second.current = network.graph.state(name, type.dtype, type.shape, initial);
    return entry->second;
  }
  void assign(Variable& variable, Value next) {
    variable.current = reshape(next, variable.state.shape());
    network.graph.update(variable.state, variable.current);
  }

  /// From a subgraph's inputs to its outputs.
  inline Results run(std::int64_t index, std::span<const Value> arguments, int depth);
};

/// The tensors of one subgraph while it is lowered.
struct Scope {
  Session& session;
  std::int64_t index;
  int depth;
  const Subgraph& graph = session.program.model.subgraphs[index];
  Results values = Results(graph.tensors.size());

  Variable& variable(std::int32_t i) const {
    const TensorRecord& tensor = graph.tensors[i];
    const auto& zeros = tensor.quantization.zero_points;
    return session.variable(text(tensor.name, "#", index, ".", i), {tensor.dtype(), tensor.shape},
                            zeros.empty() ? 0 : zeros[0]);
  }

  Value find(std::int32_t i) {
    if (i < 0 || values[i]) return i < 0 ? Value{} : values[i];
    const TensorRecord& tensor = graph.tensors[i];
    const DType dtype = tensor.dtype();
    if (tensor.variable) return variable(i).current;
    if (tensor.data) return values[i] = session.network.constant(*tensor.data);
    if (tensor.shape.elements() == 0) return values[i] = session.network.graph.fill(dtype, tensor.shape, 0);
    return session.network.graph.fail("the tensor '", tensor.name, "' is read before anything writes it");
  }
};

/// An operator with its operands.
class Call {
 public:
  Call(Scope& scope, const OperatorRecord& record) : scope_(scope), record_(record) {
    for (const std::int32_t index : record.inputs) inputs_.push_back(scope.find(index));
  }

  Session& session() const { return scope_.session; }
  Network& network() const { return session().network; }
  Graph& graph() const { return network().graph; }
  const Table& options() const { return record_.options; }
  std::string_view custom_options() const { return record_.custom_options; }

  std::span<const Value> inputs() const { return inputs_; }
  Value optional(std::size_t i) const { return i < inputs_.size() ? inputs_[i] : Value{}; }
  Value operator[](std::size_t i) const {
    if (!optional(i)) fail("input ", i, " is missing");
    return inputs_[i];
  }

  bool is_quantized(std::size_t i = 0) const {
    return optional(i) && size_of(inputs_[i].dtype()) <= 2 && !tensor(record_.inputs, i).quantization.scales.empty();
  }
  /// An input with its quantisation; empty if it is absent.
  Operand operand(std::size_t i) const {
    return optional(i) ? Operand{inputs_[i], tensor(record_.inputs, i).quantization} : Operand{};
  }
  /// An input as floats, if it is quantised or half; empty if it is absent.
  Value real(std::size_t i) const {
    if (is_quantized(i)) return quantized::dequantize(operand(i));
    return optional(i) && inputs_[i].dtype() == f16 ? cast(inputs_[i], f32) : optional(i);
  }

  /// Inputs that are known at load.
  std::vector<std::int64_t> list(std::size_t i) const { return network().evaluate((*this)[i]).to<std::int64_t>(); }
  Dims dims(std::size_t i) const { return Dims(list(i)); }
  Scalar number(std::size_t i) const {
    const Tensor value = network().evaluate((*this)[i]);
    if (value.elements() != 1) fail("input ", i, " is ", value.type(), ", not one number");
    return is_float(value.dtype()) ? Scalar(value.to<float>()[0]) : Scalar(value.to<std::int64_t>()[0]);
  }

  std::size_t output_count() const { return record_.outputs.size(); }
  const TensorRecord& result(std::size_t i = 0) const { return tensor(record_.outputs, i); }
  std::size_t intermediate_count() const { return record_.intermediates.size(); }
  const TensorRecord& intermediate(std::size_t i) const { return tensor(record_.intermediates, i); }

  Output output_of(const TensorRecord& tensor) const {
    const auto& [scales, zero_points, axis] = tensor.quantization;
    if (scales.size() != 1) fail("'", tensor.name, "' needs one scale");
    return {tensor.dtype(), scales[0], zero_points[0]};
  }
  Output output() const { return output_of(result()); }

  /// Gives the variable at input `i` its next value.
  void assign(std::size_t i, Value next) const {
    if (tensor(record_.inputs, i).variable) session().assign(scope_.variable(record_.inputs[i]), next);
  }
  Results run(std::int64_t subgraph, std::span<const Value> arguments) const {
    return session().run(subgraph, arguments, scope_.depth + 1);
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... cause) const {
    raise(ErrorCode::invalid_model, text(cause...));
  }
  template <class... Parts>
  [[noreturn]] void unsupported(const Parts&... what) const {
    raise(ErrorCode::unsupported, text(what..., " is not supported"));
  }

  Results lower() const {
    const Program& program = session().program;
    if (const auto user = program.options.operators.find(name()); user != program.options.operators.end()) {
      TfliteNode node{network(), inputs_, std::as_bytes(std::span(custom_options())), {}};
      for (std::size_t i = 0; i < output_count(); ++i) node.outputs.push_back({result(i).dtype(), result(i).shape});
      return user->second(node);
    }
    const Operator& row = *program.rows[record_.code];
    if (row.quantised == refused && is_quantized()) unsupported("a quantised input");
    return row.one != nullptr ? Results{row.one(*this)} : row.many(*this);
  }

 private:
  const std::string& name() const { return session().program.model.codes[record_.code]; }

  [[noreturn]] void raise(ErrorCode code, const std::string& cause) const {
    throw Error(code, cause, " in ", name(), " (at ", scope_.graph.label(record_), ")");
  }

  const TensorRecord& tensor(const std::vector<std::int32_t>& indices, std::size_t i) const {
    if (i >= indices.size() || indices[i] < 0) fail("an operand is missing");
    return scope_.graph.tensors[indices[i]];
  }

  Scope& scope_;
  const OperatorRecord& record_;
  Results inputs_;
};

Results Session::run(std::int64_t index, std::span<const Value> arguments, int depth) {
  if (const int most = program.options.limits.nesting; depth > most) {
    throw past_limit("nesting", most, "the depth of subgraphs");
  }
  if (index < 0 || index >= std::ssize(program.model.subgraphs))
    network.graph.fail("the subgraph index ", index, " is out of range");
  Scope scope{*this, index, depth};
  const Subgraph& graph = scope.graph;
  if (arguments.size() != graph.inputs.size()) network.graph.fail("a subgraph has a wrong number of inputs");
  count(graph.tensors.size() + graph.inputs.size() + graph.outputs.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.values[graph.inputs[i]] = arguments[i];
  for (const OperatorRecord& record : graph.operators) {
    count(record.inputs.size() + record.outputs.size());
    network.graph.label(graph.label(record));
    const Call call(scope, record);
    const Results results = call.lower();
    for (std::size_t i = 0; i < record.outputs.size(); ++i) {
      if (i >= results.size() || !results[i]) continue;  // scratch space, or refused when it is read
      const TensorRecord& declared = call.result(i);
      if (element_type(declared.type).value_or(results[i].dtype()) != results[i].dtype()) {
        call.fail("the result is ", results[i].dtype(), ", but is declared ", declared.dtype());
      }
      scope.values[record.outputs[i]] = depth == 0 ? network.graph.name(results[i], declared.name) : results[i];
    }
  }
  Results results;
  for (const std::int32_t output : graph.outputs) results.push_back(scope.find(output));
  return results;
}

}  // namespace nnrt::detail::tflite
