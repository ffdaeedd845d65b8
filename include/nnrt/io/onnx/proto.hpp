#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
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
  std::optional<Tensor> as_stored;  ///< the same, but a single double is not narrowed to f32
  std::optional<Error> unreadable;  ///< why there is no `tensor`; reported only if the tensor is used
  std::shared_ptr<GraphProto> graph;

  /// Writers of proto3 leave out a value that is zero, so an attribute may hold nothing.
  bool is_blank() const { return integers.empty() && reals.empty() && texts.empty() && !tensor && !graph; }
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;  ///< empty for the standard operators
  std::string_view type;
  std::string_view overload;
  std::vector<std::string_view> inputs;  ///< an empty name is an absent operand
  std::vector<std::string_view> outputs;
  std::vector<Attribute> attributes;
  bool needed = true;                      ///< whether any output of its graph depends on it
  std::vector<std::size_t> value_numbers;  ///< of its inputs and then its outputs: see `GraphProto::values`
  std::string key;                         ///< its `operator_key`

  /// What messages call it: many exporters leave nodes unnamed.
  std::string_view label() const { return !name.empty() || outputs.empty() ? name : outputs[0]; }
};

struct ValueInfo {
  std::string_view name;
  std::int64_t element_type = 0;  ///< 0 if it is not stated
  bool is_tensor = true;
  std::optional<Shape> shape = {};
  std::vector<std::string_view> size_names = {};  ///< by axis
};

/// A name that a graph uses.
struct ValueUse {
  std::string_view name;
  std::size_t last_reader = 0;  ///< the last node that reads its contents; one past the end for an output
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::map<std::string_view, Tensor> initializers;
  std::set<std::string_view> four_bits;  ///< the initialisers whose integers have 4 bits. Each is held in a byte.
  std::map<std::string_view, Error> unreadable;  ///< initialisers that cannot be read; reported only if they are used
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<std::string_view> captures;  ///< the values that it takes from enclosing graphs

  // The graph is lowered again for each set of shapes, so names are looked up once and are numbers from then on.
  std::vector<ValueUse> values;
  std::unordered_map<std::string_view, std::size_t> value_numbers;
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
inline constexpr std::int64_t bfloat16_type = 16;
inline constexpr std::int64_t uint4_type = 21;
inline constexpr std::int64_t int4_type = 22;

/// One entry of the enumeration TensorProto.DataType.
struct ElementType {
  const char* name;
  std::optional<DType> dtype = {};  ///< none if nnrt cannot hold it
};

/// In the order of their numbers.
inline constexpr ElementType element_types[] = {
    {"UNDEFINED"},      {"FLOAT", f32}, {"UINT8", u8},      {"INT8", i8},      {"UINT16", u16},  {"INT16", i16},
    {"INT32", i32},     {"INT64", i64}, {"STRING"},         {"BOOL", boolean}, {"FLOAT16", f16}, {"DOUBLE", f64},
    {"UINT32", u32},    {"UINT64"},     {"COMPLEX64"},      {"COMPLEX128"},    {"BFLOAT16"},     {"FLOAT8E4M3FN"},
    {"FLOAT8E4M3FNUZ"}, {"FLOAT8E5M2"}, {"FLOAT8E5M2FNUZ"}, {"UINT4"},         {"INT4"},         {"FLOAT4E2M1"},
    {"FLOAT8E8M0"},     {"UINT2"},      {"INT2"},
};

/// The type of a model's input or output that has the element type `code`. `tensor` is its name, if it has one.
inline DType declared_type(std::int64_t code, std::string_view tensor) {
  const bool known = code >= 0 && code < std::ssize(element_types);
  if (known && element_types[code].dtype) return *element_types[code].dtype;
  throw Error(ErrorCode::unsupported, "the element type ", known ? element_types[code].name : text("number ", code),
              tensor.empty() ? "" : text(" of '", tensor, "'"), " is not supported");
}

/// The type that holds the element type `code` inside a graph, where doubles are f32.
inline DType element_type(std::int64_t code, std::string_view tensor) {
  return code == double_type ? f32 : declared_type(code, tensor);
}

}  // namespace nnrt::detail::onnx
