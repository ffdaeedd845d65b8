#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers the operators that make constants, and those that rearrange a tensor in a way that is known at load.

namespace nnrt::detail::onnx {

/// An input that holds one number, as a value that broadcasts to anything.
inline Value as_scalar(Value x) { return reshape(x, {}); }

inline Value lower_constant(const NodeLowering& n) {
  if (n.has("value")) return n.constant("value");
  if (n.has("value_float")) return n.graph().fill(f32, {}, n.real("value_float"));
  if (n.has("value_int")) return n.graph().fill(i64, {}, n.integer("value_int"));
  if (n.has("value_floats")) return n.graph().literal({std::ssize(n.reals("value_floats"))}, n.reals("value_floats"));
  if (n.has("value_ints")) return n.graph().literal({std::ssize(n.integers("value_ints"))}, n.integers("value_ints"));
  n.unsupported("a constant of strings, or a sparse one,");
}

inline Value lower_constant_of_shape(const NodeLowering& n) {
  if (!n.has("value")) return n.graph().fill(f32, n.dims(0), 0);
  return broadcast_to(as_scalar(n.constant("value")), n.dims(0));
}

/// The number of entries from `start` up to, not including, `limit`. It is exact for all 64-bit integers.
inline std::int64_t integer_range_length(std::int64_t start, std::int64_t limit, std::int64_t delta) {
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  const auto distance = [](std::int64_t a, std::int64_t b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
  };
  const std::uint64_t steps = (distance(start, limit) - 1) / distance(0, delta);
  return static_cast<std::int64_t>(std::min<std::uint64_t>(steps, INT64_MAX - 1)) + 1;
}

inline Value lower_range(const NodeLowering& n) {
  const DType dtype = n[0].dtype();
  const auto number = [&](std::size_t i) { return dtype == f32 && n[i].scalar() ? *n[i].scalar() : n.number(i); };
  const Scalar start = number(0);
  const Scalar limit = number(1);
  const Scalar delta = number(2);
  // As in ONNX Runtime, floats are subtracted in their own type and divided as doubles.
  const bool floats = start.as<float>() == start.real && limit.as<float>() == limit.real;
  const double span = floats ? limit.as<float>() - start.as<float>() : limit.real - start.real;
  const double steps = delta.real == 0 ? infinity : std::ceil(span / delta.real);
  if (!std::isfinite(steps)) n.fail("the range has no end");
  const std::int64_t count = is_float(dtype) ? convert<std::int64_t>(std::max(steps, 0.0))
                                             : integer_range_length(start.integer, limit.integer, delta.integer);
  return cast(iota(n.graph(), count, compute_type(dtype)) * delta + start, dtype);
}

/// column - row, for each element of the matrices in `x`.
inline Value diagonal_index(Value x) { return iota(*x.graph, x.dim(-1), i64) - iota(*x.graph, x.dim(-2), i64, 1); }

inline Value lower_trilu(const NodeLowering& n) {
  const Argument k = n.optional_input(1) ? Argument(as_scalar(n[1])) : 0;
  const Value diagonal = diagonal_index(n[0]);
  return where(n.flag("upper", true) ? greater_equal(diagonal, k) : less_equal(diagonal, k), n[0], 0);
}

inline Value lower_reshape(const NodeLowering& n) {
  Shape shape = n.dims(1, "shape");
  const bool zero_copies = !n.flag("allowzero");
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0 && zero_copies) shape[axis] = n[0].dim(axis);
  }
  return reshape(n[0], shape);
}

/// One bit for each of `axes`.
inline unsigned axis_set(const NodeLowering& n, const Dims& axes, int rank) {
  unsigned set = 0;
  for (const std::int64_t axis : axes) set |= 1U << resolve_axis(n.graph(), axis, rank);
  return set;
}

inline Value lower_squeeze(const NodeLowering& n) {
  const Shape from = n[0].shape();
  const unsigned named = axis_set(n, n.dims(1, "axes"), from.rank());
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (named == 0 ? from[axis] != 1 : (named >> axis & 1) == 0) shape.push_back(from[axis]);
  }
  return reshape(n[0], shape);
}

inline Value lower_unsqueeze(const NodeLowering& n) {
  const Dims axes = n.dims(1, "axes");
  const unsigned added = axis_set(n, axes, n[0].rank() + axes.rank());
  Shape shape;
  for (int axis = 0, next = 0; axis < n[0].rank() + axes.rank(); ++axis) {
    shape.push_back((added >> axis & 1) != 0 ? 1 : n[0].dim(next++));
  }
  return reshape(n[0], shape);
}

inline Value lower_transpose(const NodeLowering& n) {
  Dims order = n.has("perm") ? Dims(n.integers("perm")) : Dims::iota(n[0].rank());
  if (!n.has("perm")) std::ranges::reverse(order);
  return transpose(n[0], order);
}

inline Value lower_expand(const NodeLowering& n) {
  const auto shape = broadcast_shapes(n[0].shape(), n.dims(1));
  if (!shape) n.fail("cannot broadcast ", n[0].shape(), " to ", n.dims(1));
  return broadcast_to(n[0], *shape);
}

inline Value lower_slice(const NodeLowering& n) {
  const Dims starts = n.dims(1, "starts");
  const Dims ends = n.dims(2, "ends");
  Dims axes = n.dims(3, "axes");
  Dims steps = n.dims(4);
  if (axes.empty()) axes = Dims::iota(starts.rank());
  if (steps.empty()) steps = Dims::filled(starts.rank(), 1);
  if (ends.rank() != starts.rank() || axes.rank() != starts.rank() || steps.rank() != starts.rank()) {
    n.fail("starts, ends, axes and steps differ in length");
  }
  Value y = n[0];
  for (int i = 0; i < axes.rank(); ++i) {
    const std::int64_t start = std::max(starts[i], -y.dim(axes[i]));  // unlike Python, also when going backwards
    y = strided_slice(y, resolve_axis(y, axes[i]), {start, ends[i], steps[i]});
  }
  return y;
}

inline Value lower_concat(const NodeLowering& n) {
  // Exporters join an empty vector to tensors of any shape.
  Results parts;
  for (std::size_t i = 0; i < n.inputs().size(); ++i) {
    if (n[i].shape() != Shape{0}) parts.push_back(n[i]);
  }
  const std::int64_t axis = n.integer("axis", 1);
  return parts.empty() ? n[0] : concat(parts, resolve_axis(parts[0], axis));
}

inline Results lower_split(const NodeLowering& n) {
  const int axis = n.axis(0);
  std::vector<std::int64_t> sizes = n.list(1, "split");
  const auto parts = static_cast<std::int64_t>(n.output_count());
  if (n.integer("num_outputs", parts) != parts) n.fail("num_outputs is not the number of outputs");
  if (sizes.empty()) {
    for (std::int64_t left = n[0].dim(axis); std::ssize(sizes) < parts; left -= sizes.back()) {
      sizes.push_back(std::min(left, ceil_div(n[0].dim(axis), parts)));
    }
  }
  return split(n[0], axis, sizes);
}

/// Crops one axis where `before` or `after` is negative, and sets that amount to 0. What is left of them is to be
/// padded.
inline Value crop_negative_pads(Value x, int axis, std::int64_t& before, std::int64_t& after) {
  const std::int64_t size = x.dim(axis);
  if (std::min(before, after) < -size) return x.graph->fail("the padding removes more than the input ", x.shape());
  const std::int64_t front = -std::min<std::int64_t>(before, 0);
  const std::int64_t back = -std::min<std::int64_t>(after, 0);
  before += front;
  after += back;
  return slice(x, axis, front, size - front - back);
}

inline Value lower_pad(const NodeLowering& n) {
  constexpr PadMode modes[] = {PadMode::constant, PadMode::reflect, PadMode::edge, PadMode::wrap};
  Value x = n[0];
  const std::vector<std::int64_t> pads = n.list(1, n.opset() < 2 ? "paddings" : "pads");
  const Dims axes = n.optional_input(3) ? n.dims(3) : Dims::iota(x.rank());
  if (std::ssize(pads) != 2 * axes.rank()) n.fail(pads.size(), " pads do not suit ", axes.rank(), " axes");
  Dims before = Dims::filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    const int axis = resolve_axis(x, axes[i]);
    x = crop_negative_pads(x, axis, before[axis] = pads[i], after[axis] = pads[i + axes.rank()]);
  }
  const PadMode mode = modes[n.choice("mode", {"constant", "reflect", "edge", "wrap"})];
  const Value value = n.optional_input(2);
  if (!value || value.shape().elements() == 0) return pad(x, before, after, mode, n.real("value", 0));
  if (value.is_constant() || mode != PadMode::constant) return pad(x, before, after, mode, n.number(2));
  return where(pad(n.graph().fill(boolean, x.shape(), 1), before, after), pad(x, before, after), as_scalar(value));
}

inline Value lower_center_crop_pad(const NodeLowering& n) {
  Value x = n[0];
  const Dims sizes = n.dims(1);
  const Dims axes = n.has("axes") ? Dims(n.integers("axes")) : Dims::iota(x.rank());
  if (sizes.rank() != axes.rank() || sizes.elements() == 0) n.fail("the sizes ", sizes, " do not suit the axes ", axes);
  Dims before = Dims::filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    const int axis = resolve_axis(x, axes[i]);
    const std::int64_t change = sizes[i] - x.dim(axis);
    x = crop_negative_pads(x, axis, before[axis] = change / 2, after[axis] = change - change / 2);
  }
  return pad(x, before, after);
}

inline Value lower_space_to_depth(const NodeLowering& n) {
  const Value y = space_to_depth(to_channels_last(n[0]), n.integer("blocksize"));
  const bool channel_major = n.choice("mode", {"DCR", "CRD"}) == 1;
  return to_channels_first(channel_major ? channel_shuffle(y, divide(y, y.dim(3), n[0].dim(1))) : y);
}

inline constexpr Operator shape_operators[] = {
    {"CenterCropPad", lower_center_crop_pad},
    {"Concat", lower_concat},
    {"Constant", lower_constant, "not sparse"},
    {"ConstantOfShape", lower_constant_of_shape},
    {"DepthToSpace",
     [](const NodeLowering& n) {
       const bool channel_major = n.choice("mode", {"DCR", "CRD"}) == 1;
       return to_channels_first(depth_to_space(to_channels_last(n[0]), n.integer("blocksize"), channel_major));
     }},
    {"Expand", lower_expand},
    {"EyeLike",
     [](const NodeLowering& n) {
       return cast(equal(diagonal_index(n[0]), n.integer("k", 0)), n.has("dtype") ? n.dtype("dtype") : n[0].dtype());
     }},
    {"Flatten",
     [](const NodeLowering& n) {
       return flatten(n[0], n.integer("axis", 1) == n[0].rank() ? n[0].rank() : n.axis(1));
     }},
    {"Pad", lower_pad},
    {"Range", lower_range},
    {"Reshape", lower_reshape},
    {"Shape",
     [](const NodeLowering& n) {
       return strided_slice(shape_of(n[0]), 0, {n.integer("start", 0), n.integer("end", max_rank)});
     }},
    {"Size", [](const NodeLowering& n) { return n.graph().fill(i64, {}, n[0].shape().elements()); }},
    {"Slice", lower_slice},
    {"SpaceToDepth", lower_space_to_depth},
    {"Split", lower_split},
    {"Squeeze", lower_squeeze},
    {"Tile", [](const NodeLowering& n) { return tile(n[0], n.dims(1)); }},
    {"Transpose", lower_transpose},
    {"Trilu", lower_trilu},
    {"Unsqueeze", lower_unsqueeze},
};

}  // namespace nnrt::detail::onnx
