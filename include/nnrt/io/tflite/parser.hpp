#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/core/quantization.hpp"
#include "nnrt/io/file.hpp"
#include "nnrt/io/tflite/schema.hpp"
#include "nnrt/io/tflite/sparse.hpp"

namespace nnrt::detail::tflite {

struct TensorRecord {
  std::string_view name;
  int type = 0;
  Shape shape;
  Shape signature;  ///< the shape, with -1 where it may change
  Quantization quantization;
  std::optional<Tensor> data;
  bool variable = false;

  DType dtype() const {
    if (const auto known = element_type(type)) return *known;
    throw Error(ErrorCode::unsupported, "the element type ", type_name(type), " of '", name, "' is not supported");
  }
};

/// Tensors are named by their index, which is in range, or -1 for an absent input.
struct OperatorRecord {
  std::size_t code = 0;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  std::vector<std::int32_t> intermediates;
  Table options;
  std::string_view custom_options;
};

struct Subgraph {
  std::vector<TensorRecord> tensors;
  std::vector<std::int32_t> inputs;
  std::vector<std::int32_t> outputs;
  std::vector<OperatorRecord> operators;

  /// Operators have no names of their own.
  std::string_view label(const OperatorRecord& op) const {
    return op.outputs.empty() ? "" : tensors[op.outputs[0]].name;
  }
};

struct ModelRecord {
  FileBytes file;
  std::vector<std::string> codes;  ///< the names of the operators
  std::vector<Subgraph> subgraphs;
};

/// Decodes a file and checks its indices. The numbers are the field numbers of TFLite's schema.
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
    for (std::size_t i = 0; i < root_.count(1); ++i) {
      const Table code = root_.at(1, i);
      const int builtin = std::max(code.byte(0), code.integer(3));
      file_.unpack(sizeof(std::string) + code.bytes(1).size());
      model.codes.push_back(builtin == custom_code ? std::string(code.bytes(1)) : builtin_name(builtin));
    }
    for (std::size_t i = 0; i < root_.count(2); ++i) model.subgraphs.push_back(subgraph(root_.at(2, i)));
    if (model.subgraphs.empty() || model.subgraphs[0].outputs.empty()) {
      throw Error(ErrorCode::invalid_model, "the file has no TFLite graph with outputs");
    }
    return model;
  }

 private:
  template <class T>
  std::vector<T> list(const Table& table, int field) {
    file_.unpack(table.bytes(field, sizeof(T)).size());
    return table.list<T>(field);
  }

  Subgraph subgraph(const Table& table) {
    Subgraph graph;
    file_.unpack(sizeof(Subgraph) +
                 2 * (table.count(0) * sizeof(TensorRecord) + table.count(3) * sizeof(OperatorRecord)));
    for (std::size_t i = 0; i < table.count(0); ++i) graph.tensors.push_back(tensor(table.at(0, i)));
    const auto indices = [&](const Table& owner, int field, int least = 0) {
      std::vector<std::int32_t> values = list<std::int32_t>(owner, field);
      for (const std::int32_t index : values) {
        if (index < least || index >= std::ssize(graph.tensors)) {
          throw Error(ErrorCode::invalid_model, "the tensor index ", index, " is out of range");
        }
      }
      return values;
    };
    graph.inputs = indices(table, 1);
    graph.outputs = indices(table, 2);
    for (std::size_t i = 0; i < table.count(3); ++i) {
      const Table op = table.at(3, i);
      root_.at(1, op.get<std::uint32_t>(0), "opcode");
      graph.operators.push_back({op.get<std::uint32_t>(0), indices(op, 1, -1), indices(op, 2), indices(op, 8),
                                 op.table(4) ? op.table(4) : op.table(12), stored(op, 5, 9)});
    }
    return graph;
  }

  /// Bytes that are in a vector, or in large files after the tables, at an offset and with a size.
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

  TensorRecord tensor(const Table& table) {
    TensorRecord tensor{table.bytes(3), table.byte(1), shape(table, 0), shape(table, 7), {}, {}, table.flag(5)};
    file_.unpack(tensor.name.size());
    if (tensor.signature.rank() != tensor.shape.rank()) tensor.signature = tensor.shape;
    if (!element_type(tensor.type)) return tensor;  // refused if it is used
    if (table.get<std::uint32_t>(10) != 0 || table.table(4).byte(4) != 0) {
      throw Error(ErrorCode::unsupported, "the tensor '", tensor.name,
                  "' is external or quantised by blocks, which is not supported");
    }
    if (!is_float(tensor.dtype())) tensor.quantization = quantization(table.table(4), tensor);
    const auto buffer = table.get<std::uint32_t>(2);
    const std::string_view bytes = buffer == 0 ? "" : stored(root_.at(4, buffer, "buffer"), 0, 1);
    if (!bytes.empty() || table.table(6)) tensor.data = data(tensor, bytes, table.table(6));
    return tensor;
  }

  Quantization quantization(const Table& table, const TensorRecord& tensor) {
    Quantization result{list<float>(table, 2), {}, tensor.shape.rank() <= 1 ? 0 : table.integer(6)};
    if (result.scales.empty() || result.scales == std::vector{0.0F}) return {};
    const std::vector<std::int64_t> zeros = list<std::int64_t>(table, 3);
    bool sound = zeros.size() <= 1 || zeros.size() == result.scales.size();
    for (std::size_t i = 0; sound && i < result.scales.size(); ++i) {
      const std::int64_t zero = zeros.empty() ? 0 : zeros[i % zeros.size()];
      sound = std::isfinite(result.scales[i]) && result.scales[i] >= 0 && zero >= lowest(tensor.dtype()).integer &&
              zero <= highest(tensor.dtype()).integer;
      result.zero_points.push_back(static_cast<std::int32_t>(zero));
    }
    if (result.scales.size() == 1) result.axis = 0;
    if (sound && (result.scales.size() == 1 || (result.axis >= 0 && result.axis < tensor.shape.rank() &&
                                                tensor.shape[result.axis] == std::ssize(result.scales)))) {
      return result;
    }
    throw Error(ErrorCode::invalid_model, "the scales or zero points of '", tensor.name, "' do not suit it");
  }

  Tensor data(const TensorRecord& tensor, std::string_view bytes, const Table& sparsity) {
    const TensorType type{tensor.dtype(), tensor.shape};
    check_size(tensor.name, type, limits_);
    const bool packed = tensor.type == int4_type;
    const std::int64_t needed = packed ? ceil_div(type.bytes(), 2) : type.bytes();
    if (!sparsity && std::ssize(bytes) < needed) {
      throw Error(ErrorCode::invalid_model, "the tensor '", tensor.name, "' has ", bytes.size(),
                  " bytes, but its shape ", type.shape, " needs ", needed);
    }
    if (sparsity || packed) file_.unpack(static_cast<std::size_t>(type.bytes()));
    if (sparsity && (packed || type.dtype == boolean)) {
      throw Error(ErrorCode::unsupported, "the element type of the sparse tensor '", tensor.name, "' is not supported");
    }
    if (sparsity) return Densifier(sparsity, type, bytes).result();
    if (!packed) return file_.tensor(type, static_cast<std::uint64_t>(bytes.data() - file_.text().data()));
    Tensor wide = Tensor::uninitialized(type);
    for (std::size_t i = 0; std::int8_t & value : wide.values<std::int8_t>()) {
      value = static_cast<std::int8_t>(((bytes[i / 2] >> (i % 2 * 4) & 15) ^ 8) - 8);
      ++i;
    }
    return wide;
  }

  FileBytes file_;
  Limits limits_;
  Table root_;
};

}  // namespace nnrt::detail::tflite
