#pragma once

#include <span>
#include <variant>
#include <vector>

#include "nnrt/eval/expression.hpp"
#include "nnrt/eval/movement.hpp"
#include "nnrt/eval/products.hpp"
#include "nnrt/eval/reductions.hpp"
#include "nnrt/eval/windows.hpp"
#include "nnrt/ops/ops.hpp"

// Evaluates one node of a graph on the host, by calling the plain loop of its primitive.

/// Plain loops for every primitive. They evaluate constants at load, and are the reference that backends are tested on.
namespace nnrt::detail::eval {

/// A primitive without its epilogue. Floats come back as f32, even where the rule says f16.
template <class T>
Tensor primitive(const T& op, std::span<const Tensor> inputs, const Shape& shape) {
  if constexpr (requires { move(op, inputs, shape); }) {
    return move(op, inputs, shape);
  } else if constexpr (requires { loop<float>(op, inputs, shape); }) {
    return is_float(inputs[0].dtype()) ? loop<float>(op, inputs, shape) : loop<std::int64_t>(op, inputs, shape);
  } else {
    throw Error(ErrorCode::unsupported, "a ", T::name, " operator has no value before the network runs");
  }
}

/// One node: a primitive on `inputs`, then the expression `terms`, if any, with its `sides`.
inline Tensor node(const Op& op, std::span<const Tensor> inputs, std::span<const Tensor> sides,
                   std::span<const Term> terms, const TensorType& type) {
  if (type.shape.elements() == 0) return Tensor::uninitialized(type);
  Tensor result;
  if (!std::holds_alternative<op::Elementwise>(op)) {
    result = std::visit([&](const auto& descriptor) { return primitive(descriptor, inputs, type.shape); }, op);
  }
  if (terms.empty()) return result.cast(type.dtype);
  for (const Term& term : terms) {
    if (term.fn == Fn::result && !is_float(term.type)) result = result.cast(term.type);
  }
  return expression(terms, result, sides, type.shape);
}

}  // namespace nnrt::detail::eval
