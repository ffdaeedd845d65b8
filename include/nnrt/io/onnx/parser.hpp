#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "nnrt/io/onnx/order.hpp"
#include "nnrt/io/onnx/tensors.hpp"

// Decodes the bytes of an ONNX file into the records of proto.hpp.

namespace nnrt::detail::onnx {

/// Decodes a ModelProto. The numbers are the field numbers of onnx.proto.
class Parser {
 public:
  static ModelProto parse(const FileBytes& file, const std::filesystem::path& folder, const Limits& limits) {
    try {
      return Parser(file, folder, limits).model(file);
    } catch (const protozero::exception& cause) {
      throw Error(ErrorCode::invalid_model, "the file is truncated, damaged or not ONNX: ", cause.what());
    }
  }

 private:
  Parser(const FileBytes& file, const std::filesystem::path& folder, const Limits& limits)
      : tensors_(file, folder, limits), limits_(limits) {}

  ModelProto model(const FileBytes& file) {
    ModelProto model{file, {}, {}, {}};
    for (Fields fields(file.text()); const auto field = fields.next();) {
      switch (field) {
        case 7: model.graph = graph(fields.bytes(), 0); break;
        case 8: add_opset(fields.bytes(), model.opsets); break;
        case 25: add(model.functions, function(fields.bytes())); break;
        default: fields.skip();
      }
    }
    if (model.graph.outputs.empty()) throw Error(ErrorCode::invalid_model, "the file has no ONNX graph with outputs");
    return model;
  }

  static std::string_view domain(std::string_view name) { return name == "ai.onnx" ? "" : name; }

  static void add_opset(std::string_view message, Opsets& opsets) {
    std::string_view name;
    std::int64_t version = 0;
    for (Fields fields(message); const auto field = fields.next();) {
      switch (field) {
        case 1: name = domain(fields.bytes()); break;
        case 2: version = fields.integer(); break;
        default: fields.skip();
      }
    }
    opsets[name] = std::max(opsets[name], version);
  }

  std::pair<std::string, FunctionProto> function(std::string_view message) {
    FunctionProto function;
    NodeProto key;
    for (Fields fields(message); const auto field = fields.next();) {
      switch (field) {
        case 1: key.type = fields.bytes(); break;
        case 4: add(function.body.inputs, {fields.bytes()}); break;
        case 5: add(function.body.outputs, {fields.bytes()}); break;
        case 7: add(function.body.nodes, node(fields.bytes(), 0)); break;
        case 9: add_opset(fields.bytes(), function.opsets); break;
        case 10: key.domain = domain(fields.bytes()); break;
        case 11: add(function.defaults, attribute(fields.bytes(), 0)); break;
        case 13: key.overload = fields.bytes(); break;
        default: fields.skip();
      }
    }
    sort_nodes(function.body);
    return {operator_key(key.domain, key.type, key.overload), std::move(function)};
  }

  GraphProto graph(std::string_view message, int depth) {
    if (depth > limits_.nesting) throw past_limit("nesting", limits_.nesting, "the depth of subgraphs");
    GraphProto graph;
    for (Fields fields(message); const auto field = fields.next();) {
      switch (field) {
        case 1: add(graph.nodes, node(fields.bytes(), depth)); break;
        case 5: add_initializer(graph, fields.bytes()); break;
        case 11: add(graph.inputs, value_info(fields.bytes())); break;
        case 12: add(graph.outputs, value_info(fields.bytes())); break;
        case 15: add_sparse_initializer(graph, fields.bytes()); break;
        default: fields.skip();
      }
    }
    // Old exporters list the weights as inputs too.
    std::erase_if(graph.inputs, [&](const ValueInfo& input) {
      return graph.initializers.contains(input.name) || graph.unreadable.contains(input.name);
    });
    sort_nodes(graph);
    return graph;
  }

  /// Gives the error instead of throwing it, since a tensor that is never used must not refuse the file.
  std::optional<Error> read_tensor(std::string_view message, std::optional<Tensor>& tensor, bool may_defer) {
    try {
      tensor = tensors_.read(message, may_defer);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::limit_exceeded) throw;
      return error;
    }
    return std::nullopt;
  }

  void read_tensor(std::string_view message, Attribute& attribute) {
    if (TensorReader::has_four_bits(message)) {
      attribute.unreadable =
          Error(ErrorCode::unsupported, "the element type INT4 or UINT4 is supported only for initialisers");
      return;
    }
    attribute.unreadable = read_tensor(message, attribute.as_stored, false);
    attribute.tensor = attribute.as_stored;
    if (attribute.tensor && attribute.tensor->dtype() == f64) attribute.tensor = attribute.tensor->cast(f32);
  }

  void add_initializer(GraphProto& graph, std::string_view message) {
    const std::string_view name = TensorReader::name_in(message);
    std::optional<Tensor> tensor;
    const std::optional<Error> failure = read_tensor(message, tensor, true);
    if (tensor) add(graph.initializers, {name, *tensor});
    if (tensor && TensorReader::has_four_bits(message)) add(graph.four_bits, name);
    if (failure) add(graph.unreadable, {name, *failure});
  }

  void add_sparse_initializer(GraphProto& graph, std::string_view message) {
    for (Fields fields(message); const auto field = fields.next();) {
      if (field != 1) {
        fields.skip();
        continue;
      }
      const std::string_view name = TensorReader::name_in(fields.bytes());
      add(graph.unreadable,
          {name, Error(ErrorCode::unsupported, "the sparse initialiser '", name, "' is not supported")});
    }
  }

  NodeProto node(std::string_view message, int depth) {
    NodeProto node;
    for (Fields fields(message); const auto field = fields.next();) {
      switch (field) {
        case 1: add(node.inputs, fields.bytes()); break;
        case 2: add(node.outputs, fields.bytes()); break;
        case 3: node.name = fields.bytes(); break;
        case 4: node.type = fields.bytes(); break;
        case 5: add(node.attributes, attribute(fields.bytes(), depth)); break;
        case 7: node.domain = domain(fields.bytes()); break;
        case 8: node.overload = fields.bytes(); break;
        default: fields.skip();
      }
    }
    node.key = operator_key(node.domain, node.type, node.overload);
    return node;
  }

  Attribute attribute(std::string_view message, int depth) {
    Attribute attribute;
    for (Fields fields(message); const auto field = fields.next();) {
      switch (field) {
        case 1: attribute.name = fields.bytes(); break;
        case 2:
        case 7: fields.append(attribute.reals); break;
        case 3:
        case 8: fields.append(attribute.integers); break;
        case 4:
        case 9: add(attribute.texts, fields.bytes()); break;
        case 5: read_tensor(fields.bytes(), attribute); break;
        case 6: attribute.graph = std::make_shared<GraphProto>(graph(fields.bytes(), depth + 1)); break;
        case 21: attribute.reference = fields.bytes(); break;
        default: fields.skip();
      }
    }
    return attribute;
  }

  static ValueInfo value_info(std::string_view message) {
    ValueInfo info;
    for (Fields fields(message); const auto field = fields.next();) {
      switch (field) {
        case 1: info.name = fields.bytes(); break;
        case 2: read_type(fields.bytes(), info); break;
        default: fields.skip();
      }
    }
    return info;
  }

  static void read_type(std::string_view message, ValueInfo& info) {
    constexpr std::uint32_t tensor_type = 1;
    constexpr std::uint32_t denotation = 6;
    for (Fields kinds(message); const auto kind = kinds.next();) {
      const std::string_view description = kinds.bytes();
      if (kind != denotation) info.is_tensor = kind == tensor_type;
      for (Fields fields(kind == tensor_type ? description : ""); const auto field = fields.next();) {
        switch (field) {
          case 1: info.element_type = fields.integer(); break;
          case 2: read_shape(fields.bytes(), info); break;
          default: fields.skip();
        }
      }
    }
  }

  static void read_shape(std::string_view message, ValueInfo& info) {
    Shape& shape = info.shape.emplace();
    info.size_names.clear();
    for (Fields axes(message); axes.next() != 0;) {
      shape.push_back(-1);
      std::string_view& name = info.size_names.emplace_back();
      for (Fields fields(axes.bytes()); const auto field = fields.next();) {
        switch (field) {
          case 1: shape[-1] = std::max<std::int64_t>(fields.integer(), -1); break;
          case 2: name = fields.bytes(); break;
          default: fields.skip();
        }
      }
    }
  }

  /// Two bytes of a file can stand for a record a hundred times their size, so records are counted.
  template <class Records>
  void add(Records& records, typename Records::value_type record) {
    constexpr std::int64_t records_per_node = 8;
    if (++records_ / records_per_node > limits_.nodes) throw past_limit("nodes", limits_.nodes, "the file's graph");
    records.insert(records.end(), std::move(record));
  }

  TensorReader tensors_;
  Limits limits_;
  std::int64_t records_ = 0;
};

}  // namespace nnrt::detail::onnx
