#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "nnrt/core/tensor.hpp"

// A list of TOSA operators. A lowering may build on what lies behind its operands, and leave those unused: only what
// the outputs need is written, or reported as missing.

namespace nnrt::detail::tosa {

/// The schema's numbers for operators, which are those of their attribute tables too.
// clang-format off
enum class Code : std::uint8_t {
  input = 0, argmax, avg_pool2d, conv2d, conv3d, depthwise_conv2d, matmul = 7, max_pool2d, transpose_conv2d = 10, clamp,
  erf, sigmoid, tanh, add, arithmetic_right_shift, bitwise_and, bitwise_or, bitwise_xor, intdiv, logical_and,
  logical_left_shift, maximum = 26, minimum, mul, pow, sub, table, abs, bitwise_not, ceil, clz, cos, exp, floor, log,
  logical_not, reciprocal = 42, rsqrt, sin, select, equal, greater, greater_equal, reduce_max = 51, reduce_min,
  reduce_product, reduce_sum, concat, pad, reshape, reverse, slice, tile, transpose, gather, cast = 65, rescale,
  constant, identity, const_shape = 75,
  missing = 255,  ///< stands for what has no lowering
};
// clang-format on

inline constexpr std::int32_t propagate_nan = 1;
inline constexpr std::int32_t single_round = 1;
inline constexpr std::int32_t double_round = 3;

/// The schema's number for a type; 0 if it has none. A u8 is written as the i8 that is 128 less, which keeps its order
/// and its distance from a zero point.
constexpr std::int32_t type_code(DType type) {
  switch (type) {
    case boolean: return 1;
    case i8:
    case u8: return 3;
    case i16: return 4;
    case i32: return 5;
    case f32: return 7;
    case f16: return 8;
    case i64:
    case u16:
    case u32:
    case f64: break;
  }
  return 0;
}

constexpr bool is_byte(DType type) { return type == i8 || type == u8; }

/// The type that carries `type` between operators.
constexpr DType carrier(DType type) { return type == f16 ? f32 : type == i64 ? i32 : type; }

/// A field of an attribute table. A tensor stands for its bytes.
using Field = std::variant<std::int32_t, bool, Dims, Tensor>;

class TosaGraph;
struct Operator;

/// The result of an operator.
struct Wire {
  TosaGraph* program = nullptr;
  std::size_t id = 0;

  Operator* operator->() const;
  DType dtype() const;
  Shape shape() const;
  bool is_constant() const;
};

struct Operator {
  Code code = Code::input;
  TensorType type;
  std::vector<Wire> inputs = {};
  std::vector<Field> fields = {};  ///< in the schema's order
  Tensor data = {};                ///< of a constant
  std::string text = {};           ///< the name of a port, or what is missing
  std::string layer = {};
  bool shared = false;  ///< has several users, so that merging it into one would compute it twice
};

class TosaGraph {
 public:
  std::deque<Operator> operators;
  std::vector<Wire> inputs;
  std::vector<Wire> outputs;
  std::string layer;  ///< that new operators come from

  Wire add(Operator op) {
    if (op.code != Code::const_shape && op.code != Code::missing && op.type.shape.elements() == 0) {
      return missing(op.type, std::move(op.inputs), "empty tensors");
    }
    op.layer = layer;
    operators.push_back(std::move(op));
    return {this, operators.size() - 1};
  }

  template <class... Parts>
  Wire missing(const TensorType& type, std::vector<Wire> operands, const Parts&... what) {
    return add({.code = Code::missing, .type = type, .inputs = std::move(operands), .text = text(what...)});
  }

  Wire constant(const Tensor& tensor) {
    const Tensor carried = tensor.cast(carrier(tensor.dtype()));
    if (tensor.dtype() == i64 && carried.cast(i64) != tensor) return too_wide(carried.type(), {});
    return add({.code = Code::constant, .type = carried.type(), .data = carried});
  }

  Wire too_wide(const TensorType& type, std::vector<Wire> operands) {
    return missing(type, std::move(operands), "integers that may need more than 32 bits");
  }

  Wire fill(DType dtype, const Shape& shape, Scalar value) { return constant(filled(dtype, shape, value)); }

  /// An operand of TOSA's shape type.
  Wire sizes(const std::vector<std::int64_t>& values) {
    const Tensor data({std::ssize(values)}, values);
    return add({.code = Code::const_shape, .type = data.type(), .data = data});
  }
  Wire sizes(const Dims& values) { return sizes(std::vector(values.begin(), values.end())); }

  static Tensor filled(DType dtype, const Shape& shape, Scalar value) {
    Tensor tensor = Tensor::uninitialized({dtype, shape});
    with_element(dtype, [&]<class T>(T) { std::ranges::fill(tensor.values<T>(), value.as<T>()); });
    return tensor;
  }

  /// For each operator, whether it is an input or an output needs it.
  std::vector<bool> needed() const {
    std::vector<bool> marks(operators.size());
    for (const Wire port : inputs) marks[port.id] = true;
    for (const Wire port : outputs) marks[port.id] = true;
    for (std::size_t id = operators.size(); id-- > 0;) {
      if (!marks[id]) continue;
      for (const Wire input : operators[id].inputs) marks[input.id] = true;
    }
    return marks;
  }
};

inline Operator* Wire::operator->() const { return &program->operators[id]; }
inline DType Wire::dtype() const { return (*this)->type.dtype; }
inline Shape Wire::shape() const { return (*this)->type.shape; }
inline bool Wire::is_constant() const { return (*this)->code == Code::constant; }

inline Wire emit(Code code, const TensorType& type, const std::vector<Wire>& inputs, std::vector<Field> fields = {}) {
  return inputs[0].program->add({code, type, inputs, std::move(fields)});
}

/// One number in the type of `x`.
inline Wire number(Wire x, Scalar value) { return x.program->fill(x.dtype(), {}, value); }

inline bool is_number(Wire x) { return x.is_constant() && x.shape().elements() == 1; }
inline double number_of(Wire x) { return x->data.to<double>()[0]; }

/// Whether `x` is a constant that varies along the last axis only.
inline bool is_by_channel(Wire x) { return is_number(x) || (x.is_constant() && x.shape().elements() == x.shape()[-1]); }

}  // namespace nnrt::detail::tosa
