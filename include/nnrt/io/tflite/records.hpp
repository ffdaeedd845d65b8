#pragma once

// What the parser makes of a TFLite file: its subgraphs, with their tensors and operators.
//
// A tensor or a subgraph that cannot be decoded keeps its error in `fault`. The error is thrown only if the model uses
// that part, so that what is never used cannot refuse a file.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/core/quantization.hpp"
#include "nnrt/io/file.hpp"
#include "nnrt/io/tflite/schema.hpp"
#include "nnrt/io/tflite/table.hpp"

namespace nnrt::detail::tflite {

struct TensorRecord {
  std::size_t number = 0;  ///< its index in the subgraph
  std::string_view name = {};
  int type = 0;  ///< the code of its element type
  Shape shape = {};
  std::optional<Shape> signature = {};  ///< the shape with -1 where it may change, if the file gives that
  Quantization quantization = {};
  std::optional<Tensor> data = {};
  bool variable = false;
  std::optional<Error> fault = {};
  std::size_t last_reader = 0;  ///< the number of the last operator that reads it; one past the end for an output

  /// How messages refer to the tensor.
  std::string title() const {
    return name.empty() ? text("the tensor number ", number) : text("the tensor '", name, "'");
  }

  /// Whether it has a scale other than zero. Some converters give plain integers the scale zero.
  bool has_real_scale() const { return !quantization.scales.empty() && quantization.scales != std::vector{0.0F}; }

  /// Every use of a tensor asks for its type, so this is also where a faulty tensor is refused.
  DType dtype() const {
    if (fault) throw Error(*fault);
    if (const auto known = element_type(type).dtype) return *known;
    throw Error(ErrorCode::unsupported, "the element type ", type_name(type), " of ", title(), " is not supported");
  }
};

/// An operator refers to tensors by their indices, which the parser has checked. An absent input is -1.
struct OperatorRecord {
  std::size_t number = 0;  ///< its index in the subgraph
  std::size_t code = 0;    ///< an index into `ModelRecord::codes`
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  std::vector<std::int32_t> intermediates;
  int options_tag = 0;  ///< which table `options` is, as `OptionsSchema::tag` counts them; 0 if the file does not say
  Table options;
  std::string_view custom_options;
  bool needed = true;  ///< false if neither an output of the subgraph nor any state depends on it
};

struct Subgraph {
  std::vector<TensorRecord> tensors;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  std::vector<OperatorRecord> operators;
  std::optional<Error> fault;
};

/// An entry point of the file.
struct Signature {
  std::string_view key;
  std::int64_t subgraph = 0;
  std::map<std::int64_t, std::string_view> inputs = {};  ///< names, by tensor
  std::map<std::int64_t, std::string_view> outputs = {};
};

struct ModelRecord {
  FileBytes file;
  std::vector<std::string> codes;  ///< the names of the operators
  std::vector<Subgraph> subgraphs;

  /// The subgraph that an operator is about to run.
  const Subgraph& subgraph(std::int64_t index) const {
    if (index < 0 || index >= std::ssize(subgraphs)) {
      throw Error(ErrorCode::invalid_model, "the subgraph index ", index, " is out of range");
    }
    if (subgraphs[index].fault) throw Error(*subgraphs[index].fault);
    return subgraphs[index];
  }

  /// How messages and profiles refer to an operator, which has no name of its own: by the name of its first output, or
  /// failing that by its kind and its position.
  std::string label(const Subgraph& graph, const OperatorRecord& op) const {
    const std::string_view name = op.outputs.empty() ? "" : graph.tensors[op.outputs[0]].name;
    if (!name.empty()) return std::string(name);
    const auto index = &graph - subgraphs.data();
    return text(codes[op.code], " node ", op.number, index == 0 ? "" : text(" of subgraph ", index));
  }
};

}  // namespace nnrt::detail::tflite
