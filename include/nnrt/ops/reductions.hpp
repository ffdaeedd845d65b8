#pragma once

#include "nnrt/ops/rule.hpp"

// The descriptors and shape rules of the primitives that work along an axis.

namespace nnrt::op {

/// Reduces the axes from `first` up to, not including, `last` to size one. Integer sums, means and products give
/// `compute_type`, and a mean truncates. The arg kinds give i64 and, among equals, the first. NaN wins `max` and `min`.
struct Reduce : detail::Primitive {
  static constexpr const char* name = "reduce";
  static constexpr bool has_epilogue = true;

  enum Kind : std::uint8_t { sum, mean, product, max, min, arg_max, arg_min };
  Kind kind = sum;
  int first = 0;
  int last = 0;

  constexpr detail::Inferred infer(detail::Types in) const {
    auto [dtype, shape] = in[0];
    if (const Message error = detail::check_axes(shape, first, last)) return error;
    if (kind >= arg_max && shape.product(first, last) == 0) return Message::of("an empty axis has no best entry");
    for (int axis = first; axis < last; ++axis) shape[axis] = 1;
    return {kind >= arg_max ? i64 : kind >= max || is_float(dtype) ? dtype : compute_type(dtype), shape};
  }
};

/// Softmax, or its logarithm, along one axis.
struct Softmax : detail::Primitive {
  static constexpr const char* name = "softmax";
  static constexpr bool has_epilogue = true;

  int axis = 0;
  bool log = false;

  constexpr detail::Inferred infer(detail::Types in) const {
    if (const Message error = detail::check_axes(in[0].shape, axis, axis + 1)) return error;
    if (!is_float(in[0].dtype)) return Message::of("softmax needs floats, not ", in[0].dtype);
    return in[0];
  }
};

/// (x - mean) / sqrt(variance + epsilon) over the axes from `first` up to, not including, `last`. Without `center`
/// the mean counts as zero, which is RMS normalisation. The epilogue applies any scale and bias.
struct Normalize : detail::Primitive {
  static constexpr const char* name = "normalize";
  static constexpr bool has_epilogue = true;

  int first = 0;
  int last = 0;
  float epsilon = 0;
  bool center = true;

  constexpr detail::Inferred infer(detail::Types in) const {
    if (const Message error = detail::check_axes(in[0].shape, first, last)) return error;
    if (!is_float(in[0].dtype)) return Message::of("normalisation needs floats, not ", in[0].dtype);
    return in[0];
  }
};

/// `Normalize` for each image and each group of [images, pixels, groups, channels of a group]. Only a pass makes it,
/// and only for a backend that has it.
struct GroupNorm : detail::Primitive {
  static constexpr const char* name = "group_norm";
  static constexpr bool has_epilogue = true;

  float epsilon = 0;

  static constexpr detail::Inferred infer(detail::Types in) {
    if (in[0].shape.rank() != 4 || !is_float(in[0].dtype))
      return Message::of(in[0], " is not a float tensor of rank 4");
    return in[0];
  }
};

/// Running sums along one axis, each up to and including its own entry.
struct CumSum : detail::Primitive {
  static constexpr const char* name = "cumsum";

  int axis = 0;

  constexpr detail::Inferred infer(detail::Types in) const {
    if (const Message error = detail::check_axes(in[0].shape, axis, axis + 1)) return error;
    if (in[0].dtype == boolean) return Message::of("cannot sum bool");
    return in[0];
  }
};

/// The i64 indices of the `k` largest or smallest entries along the last axis, best first and the lower index first
/// among equals. NaN counts as larger than any number.
struct TopK : detail::Primitive {
  static constexpr const char* name = "top_k";

  std::int64_t k = 1;
  bool largest = true;

  constexpr detail::Inferred infer(detail::Types in) const {
    const Shape& shape = in[0].shape;
    if (shape.empty() || k < 0 || k > shape[-1]) return Message::of("cannot take the top ", k, " of ", shape);
    return {i64, shape.with(-1, k)};
  }
};

}  // namespace nnrt::op
