#pragma once

// Decodes the tables of a TFLite file into records, and checks every index and size on the way.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/io/tflite/builtin_options.hpp"
#include "nnrt/io/tflite/records.hpp"
#include "nnrt/io/tflite/sparse.hpp"

namespace nnrt::detail::tflite {

// The numbers of the fields in the schema's tables.
// clang-format off
struct ModelField { enum { operator_codes = 1, subgraphs = 2, buffers = 4, signature_defs = 7 }; };
struct SignatureField { enum { inputs, outputs, signature_key, subgraph_index = 4 }; };
struct TensorMapField { enum { name, tensor_index }; };
struct CodeField { enum { deprecated_builtin_code = 0, custom_code = 1, builtin_code = 3 }; };
struct SubgraphField { enum { tensors, inputs, outputs, operators }; };
struct BufferField { enum { data, offset }; };
struct QuantizationField { enum { scale = 2, zero_point = 3, details_type = 4, quantized_dimension = 6 }; };
struct TensorField {
  enum { shape, type, buffer, name, quantization, is_variable, sparsity, shape_signature, external_buffer = 10 };
};
struct OperatorField {
  enum { opcode_index, inputs, outputs, builtin_options_type, builtin_options, custom_options, intermediates = 8,
         large_custom_options_offset = 9, builtin_options_2_type = 11, builtin_options_2 = 12 };
};
// clang-format on

class Parser {
 public:
  Parser(const FileBytes& file, const Limits& limits) : file_(file), limits_(limits) {
    if (file.text().size() < 8 || file.text().substr(4, 4) != "TFL3") {
      throw Error(ErrorCode::invalid_model, "the file is not a TFLite model");
    }
    root_ = Table::root(file.text());
  }

  ModelRecord parse() {
    ModelRecord model{file_, {}, {}};
    for (std::size_t i = 0; i < root_.count(ModelField::operator_codes); ++i) {
      const Table code = root_.at(ModelField::operator_codes, i);
      const int builtin =
          std::max(code.byte(CodeField::deprecated_builtin_code), code.integer(CodeField::builtin_code));
      const std::string_view custom = code.bytes(CodeField::custom_code);
      file_.unpack(sizeof(std::string) + custom.size());
      model.codes.push_back(builtin == custom_code ? std::string(custom) : builtin_name(builtin));
    }
    for (std::size_t i = 0; i < root_.count(ModelField::subgraphs); ++i) {
      file_.unpack(sizeof(Subgraph));
      Subgraph& graph = model.subgraphs.emplace_back();
      graph.fault = fault_of([&] { decode(root_.at(ModelField::subgraphs, i), graph); });
    }
    if (model.subgraphs.empty() || model.subgraph(0).outputs.empty()) {
      throw Error(ErrorCode::invalid_model, "the file has no TFLite graph with outputs");
    }
    return model;
  }

  std::vector<Signature> signatures() {
    std::vector<Signature> all;
    for (std::size_t i = 0; i < root_.count(ModelField::signature_defs); ++i) {
      const Table table = root_.at(ModelField::signature_defs, i);
      const auto names = [&](int field) {
        std::map<std::int64_t, std::string_view> by_tensor;
        for (std::size_t j = 0; j < table.count(field); ++j) {
          const Table port = table.at(field, j);
          file_.unpack(sizeof(std::string) + port.bytes(TensorMapField::name).size());
          by_tensor[port.integer(TensorMapField::tensor_index)] = port.bytes(TensorMapField::name);
        }
        return by_tensor;
      };
      all.push_back({table.bytes(SignatureField::signature_key), table.integer(SignatureField::subgraph_index),
                     names(SignatureField::inputs), names(SignatureField::outputs)});
      file_.unpack(sizeof(Signature) + all.back().key.size());
    }
    return all;
  }

 private:
  /// Runs `step`, and gives the error that it throws. The limit on the file's expansion is not put off like that: it
  /// bounds the parser's own memory, and `unpack` throws again once it is passed.
  template <class Step>
  std::optional<Error> fault_of(Step step) {
    try {
      step();
      return std::nullopt;
    } catch (const Error& error) {
      file_.unpack(std::string_view(error.what()).size());
      return error;
    }
  }

  template <class T>
  std::vector<T> list(const Table& table, int field) {
    file_.unpack(table.bytes(field, sizeof(T)).size());
    return table.list<T>(field);
  }

  void decode(const Table& table, Subgraph& graph) {
    const std::size_t tensors = table.count(SubgraphField::tensors);
    const std::size_t operators = table.count(SubgraphField::operators);
    file_.unpack(2 * (tensors * sizeof(TensorRecord) + operators * sizeof(OperatorRecord)));
    for (std::size_t i = 0; i < tensors; ++i) {
      TensorRecord& tensor = graph.tensors.emplace_back(TensorRecord{i});
      tensor.fault = fault_of([&] { decode(table.at(SubgraphField::tensors, i), tensor); });
    }
    const auto indices = [&](const Table& owner, int field, int least = 0) {
      std::vector<std::int32_t> values = list<std::int32_t>(owner, field);
      for (const std::int32_t index : values) {
        if (index < least || index >= std::ssize(graph.tensors)) {
          throw Error(ErrorCode::invalid_model, "the tensor index ", index, " is out of range");
        }
      }
      return values;
    };
    graph.inputs = indices(table, SubgraphField::inputs);
    graph.outputs = indices(table, SubgraphField::outputs);
    for (std::size_t i = 0; i < operators; ++i) {
      using Field = OperatorField;
      const Table op = table.at(SubgraphField::operators, i);
      const auto code = op.get<std::uint32_t>(Field::opcode_index);
      root_.at(ModelField::operator_codes, code, "opcode");  // refuses an index that is out of range
      const bool second = op.has(Field::builtin_options_2) && !op.has(Field::builtin_options);
      const int tag = op.get<std::uint8_t>(second ? Field::builtin_options_2_type : Field::builtin_options_type);
      graph.operators.push_back({i, code, indices(op, Field::inputs, -1), indices(op, Field::outputs),
                                 indices(op, Field::intermediates), second ? OptionsSchema::second_union + tag : tag,
                                 op.table(second ? Field::builtin_options_2 : Field::builtin_options),
                                 stored(op, Field::custom_options, Field::large_custom_options_offset)});
    }
  }

  /// Bytes are usually in a vector. A file over 2 GB keeps them after its tables, and gives their offset in
  /// `offset_field` and their size in the field after it.
  std::string_view stored(const Table& table, int vector_field, int offset_field) const {
    const auto offset = table.get<std::uint64_t>(offset_field);
    const auto size = table.get<std::uint64_t>(offset_field + 1);
    if (offset <= 1) return table.bytes(vector_field);
    const std::string_view all = file_.text();
    if (offset > all.size() || size > all.size() - offset)
      throw Error(ErrorCode::invalid_model, "the TFLite file is truncated");
    return all.substr(offset, size);
  }

  Shape shape(const Table& table, int field) {
    Shape sizes;
    for (const std::int32_t size : list<std::int32_t>(table, field)) sizes.push_back(size);
    return sizes;
  }

  void decode(const Table& table, TensorRecord& tensor) {
    tensor.name = table.bytes(TensorField::name);
    file_.unpack(tensor.name.size());
    tensor.type = table.byte(TensorField::type);
    tensor.shape = shape(table, TensorField::shape);
    tensor.variable = table.flag(TensorField::is_variable);
    const Shape signature = shape(table, TensorField::shape_signature);
    if (signature.rank() == tensor.shape.rank()) tensor.signature = signature;
    if (!element_type(tensor.type).dtype) return;  // `dtype` refuses it if it is used
    const Table scales = table.table(TensorField::quantization);
    if (table.get<std::uint32_t>(TensorField::external_buffer) != 0) {
      throw Error(ErrorCode::unsupported, tensor.title(), " has its data in another file, which is not supported");
    }
    if (scales.byte(QuantizationField::details_type) != 0) {
      throw Error(ErrorCode::unsupported, tensor.title(),
                  " has block-wise or custom quantisation, which is not supported");
    }
    if (!is_float(tensor.dtype())) tensor.quantization = quantization(scales, tensor);
    const auto buffer = table.get<std::uint32_t>(TensorField::buffer);
    const std::string_view bytes =
        buffer == 0 ? ""
                    : stored(root_.at(ModelField::buffers, buffer, "buffer"), BufferField::data, BufferField::offset);
    const Table sparsity = table.table(TensorField::sparsity);
    if (!bytes.empty() || sparsity) tensor.data = data(tensor, bytes, sparsity);
  }

  Quantization quantization(const Table& table, const TensorRecord& tensor) {
    const int axis = tensor.shape.rank() <= 1 ? 0 : table.integer(QuantizationField::quantized_dimension);
    Quantization result{list<float>(table, QuantizationField::scale), {}, axis};
    if (result.scales.empty()) return {};
    const std::vector<std::int64_t> zeros = list<std::int64_t>(table, QuantizationField::zero_point);
    bool sound = zeros.size() <= 1 || zeros.size() == result.scales.size();
    for (std::size_t i = 0; sound && i < result.scales.size(); ++i) {
      const std::int64_t zero = zeros.empty() ? 0 : zeros[i % zeros.size()];
      result.zero_points.push_back(static_cast<std::int32_t>(zero));
      sound = std::isfinite(result.scales[i]) && result.scales[i] >= 0 && zero == result.zero_points.back() &&
              zero >= lowest(tensor.dtype()).integer && zero <= highest(tensor.dtype()).integer;
    }
    if (!sound && result.scales == std::vector{0.0F}) return {{0}, {0}};  // no zero point changes a value then
    if (result.scales.size() == 1) result.axis = 0;
    if (sound && (result.scales.size() == 1 || (result.axis >= 0 && result.axis < tensor.shape.rank() &&
                                                tensor.shape[result.axis] == std::ssize(result.scales)))) {
      return result;
    }
    throw Error(ErrorCode::invalid_model, "the scales or zero points of ", tensor.title(), " do not suit it");
  }

  Tensor data(const TensorRecord& tensor, std::string_view bytes, const Table& sparsity) {
    const TensorType type{tensor.dtype(), tensor.shape};
    if (!fits(type, limits_)) throw past_limit("tensor_bytes", limits_.tensor_bytes, tensor.title(), " ", type);
    const int bits = element_type(tensor.type).packed_bits;
    const std::int64_t needed = bits != 0 ? ceil_div(type.bytes(), 8 / bits) : type.bytes();
    if (!sparsity && std::ssize(bytes) < needed) {
      throw Error(ErrorCode::invalid_model, tensor.title(), " has ", bytes.size(), " bytes, but its shape ", type.shape,
                  " needs ", needed);
    }
    if (sparsity && (bits != 0 || type.dtype == boolean)) {
      throw Error(ErrorCode::unsupported, tensor.title(), " is sparse, which is not supported for ",
                  type_name(tensor.type));
    }
    if (sparsity || bits != 0) file_.unpack(static_cast<std::size_t>(type.bytes()));
    if (sparsity) return Densifier(sparsity, type, bytes).result();
    const auto offset = static_cast<std::uint64_t>(bytes.data() - file_.text().data());
    if (bits == 0) return file_.weight(type, offset, true);
    return widen_bits(file_.weight({u8, {needed}}, offset, true), type, bits);
  }

  FileBytes file_;
  Limits limits_;
  Table root_;
};

}  // namespace nnrt::detail::tflite
