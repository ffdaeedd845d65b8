#pragma once

// Lowers the operators of a subgraph, one after the other. Each has a row in a table of operators, which names the
// function that turns it into layers. That function sees the operator's inputs and options through a `TfliteCall`.

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/graph/layers/quantized/conversion.hpp"
#include "nnrt/io/tflite/session.hpp"

namespace nnrt::detail::tflite {

class TfliteCall;
using quantized::Output;

/// What an operator does with a quantised first input.
enum Quantised : std::uint8_t {
  refused,
  kept,      ///< it picks or moves the integers
  computed,  ///< it has an integer form
};

/// One row of the tables of operators. Its lowering gives either one result or many.
struct OperatorRow {
  std::string_view name;
  Quantised quantised;
  Value (*one)(const TfliteCall&) = nullptr;
  Results (*many)(const TfliteCall&) = nullptr;
  std::string_view note;  ///< for the manual

  constexpr OperatorRow(std::string_view key, Quantised kind, Value (*lower)(const TfliteCall&),
                        std::string_view remark = {})
      : name(key), quantised(kind), one(lower), note(remark) {}
  constexpr OperatorRow(std::string_view key, Quantised kind, Results (*lower)(const TfliteCall&),
                        std::string_view remark = {})
      : name(key), quantised(kind), many(lower), note(remark) {}
};

/// One operator of the file, with the values of its inputs.
class TfliteCall {
 public:
  TfliteCall(SubgraphScope& scope, const OperatorRecord& record)
      : scope_(scope), record_(record), options_(*scope.session.file.schemas[record.code], record.options) {
    for (const std::int32_t index : record.inputs) inputs_.push_back(scope.find(index));
  }

  Session& session() const { return scope_.session; }
  Network& network() const { return session().network; }
  Graph& graph() const { return network().graph; }
  const BuiltinOptions& options() const { return options_; }
  std::string_view custom_options() const { return record_.custom_options; }

  std::span<const Value> inputs() const { return inputs_; }
  Value optional(std::size_t i) const { return i < inputs_.size() ? inputs_[i] : Value{}; }
  Value operator[](std::size_t i) const {
    if (!optional(i)) fail("input ", i, " is missing");
    return inputs_[i];
  }

  /// Whether input `i` holds integers of up to 16 bits that stand for real numbers. A scale of zero is ambiguous: it
  /// marks a tensor of zeros among real numbers, but plain integers where the operator has nothing but integers.
  bool is_quantized(std::size_t i = 0) const {
    if (!optional(i) || size_of(inputs_[i].dtype()) > 2) return false;
    const TensorRecord& input = tensor(record_.inputs, i);
    if (input.quantization.scales.empty() || input.has_real_scale()) return input.has_real_scale();
    const auto holds_reals = [&](std::int32_t index) {
      if (index < 0) return false;
      const TensorRecord& other = scope_.graph.tensors[index];
      return other.has_real_scale() || is_float(element_type(other.type).dtype.value_or(i32));
    };
    return std::ranges::any_of(record_.inputs, holds_reals) || std::ranges::any_of(record_.outputs, holds_reals);
  }
  /// Whether input `i` has a scale, whatever its width. Biases and the inputs of conversions may be 32 bits wide.
  bool has_scale(std::size_t i) const { return optional(i) && !tensor(record_.inputs, i).quantization.scales.empty(); }

  /// A complex number is held as the bits of an i64, so the operators that only move elements take it: see signal.hpp.
  bool is_complex(std::size_t i) const { return optional(i) && tensor(record_.inputs, i).type == complex_type; }
  bool passes_complex() const {
    constexpr std::string_view operators =
        " COMPLEX_ABS EXPAND_DIMS GATHER IMAG REAL RESHAPE RFFT2D SHAPE SLICE SQUEEZE STRIDED_SLICE TRANSPOSE ";
    return operators.find(text(" ", name(), " ")) != operators.npos;
  }

  /// The bits that the elements of input `i` have in the file.
  int bits_of(std::size_t i) const {
    const int packed = element_type(tensor(record_.inputs, i).type).packed_bits;
    return packed != 0 ? packed : static_cast<int>(8 * size_of((*this)[i].dtype()));
  }

  /// An input with its quantisation; empty if it is absent.
  quantized::Operand operand(std::size_t i) const {
    return optional(i) ? quantized::Operand{inputs_[i], tensor(record_.inputs, i).quantization} : quantized::Operand{};
  }
  /// An input as floats, if it is quantised or half; empty if it is absent.
  Value real(std::size_t i) const {
    if (has_scale(i)) return quantized::dequantize(operand(i));
    return optional(i) && inputs_[i].dtype() == f16 ? cast(inputs_[i], f32) : optional(i);
  }

  /// The contents of an input that decides a shape, such as a size or an axis.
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

  /// The type and the quantisation that the file declares for a result.
  Output output_of(const TensorRecord& tensor) const {
    const auto& [scales, zero_points, axis] = tensor.quantization;
    if (scales.size() != 1) fail(tensor.title(), " needs one scale");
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

  /// Adds the operator's layers, by the user's lowering if there is one, and gives its results.
  Results lower() const {
    const ResolvedModel& file = session().file;
    if (const auto user = file.options.operators.find(name()); user != file.options.operators.end()) {
      TfliteNode node{network(), inputs_, std::as_bytes(std::span(custom_options())), {}};
      for (std::size_t i = 0; i < output_count(); ++i) node.outputs.push_back({result(i).dtype(), result(i).shape});
      return user->second(node);
    }
    const OperatorRow* row = file.rows[record_.code];
    if (row == nullptr)
      throw Error(ErrorCode::unsupported, "unsupported TFLite operator: ", name(), " (at ", label(), ")");
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (is_complex(i) && !passes_complex()) unsupported("a complex input");
    }
    if (row->quantised == refused && is_quantized()) unsupported("a quantised input");
    const int tag = file.schemas[record_.code]->tag;
    if (tag != 0 && record_.options_tag != 0 && record_.options_tag != tag && record_.options.field_count() > 0) {
      fail("the options are those of another operator");
    }
    Results results = row->one != nullptr ? Results{row->one(*this)} : row->many(*this);
    if (const std::string unread = options_.first_unread(); !unread.empty()) unsupported(unread);
    return results;
  }

 private:
  const std::string& name() const { return session().file.model.codes[record_.code]; }
  std::string label() const { return session().file.model.label(scope_.graph, record_); }

  [[noreturn]] void raise(ErrorCode code, const std::string& cause) const {
    throw Error(code, cause, " in ", name(), " (at ", label(), ")");
  }

  const TensorRecord& tensor(const std::vector<std::int32_t>& indices, std::size_t i) const {
    if (i >= indices.size() || indices[i] < 0) fail("an operand is missing");
    return scope_.graph.tensors[indices[i]];
  }

  SubgraphScope& scope_;
  const OperatorRecord& record_;
  BuiltinOptions options_;
  Results inputs_;
};

/// Lowers one operator, and stores its results in `scope`.
inline void lower_operator(SubgraphScope& scope, const OperatorRecord& record) {
  const TfliteCall call(scope, record);
  const Results results = call.lower();
  for (std::size_t i = 0; i < std::min(record.outputs.size(), results.size()); ++i) {
    if (!results[i]) continue;  // an output that gets no value is scratch space, and is refused if it is read
    const TensorRecord& declared = call.result(i);
    const ElementType type = element_type(declared.type);
    Value value = results[i];
    // A resource has no type in nnrt. Its value is a handle.
    const bool complex = declared.type == complex_type && call.passes_complex();
    if (declared.type != resource_type && (complex ? i64 : declared.dtype()) != value.dtype()) {
      call.fail("the result is ", value.dtype(), ", but is declared ", declared.dtype());
    }
    if (type.packed_bits != 0) {  // These are held in whole bytes, but must saturate at their own narrower range.
      const int low = type.dtype == i8 ? -(1 << (type.packed_bits - 1)) : 0;
      value = clamp(value, low, low + (1 << type.packed_bits) - 1);
    }
    scope.values[record.outputs[i]] = scope.depth == 0 ? call.graph().name(value, declared.name) : value;
  }
}

Results Session::run(std::int64_t index, std::span<const Value> arguments, int depth) {
  if (const int most = file.options.limits.nesting; depth > most) {
    throw past_limit("nesting", most, "the depth of subgraphs");
  }
  SubgraphScope scope{*this, index, depth};
  const Subgraph& graph = scope.graph;
  if (arguments.size() != graph.inputs.size()) {
    network.graph.fail("subgraph ", index, " takes ", graph.inputs.size(), " inputs, not ", arguments.size());
  }
  count(graph.tensors.size() + graph.inputs.size() + graph.outputs.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.values[graph.inputs[i]] = arguments[i];
  Lifetimes lifetimes(trace_of(network));
  for (const OperatorRecord& record : graph.operators) {
    if (!record.needed && !trace_of(network).all_nodes) continue;
    lifetimes.begin_step(record.number);
    count(record.inputs.size() + record.outputs.size());
    network.graph.label(file.model.label(graph, record));
    try {
      lower_operator(scope, record);
      for (const std::int32_t output : record.outputs)
        lifetimes.add(scope.values[output], graph.tensors[output].last_reader);
    } catch (const Error& error) {
      // An operator that nothing needs is lowered only so that a user can ask for its result by name.
      if (record.needed || error.code() == ErrorCode::limit_exceeded) throw;
    }
  }
  Results results;
  for (const std::int32_t output : graph.outputs) results.push_back(scope.find(output));
  return results;
}

}  // namespace nnrt::detail::tflite
