#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/graph/layers/views.hpp"

// Rearrangements that are made of several views. Images are [N, spatial..., C].

namespace nnrt {

/// The sizes of `x` as an i64 vector, and their number as an i64 scalar.
constexpr Value shape_of(Value x) { return detail::graph_of(x).literal({x.rank()}, x.shape()); }
constexpr Value rank_of(Value x) { return detail::graph_of(x).fill(i64, {}, x.rank()); }

/// Joins tensors of one shape along a new axis.
constexpr Value stack(std::span<const Value> parts, int axis) {
  std::vector<Value> slabs;
  for (const Value part : parts) slabs.push_back(unsqueeze(part, axis));
  return concat(slabs, axis);
}
constexpr Value stack(std::initializer_list<Value> parts, int axis) {
  return stack(std::span(parts.begin(), parts.size()), axis);
}

/// Entry `index` of one axis, without that axis.
constexpr Value select(Value x, int axis, std::int64_t index) { return squeeze(slice(x, axis, index, 1), axis); }

/// Repeats the whole of each axis.
constexpr Value tile(Value x, const Dims& repeats) {
  if (repeats.rank() != x.rank()) return x.graph->fail("cannot tile ", x.shape(), " by ", repeats);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (repeats[axis] == 1) continue;
    const Shape shape = x.shape();
    const Shape parts{shape.product(0, axis), 1, shape.product(axis, shape.rank())};
    x = reshape(broadcast_to(reshape(x, parts), parts.with(1, repeats[axis])),
                shape.with(axis, Dims{shape[axis], repeats[axis]}.elements()));
  }
  return x;
}

/// Python's `start:stop:step`: an absent end reaches as far as it can, and a negative one counts from the back.
struct Stride {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
  bool drop = false;  ///< takes just the entry `start`, and removes the axis
};

constexpr Value strided_slice(Value x, int axis, const Stride& range) {
  const std::int64_t size = x.dim(axis);
  const auto from_front = [&](std::int64_t index) { return index < 0 ? index + size : index; };
  if (range.drop) return select(x, axis, from_front(range.start.value_or(0)));
  if (range.step == 0) return x.graph->fail("a slice cannot have the step 0");
  const std::int64_t step = std::clamp(range.step, -size - 1, size + 1);
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = low + size;
  const std::int64_t start = range.start ? std::clamp(from_front(*range.start), low, high) : step > 0 ? low : high;
  const std::int64_t stop = range.stop ? std::clamp(from_front(*range.stop), low, high) : step > 0 ? high : low;
  const std::int64_t count = step > 0 ? detail::ceil_div(stop - start, step) : detail::ceil_div(start - stop, -step);
  return slice(x, axis, start, std::max<std::int64_t>(count, 0), step);
}

/// One range for each of the leading axes.
constexpr Value strided_slice(Value x, std::initializer_list<Stride> ranges) {
  for (auto axis = static_cast<int>(ranges.size()); axis-- > 0;) x = strided_slice(x, axis, ranges.begin()[axis]);
  return x;
}

namespace detail {

/// `size` / `parts`, which must be whole.
constexpr std::int64_t divide(Value x, std::int64_t size, std::int64_t parts) {
  if (parts > 0 && size % parts == 0) return size / parts;
  x.graph->fail(parts, " does not divide ", size, " in the shape ", x.shape());
  return 1;
}

constexpr Value require_rank(Value x, int rank) {
  return x.rank() == rank ? x : x.graph->fail("the input ", x.shape(), " does not have rank ", rank);
}

constexpr Value require_float(Value x) {
  return is_float(x.dtype()) ? x : x.graph->fail("the input is ", x.dtype(), ", but the layer needs floats");
}

constexpr Value rearrange(Value x, const Shape& parts, const Dims& order, const Shape& result) {
  return reshape(transpose(reshape(x, parts), order), result);
}

}  // namespace detail

/// Deals the entries of `axis` out of `groups` runs, one from each in turn.
constexpr Value channel_shuffle(Value x, std::int64_t groups, int axis = -1) {
  const int at = detail::resolve_axis(x, axis);
  const detail::AxisSplit split(x.shape(), at, at + 1);
  const Shape parts{split.outer, groups, detail::divide(x, split.size, groups), split.inner};
  return detail::rearrange(x, parts, {0, 2, 1, 3}, x.shape());
}

/// Spreads each pixel's channels over a square. They are ordered (row, column, channel), or with `channel_major`
/// (channel, row, column) as in PyTorch's pixel shuffle.
constexpr Value depth_to_space(Value x, std::int64_t block, bool channel_major = false) {
  const Shape in = detail::require_rank(x, 4).shape();
  const std::int64_t depth = detail::divide(x, detail::divide(x, in[3], block), block);
  const Shape out{in[0], Dims{in[1], block}.elements(), Dims{in[2], block}.elements(), depth};
  if (channel_major) return detail::rearrange(x, in.slice(0, 3) + Shape{depth, block, block}, {0, 1, 4, 2, 5, 3}, out);
  return detail::rearrange(x, in.slice(0, 3) + Shape{block, block, depth}, {0, 1, 3, 2, 4, 5}, out);
}

/// The inverse of `depth_to_space`.
constexpr Value space_to_depth(Value x, std::int64_t block) {
  const Shape in = detail::require_rank(x, 4).shape();
  const std::int64_t height = detail::divide(x, in[1], block);
  const std::int64_t width = detail::divide(x, in[2], block);
  return detail::rearrange(x, {in[0], height, block, width, block, in[3]}, {0, 1, 3, 2, 4, 5},
                           {in[0], height, width, Dims{block, block, in[3]}.elements()});
}

/// Pads the axes after the batch, then makes a batch entry of each position in a `block`.
constexpr Value space_to_batch(Value x, const Dims& block, const Dims& before, const Dims& after, Scalar value = 0) {
  const int axes = block.rank();
  if (axes >= x.rank()) return x.graph->fail("the block ", block, " does not suit the input ", x.shape());
  const Dims rest = Dims::filled(x.rank() - 1 - axes, 0);
  x = pad(x, Dims{0} + before + rest, Dims{0} + after + rest, PadMode::constant, value);
  Shape result = x.shape();
  Shape parts{result[0]};
  Dims phases;
  Dims places{0};
  for (int axis = 0; axis < axes; ++axis) {
    result[axis + 1] = detail::divide(x, result[axis + 1], block[axis]);
    parts = parts + Shape{result[axis + 1], block[axis]};
    places.push_back(2 * axis + 1);
    phases.push_back(2 * axis + 2);
  }
  parts.push_back(result.product(axes + 1, result.rank()));
  return detail::rearrange(x, parts, phases + places + Dims{2 * axes + 1},
                           result.with(0, (block + Dims{result[0]}).elements()));
}

/// The inverse of `space_to_batch`: `before` and `after` are cropped.
constexpr Value batch_to_space(Value x, const Dims& block, const Dims& before, const Dims& after) {
  const int axes = block.rank();
  const Shape in = x.shape();
  if (axes >= in.rank() || before.rank() != axes || after.rank() != axes) {
    return x.graph->fail("the block ", block, " and crops ", before, ", ", after, " do not suit the input ", in);
  }
  Shape result = in.with(0, detail::divide(x, in[0], block.elements()));
  Dims order{axes};
  for (int axis = 0; axis < axes; ++axis) {
    result[axis + 1] = Dims{in[axis + 1], block[axis]}.elements();
    order = order + Dims{axes + 1 + axis, axis};
  }
  const Shape parts = block + in.slice(0, axes + 1).with(0, result[0]) + Shape{in.product(axes + 1, in.rank())};
  x = detail::rearrange(x, parts, order + Dims{2 * axes + 1}, result);
  for (int axis = 0; axis < axes; ++axis) {
    const std::int64_t size = result[axis + 1];
    if (before[axis] < 0 || after[axis] < 0 || before[axis] > size - after[axis]) {
      return x.graph->fail("cannot crop ", before, " and ", after, " from ", result);
    }
    x = slice(x, axis + 1, before[axis], size - before[axis] - after[axis]);
  }
  return x;
}

}  // namespace nnrt
