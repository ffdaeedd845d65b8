#pragma once

#include <span>

#include "nnrt/core/shape.hpp"
#include "nnrt/core/view.hpp"

// What all descriptors of primitives share. A descriptor holds a primitive's attributes, and its `infer` function is
// the shape rule, which gives the result's type from those of the inputs.

namespace nnrt::detail {

using Types = std::span<const TensorType>;

/// The answer of a shape rule: the result's type, or why there is none.
struct Inferred {
  TensorType type;
  Message error;

  constexpr Inferred(DType dtype, const Shape& shape) : type{dtype, shape} {}
  constexpr Inferred(const TensorType& result) : type(result) {}
  constexpr Inferred(const Message& cause) : error(cause) {}
};

/// The base of every descriptor. It holds defaults, which a descriptor overrides by declaring the same names.
struct Primitive {
  /// Whether an elementwise expression may follow it in the same node. If so its output may have `Layout::rows`;
  /// if not, that is dense.
  static constexpr bool has_epilogue = false;
  /// The least and the most inputs.
  static constexpr int min_inputs = 1;
  static constexpr int max_inputs = 1;
  /// The loosest layout in which a workload must take an input.
  static constexpr Layout layout(int /*input*/, Types /*inputs*/) { return Layout::dense; }
};

/// A shape seen as [outer, size, inner], where `size` spans the axes from `first` up to, not including, `last`.
struct AxisSplit {
  std::int64_t outer, size, inner;

  constexpr AxisSplit(const Shape& shape, int first, int last)
      : outer(shape.product(0, first)), size(shape.product(first, last)), inner(shape.product(last, shape.rank())) {}
};

constexpr Message check_axes(const Shape& shape, int first, int last) {
  if (first >= 0 && first <= last && last <= shape.rank()) return {};
  return Message::of("the axis ", first, " is out of range for the shape ", shape);
}

}  // namespace nnrt::detail
