#pragma once

#include <algorithm>
#include <limits>

#include "nnrt/ops/rule.hpp"

// The descriptors and shape rules of the primitives that move data without computing.

namespace nnrt::op {

// Reshape, Copy and Concat never reach a backend. The schedule turns each into a view, or else an `Elementwise` step.

/// The same elements in the same order under another shape.
struct Reshape : detail::Primitive {
  static constexpr const char* name = "reshape";

  Shape shape;

  constexpr detail::Inferred infer(detail::Types in) const {
    if (shape.elements() != in[0].shape.elements()) return Message::of("cannot reshape ", in[0].shape, " to ", shape);
    return {in[0].dtype, shape};
  }
};

/// A strided copy: transpose, slice, reverse, broadcast and sliding windows. It reads from `starts`, and one step along
/// output axis i is `steps[i]` along input axis `axes[i]`. A step of 0 repeats, and then `axes[i]` is ignored.
struct Copy : detail::Primitive {
  static constexpr const char* name = "copy";

  Shape shape;
  Dims axes;
  Dims steps;
  Dims starts;  ///< by input axis

  static constexpr Copy identity(const Shape& input) { return transpose(input, Dims::iota(input.rank())); }
  static constexpr Copy transpose(const Shape& input, const Dims& order) {
    return {{}, input.permuted(order), order, Dims::filled(order.rank(), 1), Dims::filled(order.rank(), 0)};
  }

  /// Whether it only reorders the axes of `input`.
  constexpr bool is_transpose(const Shape& input) const {
    if (axes.rank() != input.rank() || !detail::is_permutation(axes)) return false;
    for (int axis = 0; axis < axes.rank(); ++axis) {
      if (shape[axis] != input[axes[axis]] || (steps[axis] != 1 && shape[axis] != 1)) return false;
    }
    return true;
  }

  /// The result as a view of the input's memory.
  constexpr View of(const View& input) const {
    View view{input.dtype, shape, steps, input.offset};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (steps[axis] != 0) view.strides[axis] *= input.strides[axes[axis]];
    }
    for (int axis = 0; axis < starts.rank(); ++axis) view.offset += starts[axis] * input.strides[axis];
    return view;
  }

  /// The one copy that does `first` and then this.
  constexpr Copy after(const Copy& first) const {
    Copy both{{}, shape, axes, steps, first.starts};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (steps[axis] == 0) continue;
      both.axes[axis] = first.axes[axes[axis]];
      both.steps[axis] *= first.steps[axes[axis]];
    }
    for (int axis = 0; axis < starts.rank(); ++axis) {
      if (first.steps[axis] != 0) both.starts[first.axes[axis]] += starts[axis] * first.steps[axis];
    }
    return both;
  }

  constexpr detail::Inferred infer(detail::Types in) const {
    const Shape& input = in[0].shape;
    if (axes.rank() != shape.rank() || steps.rank() != shape.rank() || starts.rank() != input.rank()) {
      return Message::of("the copy has another rank than its input ", input);
    }
    const bool reads = shape.elements() > 0;
    for (int axis = 0; reads && axis < input.rank(); ++axis) {
      if (starts[axis] < 0 || starts[axis] >= input[axis])
        return Message::of("the copy reads outside its input ", input);
    }
    Dims low = starts;
    Dims high = starts;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (steps[axis] == 0) continue;
      if (axes[axis] < 0 || axes[axis] >= input.rank()) return Message::of("no axis ", axes[axis], " in ", input);
      if (!reads) continue;
      const std::int64_t most = input[axes[axis]] / std::max<std::int64_t>(shape[axis] - 1, 1);
      if (steps[axis] > most || steps[axis] < -most) return Message::of("the copy steps outside its input ", input);
      (steps[axis] < 0 ? low : high)[axes[axis]] += (shape[axis] - 1) * steps[axis];
    }
    for (int axis = 0; reads && axis < input.rank(); ++axis) {
      if (low[axis] < 0 || high[axis] >= input[axis]) return Message::of("the copy reads outside its input ", input);
    }
    return {in[0].dtype, shape};
  }
};

/// Joins its inputs along one axis.
struct Concat : detail::Primitive {
  static constexpr const char* name = "concat";
  static constexpr int max_inputs = std::numeric_limits<int>::max();

  int axis = 0;

  constexpr detail::Inferred infer(detail::Types in) const {
    TensorType result = in[0];
    if (const Message error = detail::check_axes(result.shape, axis, axis + 1)) return error;
    for (const TensorType& part : in.subspan(1)) {
      if (part.dtype != result.dtype || part.shape.with(axis, 0) != result.shape.with(axis, 0)) {
        return Message::of("cannot join ", in[0], " and ", part, " along axis ", axis);
      }
      result.shape[axis] += part.shape[axis];
    }
    return result;
  }
};

/// Extends each axis at both ends.
struct Pad : detail::Primitive {
  static constexpr const char* name = "pad";

  enum Mode : std::uint8_t {
    constant,   ///< v v | a b c
    reflect,    ///< c b | a b c
    symmetric,  ///< b a | a b c
    edge,       ///< a a | a b c
    wrap,       ///< b c | a b c
  };
  Mode mode = constant;
  Dims before;
  Dims after;
  Scalar value;

  static constexpr Layout layout(int, detail::Types) { return Layout::strided; }

  /// The entry of an axis of `size` that position `i` shows, counted from the first real one; -1 for the constant.
  constexpr std::int64_t source(std::int64_t i, std::int64_t size) const {
    if (i >= 0 && i < size) return i;
    if (mode == constant) return -1;
    if (mode == edge || size == 1) return i < 0 ? 0 : size - 1;
    const std::int64_t period = mode == wrap ? size : mode == reflect ? 2 * size - 2 : 2 * size;
    const std::int64_t phase = (i % period + period) % period;
    return phase < size ? phase : period - phase - (mode == symmetric ? 1 : 0);
  }

  constexpr detail::Inferred infer(detail::Types in) const {
    constexpr std::int64_t most = std::int64_t{1} << 40;
    Shape shape = in[0].shape;
    if (before.rank() != shape.rank() || after.rank() != shape.rank()) {
      return Message::of("the padding ", before, ", ", after, " has another rank than its input ", shape);
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (std::min(before[axis], after[axis]) < 0 || std::max(before[axis], after[axis]) > most) {
        return Message::of("the padding ", before, ", ", after, " is out of range");
      }
      if (shape[axis] == 0 && mode != constant && before[axis] + after[axis] > 0) {
        return Message::of("an empty axis can only be padded with a constant");
      }
      shape[axis] += before[axis] + after[axis];
    }
    return {in[0].dtype, shape};
  }
};

/// Picks entries of `axis` by integer indices. The first `batch` axes of both inputs go together. A negative index
/// counts from the end; one that is then still out of range is clamped.
struct Gather : detail::Primitive {
  static constexpr const char* name = "gather";
  static constexpr bool has_epilogue = true;
  static constexpr int min_inputs = 2;
  static constexpr int max_inputs = 2;

  int axis = 0;
  int batch = 0;

  constexpr detail::Inferred infer(detail::Types in) const {
    const Shape& data = in[0].shape;
    const Shape& indices = in[1].shape;
    if (const Message error = detail::check_axes(data, axis, axis + 1)) return error;
    if (is_float(in[1].dtype)) return Message::of("indices must be integers, not ", in[1].dtype);
    if (batch < 0 || batch > axis || batch > indices.rank() || data.slice(0, batch) != indices.slice(0, batch)) {
      return Message::of("the first ", batch, " axes of ", data, " and of the indices ", indices, " differ");
    }
    if (data[axis] == 0 && indices.elements() > 0) return Message::of("cannot gather from an empty axis of ", data);
    return {in[0].dtype, data.slice(0, axis) + indices.slice(batch) + data.slice(axis + 1)};
  }
};

/// A copy of data [n, C] in which row `indices[i]` is combined with `updates[i]`, for each i in order. A negative index
/// counts from the end; one that is then still out of range is skipped.
struct Scatter : detail::Primitive {
  static constexpr const char* name = "scatter";
  static constexpr int min_inputs = 3;
  static constexpr int max_inputs = 3;

  enum Kind : std::uint8_t { replace, add, mul, max, min };
  Kind kind = replace;

  static constexpr detail::Inferred infer(detail::Types in) {
    const Shape& data = in[0].shape;
    if (data.rank() != 2 || in[1].shape.rank() != 1 || is_float(in[1].dtype) ||
        in[2] != TensorType{in[0].dtype, {in[1].shape[0], data[1]}}) {
      return Message::of("the indices ", in[1], " and updates ", in[2], " do not suit the data ", in[0]);
    }
    return in[0];
  }
};

}  // namespace nnrt::op
