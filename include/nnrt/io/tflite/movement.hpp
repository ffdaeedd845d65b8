#pragma once

// Lowers the TFLite operators that make a tensor from a shape or a range, or that rearrange one.

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/io/tflite/arithmetic.hpp"

namespace nnrt::detail::tflite {

/// The integer that stands for real zero in the first input.
inline Scalar real_zero(const TfliteCall& n) { return n.is_quantized() ? n.operand(0).zero_point() : 0; }

/// Splits an input of the shape [axes, 2] into the amounts before and after each axis.
inline std::pair<Dims, Dims> pairs(const TfliteCall& n, std::size_t index) {
  std::pair<Dims, Dims> sides;
  for (std::size_t i = 0; const std::int64_t amount : n.list(index))
    (i++ % 2 == 0 ? sides.first : sides.second).push_back(amount);
  return sides;
}

inline Dims option_dims(const TfliteCall& n, std::string_view name) {
  Dims dims;
  for (const std::int32_t value : n.options().integers(name)) dims.push_back(value);
  return dims;
}

/// The new shape is the second input if that is a vector, or else an option. Old files may give neither.
inline Value lower_reshape(const TfliteCall& n) {
  const Shape shape = option_dims(n, "new_shape");
  if (n.optional(1) && n[1].rank() == 1) return reshape(n[0], n.dims(1));
  return reshape(n[0], shape.empty() || shape == Shape{0} ? n.result().shape : shape);
}

inline Value lower_squeeze(const TfliteCall& n) {
  const Dims named = option_dims(n, "squeeze_dims");
  Shape shape;
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    const auto is_named = [&](std::int64_t entry) { return resolve_axis(n[0], entry) == axis; };
    if (named.empty() ? n[0].dim(axis) != 1 : std::ranges::none_of(named, is_named)) shape.push_back(n[0].dim(axis));
  }
  return reshape(n[0], shape);
}

inline Value lower_transpose(const TfliteCall& n) {
  Dims order = n.dims(1);
  for (std::int64_t& axis : order) axis = resolve_axis(n[0], axis);
  return transpose(n[0], order);
}

inline Value lower_pad(const TfliteCall& n, PadMode mode) {
  const auto [before, after] = pairs(n, 1);
  if (!n.optional(2) || n[2].is_constant())
    return pad(n[0], before, after, mode, n.optional(2) ? n.number(2) : real_zero(n));
  return where(pad(n.graph().fill(boolean, n[0].shape(), 1), before, after), pad(n[0], before, after),
               reshape(n[2], {}));
}

inline Value lower_mirror_pad(const TfliteCall& n) {
  const int mode = n.options().integer("mode");
  if (mode > 1) n.unsupported("the mode ", mode);
  return lower_pad(n, mode == 0 ? PadMode::reflect : PadMode::symmetric);
}

inline Value lower_slice(const TfliteCall& n) {
  const Dims starts = n.dims(1);
  const Dims sizes = n.dims(2);
  Value y = n[0];
  if (starts.rank() != y.rank() || sizes.rank() != y.rank()) n.fail("the slice has another rank than its input");
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (starts[axis] < 0) n.fail("the slice starts before its input");
    y = slice(y, axis, starts[axis], sizes[axis] == -1 ? y.dim(axis) - starts[axis] : sizes[axis]);
  }
  return y;
}

/// The first entry that `range` takes of an axis of `size` entries.
inline std::int64_t first_entry(const Stride& range, std::int64_t size) {
  const std::int64_t low = range.step > 0 ? 0 : -1;
  if (!range.start) return range.step > 0 ? 0 : size - 1;
  return std::clamp(*range.start < 0 ? *range.start + size : *range.start, low, low + size);
}

/// NumPy's indexing. Bit i of each mask says something of the range number i.
inline Value lower_strided_slice(const TfliteCall& n) {
  const int open_start = n.options().integer("begin_mask");
  const int open_stop = n.options().integer("end_mask");
  const int ellipsis = n.options().integer("ellipsis_mask");
  const int new_axis = n.options().integer("new_axis_mask");
  const int shrink = n.options().integer("shrink_axis_mask");
  const bool stop_is_offset = n.options().flag("offset");
  const auto is = [](int mask, int i) { return (mask >> i & 1) != 0; };
  const Dims starts = n.dims(1);
  const Dims stops = n.dims(2);
  const Dims steps = n.dims(3);
  if (n[1].dtype() != i32 || n[2].dtype() != i32) n.unsupported("a range that is not i32");
  if (stops.rank() != starts.rank() || steps.rank() != starts.rank()) n.fail("begin, end and strides differ in length");
  Value y = n[0];
  for (int i = 0, axis = 0; i < starts.rank(); ++i) {
    if (is(ellipsis, i)) {
      axis = y.rank();
      for (int later = i + 1; later < starts.rank(); ++later) axis -= is(new_axis, later) ? 0 : 1;
    } else if (is(new_axis, i)) {
      y = unsqueeze(y, axis++);
    } else {
      Stride range{starts[i], stops[i], steps[i], is(shrink, i)};
      if (is(open_start, i)) range.start.reset();
      if (stop_is_offset) {
        // A negative stop counts from the back, so one before the first entry is written as -size - 1.
        const std::int64_t stop = first_entry(range, y.dim(axis)) + stops[i];
        range.stop = stop < 0 ? -y.dim(axis) - 1 : stop;
      }
      if (is(open_stop, i)) range.stop.reset();
      y = strided_slice(y, axis, range);
      axis += range.drop ? 0 : 1;
    }
  }
  return y;
}

inline Value lower_concat(const TfliteCall& n) {
  const int axis = n.options().integer("axis");
  if (!n.is_quantized()) return activate(n, concat(n.inputs(), axis), fused_activation(n));
  std::vector<quantized::Operand> parts;
  for (std::size_t i = 0; i < n.inputs().size(); ++i) parts.push_back(n.operand(i));
  return quantized::concat(parts, axis, bounded(n, fused_activation(n))).value;
}

inline Results lower_split(const TfliteCall& n) {
  const int axis = resolve_axis(n[1], n.number(0).integer);
  const std::int64_t size = divide(n[1], n[1].dim(axis), static_cast<std::int64_t>(n.output_count()));
  return split(n[1], axis, std::vector(n.output_count(), size));
}

inline Results lower_split_v(const TfliteCall& n) {
  const int axis = resolve_axis(n[0], n.number(2).integer);
  std::vector<std::int64_t> sizes = n.list(1);
  std::int64_t rest = n[0].dim(axis);
  for (const std::int64_t size : sizes) rest -= std::clamp<std::int64_t>(size, 0, rest);
  std::ranges::replace(sizes, -1, rest);
  return split(n[0], axis, sizes);
}

inline Results lower_unpack(const TfliteCall& n) {
  Results parts;
  while (parts.size() < n.output_count()) parts.push_back(select(n[0], n.options().integer("axis"), std::ssize(parts)));
  return parts;
}

inline Value lower_reverse(const TfliteCall& n) {
  Value y = n[0];
  for (const std::int64_t axis : n.dims(1)) y = reverse(y, resolve_axis(y, axis));
  return y;
}

/// The number of entries of a range of floats. TFLite divides in f32, where 1 / 0.01 is exactly 100.
inline std::int64_t float_range_size(const TfliteCall& n) {
  const float steps = std::ceil((n.number(1).as<float>() - n.number(0).as<float>()) / n.number(2).as<float>());
  if (!std::isfinite(steps) || steps < 0) n.fail("the range has no end");
  return convert<std::int64_t>(steps);
}

/// The number of entries of a range of integers. The arithmetic is unsigned, so that no distance overflows.
inline std::int64_t integer_range_size(const TfliteCall& n) {
  const std::int64_t start = n.number(0).integer;
  const std::int64_t limit = n.number(1).integer;
  const std::int64_t step = n.number(2).integer;
  if (step == 0 || (step > 0 ? limit < start : limit > start)) n.fail("the range has no end");
  const auto along_step = [&](std::uint64_t difference) { return step > 0 ? difference : 0 - difference; };
  const std::uint64_t distance = along_step(static_cast<std::uint64_t>(limit) - static_cast<std::uint64_t>(start));
  const std::uint64_t count = distance == 0 ? 0 : (distance - 1) / along_step(static_cast<std::uint64_t>(step)) + 1;
  return static_cast<std::int64_t>(std::min<std::uint64_t>(count, highest(i64).integer));
}

inline Value lower_range(const TfliteCall& n) {
  const DType dtype = n[0].dtype();
  return iota(n.graph(), is_float(dtype) ? float_range_size(n) : integer_range_size(n), dtype) * n.number(2) +
         n.number(0);
}

inline Value lower_broadcast_args(const TfliteCall& n) {
  const auto shape = broadcast_shapes(n.dims(0), n.dims(1));
  if (!shape) n.fail("the shapes do not broadcast");
  return cast(n.graph().literal({shape->rank()}, *shape), n[0].dtype());
}

inline Value on_diagonal(Value x) { return equal(iota(*x.graph, x.dim(-1)), iota(*x.graph, x.dim(-2), i32, 1)); }

inline Value lower_set_diagonal(const TfliteCall& n) {
  return where(on_diagonal(n[0]), unsqueeze(n[1], n[0].dim(-1) <= n[0].dim(-2) ? -2 : -1), n[0]);
}

inline constexpr OperatorRow movement_operators[] = {
    {"BATCH_TO_SPACE_ND", kept,
     [](const TfliteCall& n) { return batch_to_space(n[0], n.dims(1), pairs(n, 2).first, pairs(n, 2).second); }},
    {"BROADCAST_ARGS", refused, lower_broadcast_args},
    {"BROADCAST_TO", kept, [](const TfliteCall& n) { return broadcast_to(n[0], n.dims(1)); }},
    {"CONCATENATION", computed, lower_concat},
    {"DENSIFY", kept, [](const TfliteCall& n) { return n[0]; }},
    {"DEPTH_TO_SPACE", kept,
     [](const TfliteCall& n) { return depth_to_space(n[0], n.options().integer("block_size")); }},
    {"EXPAND_DIMS", kept,
     [](const TfliteCall& n) {
       return unsqueeze(n[0], resolve_axis(n.graph(), n.number(1).integer, n[0].rank() + 1));
     }},
    {"FILL", kept, [](const TfliteCall& n) { return broadcast_to(reshape(n[1], {}), n.dims(0)); }},
    {"MATRIX_DIAG", refused,
     [](const TfliteCall& n) {
       const Value square = broadcast_to(unsqueeze(n[0], -1), n[0].shape() + Shape{n[0].dim(-1)});
       return where(on_diagonal(square), square, 0);
     }},
    {"MATRIX_SET_DIAG", kept, lower_set_diagonal},
    {"MIRROR_PAD", kept, lower_mirror_pad},
    {"PACK", kept, [](const TfliteCall& n) { return stack(n.inputs(), n.options().integer("axis")); }},
    {"PAD", kept, [](const TfliteCall& n) { return lower_pad(n, PadMode::constant); }},
    {"PADV2", kept, [](const TfliteCall& n) { return lower_pad(n, PadMode::constant); }},
    {"RANGE", refused, lower_range},
    {"RANK", kept, [](const TfliteCall& n) { return cast(rank_of(n[0]), i32); }},
    {"RESHAPE", kept, lower_reshape},
    {"REVERSE_V2", kept, lower_reverse},
    {"SHAPE", kept, [](const TfliteCall& n) { return cast(shape_of(n[0]), n.result().dtype()); }},
    {"SLICE", kept, lower_slice},
    {"SPACE_TO_BATCH_ND", kept,
     [](const TfliteCall& n) {
       return space_to_batch(n[0], n.dims(1), pairs(n, 2).first, pairs(n, 2).second, real_zero(n));
     }},
    {"SPACE_TO_DEPTH", kept,
     [](const TfliteCall& n) { return space_to_depth(n[0], n.options().integer("block_size")); }},
    {"SPLIT", kept, lower_split},
    {"SPLIT_V", kept, lower_split_v},
    {"SQUEEZE", kept, lower_squeeze},
    {"STRIDED_SLICE", kept, lower_strided_slice},
    {"TILE", kept, [](const TfliteCall& n) { return tile(n[0], n.dims(1)); }},
    {"TRANSPOSE", kept, lower_transpose},
    {"UNPACK", kept, lower_unpack},
    {"ZEROS_LIKE", refused, [](const TfliteCall& n) { return n.graph().fill(n[0].dtype(), n[0].shape(), 0); }},
};

}  // namespace nnrt::detail::tflite
