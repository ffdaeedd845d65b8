#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nnrt/io/file.hpp"

// The parts of onnx.proto that inference needs. Text points into the file.

namespace nnrt::detail::onnx {

struct GraphProto;

struct Attribute {
  std::string_view name;
  std::string_view reference;  ///< in a function: the caller's attribute that this one stands for
  std::vector<std::int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string_view> texts;
  std::optional<Tensor> tensor;
  std::shared_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;  ///< empty for the standard operators
  std::string_view type;
  std::string_view overload;
  std::vector<std::string_view> inputs;  ///< an empty name is an absent operand
  std::vector<std::string_view> outputs;
  std::vector<Attribute> attributes;

  /// What messages call it: many exporters leave nodes unnamed.
  std::string_view label() const { return !name.empty() || outputs.empty() ? name : outputs[0]; }
};

struct ValueInfo {
  std::string_view name;
  std::int64_t element_type = 0;  ///< 0 if it is not stated
  bool is_tensor = true;
  std::optional<Shape> shape = {};
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::map<std::string_view, Tensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<std::string_view> captures;  ///< the values that it takes from enclosing graphs
};

/// The version of each domain.
using Opsets = std::map<std::string_view, std::int64_t>;

struct FunctionProto {
  GraphProto body;
  Opsets opsets;
  std::vector<Attribute> defaults;
};

/// How a node names its operator: "Conv", "com.microsoft.Gelu", "local.Block:overload".
inline std::string operator_key(std::string_view domain, std::string_view type, std::string_view overload = {}) {
  return text(domain, domain.empty() ? "" : ".", type, overload.empty() ? "" : ":", overload);
}

struct ModelProto {
  FileBytes file;
  GraphProto graph;
  Opsets opsets;
  std::map<std::string, FunctionProto> functions;
};

inline constexpr std::int64_t double_type = 11;

/// The type that holds an ONNX element type. Doubles inside a graph are computed as f32.
inline DType element_type(std::int64_t code, std::string_view tensor) {
  switch (code) {
    case 1:
    case double_type: return f32;
    case 2: return u8;
    case 3: return i8;
    case 5: return i16;
    case 6: return i32;
    case 7: return i64;
    case 9: return boolean;
    case 10: return f16;
    default: break;
  }
  const char* name = code == 4    ? "uint16"
                     : code == 8  ? "string"
                     : code == 12 ? "uint32"
                     : code == 13 ? "uint64"
                     : code == 16 ? "bfloat16"
                                  : nullptr;
  throw Error(ErrorCode::unsupported, "the element type ", name != nullptr ? name : std::to_string(code), " of '",
              tensor, "' is not supported");
}

}  // namespace nnrt::detail::onnx
