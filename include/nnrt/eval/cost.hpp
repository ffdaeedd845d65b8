#pragma once

#include <algorithm>
#include <span>
#include <variant>

#include "nnrt/ops/ops.hpp"

// What the plain loops take, known before they run. A step is about a nanosecond, and a byte of memory counts as two,
// so that one limit bounds both. Steps are real numbers, since a damaged file can ask for more than any integer holds.

namespace nnrt::detail::eval {

/// What any node takes, however small.
inline constexpr double call_steps = 1000;

inline double count(const Shape& shape) { return static_cast<double>(shape.elements()); }

/// The steps of a primitive's inner loops, beyond one pass over its operands and its result.
template <class T>
double inner_steps(const T& op, Types in, const Shape& shape) {
  const Shape& x = in[0].shape;
  const auto size = [&](int input, int axis) { return static_cast<double>(in[input].shape[axis]); };
  if constexpr (std::derived_from<T, op::Conv>) {
    const Shape& grid = std::same_as<T, op::Conv> ? shape : x;
    return count(grid.with(-1, 1)) * static_cast<double>(op.window.taps()) * (24 + size(1, 0) * (8 + size(1, -1)));
  } else if constexpr (std::same_as<T, op::Pool>) {
    return count(shape) * static_cast<double>(op.window.taps()) * 24;
  } else if constexpr (std::same_as<T, op::MatMul>) {
    return count(shape) * size(0, -1) * 4;
  } else if constexpr (std::same_as<T, op::PackedMatMul>) {
    return count(shape) * size(0, -1) * 32;
  } else if constexpr (std::same_as<T, op::Attention>) {
    return count(x.with(3, 1)) * size(1, 1) * (32 + 2 * (size(1, 3) + size(2, 3)));
  } else if constexpr (std::same_as<T, op::Resample>) {
    return count(shape) * (16 + (1 + size(1, 2)) * size(3, 2) * 4);
  } else if constexpr (std::same_as<T, op::Suppress>) {
    return count(in[1].shape) * (128 + size(1, 2) * 8);
  } else if constexpr (std::same_as<T, op::TopK>) {
    return count(x) * 128;
  } else if constexpr (std::same_as<T, op::Pad>) {
    return count(shape) * shape.rank() * 4;
  } else {
    return 0;
  }
}

template <class T>
double primitive_steps(const T& op, Types in, const TensorType& result) {
  constexpr double widened = 16;  // an element that is held in 64 bits
  if constexpr (std::same_as<T, op::Elementwise> || std::same_as<T, op::Reshape> || std::same_as<T, op::Custom>) {
    return 0;
  } else if constexpr (std::same_as<T, op::Source>) {
    return op.kind == op::Source::literal ? 2 * static_cast<double>(result.bytes()) : 0;
  } else if constexpr (std::same_as<T, op::Copy> || std::same_as<T, op::Concat>) {
    return count(result.shape) * static_cast<double>(4 + 2 * size_of(result.dtype));
  } else if constexpr (std::same_as<T, op::Gather>) {
    return (count(result.shape) + count(in[1].shape)) * widened;
  } else {
    double elements = count(result.shape);
    for (const TensorType& input : in) elements += count(input.shape);
    return elements * widened + inner_steps(op, in, result.shape);
  }
}

inline double expression_steps(std::span<const Term> terms, Types sides, const TensorType& result) {
  constexpr Fn divisions[] = {Fn::pow, Fn::floor_div, Fn::floor_mod, Fn::remainder};
  std::int64_t row = result.shape.elements();
  for (const TensorType& side : sides) {
    row = std::min(row, View::dense(side).broadcast_to(result.shape).collapsed().columns());
  }
  auto each = static_cast<double>(2 * size_of(result.dtype));
  for (const Term& term : terms) {
    const bool slow = term.fn > Fn::select &&
                      (function_of(term.fn).domain == FunctionInfo::real || std::ranges::count(divisions, term.fn) > 0);
    each += (slow ? 16 : 1) + 24 / static_cast<double>(row);
  }
  return count(result.shape) * each;
}

/// The steps that `eval::node` takes on operands of these types.
inline double steps(const Op& op, Types inputs, Types sides, std::span<const Term> terms, const TensorType& result) {
  if (result.shape.elements() == 0) return call_steps;
  return call_steps +
         std::visit([&](const auto& descriptor) { return primitive_steps(descriptor, inputs, result); }, op) +
         (terms.empty() ? 0 : expression_steps(terms, sides, result));
}

}  // namespace nnrt::detail::eval
