#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/io/tflite/arithmetic.hpp"

// Operators that make constants, rearrange a tensor, or index it.

namespace nnrt::detail::tflite {

/// The integer that stands for real zero in the first input.
inline Scalar real_zero(const Call& n) { return n.is_quantized() ? n.operand(0).zero_point() : 0; }

/// The columns of an input [axes, 2].
inline std::pair<Dims, Dims> pairs(const Call& n, std::size_t index) {
  std::pair<Dims, Dims> sides;
  for (std::size_t i = 0; const std::int64_t amount : n.list(index))
    (i++ % 2 == 0 ? sides.first : sides.second).push_back(amount);
  return sides;
}

inline Dims option_dims(const Call& n) {
  Dims dims;
  for (const std::int32_t value : n.options().list<std::int32_t>(0)) dims.push_back(value);
  return dims;
}

inline Value lower_reshape(const Call& n) {
  if (n.optional(1) && n[1].rank() == 1) return reshape(n[0], n.dims(1));
  const Shape shape = option_dims(n);
  return reshape(n[0], shape.empty() || shape == Shape{0} ? n.result().shape : shape);
}

inline Value lower_squeeze(const Call& n) {
  const Dims named = option_dims(n);
  Shape shape;
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    const auto is_named = [&](std::int64_t entry) { return resolve_axis(n[0], entry) == axis; };
    if (named.empty() ? n[0].dim(axis) != 1 : std::ranges::none_of(named, is_named)) shape.push_back(n[0].dim(axis));
  }
  return reshape(n[0], shape);
}

inline Value lower_transpose(const Call& n) {
  Dims order = n.dims(1);
  for (std::int64_t& axis : order) axis = resolve_axis(n[0], axis);
  return transpose(n[0], order);
}

inline Value lower_pad(const Call& n, PadMode mode) {
  const auto [before, after] = pairs(n, 1);
  if (!n.optional(2) || n[2].is_constant())
    return pad(n[0], before, after, mode, n.optional(2) ? n.number(2) : real_zero(n));
  return where(pad(n.graph().fill(boolean, n[0].shape(), 1), before, after), pad(n[0], before, after),
               reshape(n[2], {}));
}

inline Value lower_slice(const Call& n) {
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

inline Value lower_strided_slice(const Call& n) {
  enum Mask { open_start, open_stop, ellipsis, new_axis, shrink };
  const auto is = [&](Mask mask, int i) { return (n.options().integer(mask) >> i & 1) != 0; };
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
      Stride range{starts[i], stops[i] + (n.options().flag(5) ? starts[i] : 0), steps[i], is(shrink, i)};
      if (is(open_start, i)) range.start.reset();
      if (is(open_stop, i)) range.stop.reset();
      y = strided_slice(y, axis, range);
      axis += range.drop ? 0 : 1;
    }
  }
  return y;
}

inline Value lower_concat(const Call& n) {
  const int axis = n.options().integer(0);
  if (!n.is_quantized()) return activate(n, concat(n.inputs(), axis), n.options().byte(1));
  std::vector<Operand> parts;
  for (std::size_t i = 0; i < n.inputs().size(); ++i) parts.push_back(n.operand(i));
  return quantized::concat(parts, axis, bounded(n, n.options().byte(1))).value;
}

inline Results lower_split(const Call& n) {
  const int axis = resolve_axis(n[1], n.number(0).integer);
  const std::int64_t size = divide(n[1], n[1].dim(axis), static_cast<std::int64_t>(n.output_count()));
  return split(n[1], axis, std::vector(n.output_count(), size));
}

inline Results lower_split_v(const Call& n) {
  const int axis = resolve_axis(n[0], n.number(2).integer);
  std::vector<std::int64_t> sizes = n.list(1);
  std::int64_t rest = n[0].dim(axis);
  for (const std::int64_t size : sizes) rest -= std::clamp<std::int64_t>(size, 0, rest);
  std::ranges::replace(sizes, -1, rest);
  return split(n[0], axis, sizes);
}

inline Results lower_unpack(const Call& n) {
  Results parts;
  while (parts.size() < n.output_count()) parts.push_back(select(n[0], n.options().integer(1), std::ssize(parts)));
  return parts;
}

inline Value lower_reverse(const Call& n) {
  Value y = n[0];
  for (const std::int64_t axis : n.dims(1)) y = reverse(y, resolve_axis(y, axis));
  return y;
}

inline Value lower_reverse_sequence(const Call& n) {
  const int time = resolve_axis(n[0], n.options().integer(0));
  const int batch = resolve_axis(n[0], n.options().integer(1));
  Dims order{batch, time};
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    if (axis != batch && axis != time) order.push_back(axis);
  }
  return permute(reverse_sequences(transpose(n[0], order), n[1]), order);
}

inline Value lower_range(const Call& n) {
  const double steps = std::ceil((n.number(1).real - n.number(0).real) / n.number(2).real);
  if (!std::isfinite(steps) || steps < 0) n.fail("the range has no end");
  return iota(n.graph(), convert<std::int64_t>(steps), n[0].dtype()) * n.number(2) + n.number(0);
}

inline Value lower_gather(const Call& n) {
  const int batch = n.options().integer(1);
  return gather(n[0], n[1], n.options().integer(0), batch < 0 ? batch + n[1].rank() : batch);
}

inline Value lower_embedding_lookup(const Call& n) {
  const Value rows = gather(n[1], n[0]);
  if (!n.is_quantized(1) || n.result().dtype() != f32) return rows;
  const Quantization quantization = n.operand(1).quantization;
  if (quantization.scales.size() == 1 || quantization.axis != 0) return gather(n.real(1), n[0]);
  return cast(rows, f32) * gather(along(n[1], quantization.scales, 0), n[0]);
}

inline Value lower_sparse_to_dense(const Call& n) {
  const Shape shape = n.dims(1);
  const Value indices = reshape(n[0], {-1, shape.rank()});
  return scatter_nd(broadcast_to(reshape(n[3], {}), shape), indices, broadcast_to(n[2], {indices.dim(0)}));
}

inline Value lower_update_slice(const Call& n) {
  Value positions = n.graph().fill(i64, {}, 0);
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    const Value start = clamp(cast(select(n[2], 0, axis), i64), 0, n[0].dim(axis) - n[1].dim(axis));
    positions = unsqueeze(positions * n[0].dim(axis) + start, -1) + iota(n.graph(), n[1].dim(axis), i64);
  }
  return reshape(scatter_nd(reshape(n[0], {-1}), unsqueeze(positions, -1), n[1]), n[0].shape());
}

inline Value lower_broadcast_args(const Call& n) {
  const auto shape = broadcast_shapes(n.dims(0), n.dims(1));
  if (!shape) n.fail("the shapes do not broadcast");
  return cast(n.graph().literal({shape->rank()}, *shape), n[0].dtype());
}

inline Value on_diagonal(Value x) { return equal(iota(*x.graph, x.dim(-1)), iota(*x.graph, x.dim(-2), i32, 1)); }

inline Value lower_set_diagonal(const Call& n) {
  return where(on_diagonal(n[0]), unsqueeze(n[1], n[0].dim(-1) <= n[0].dim(-2) ? -2 : -1), n[0]);
}

inline Value segments(const Call& n, std::int64_t count, ScatterKind kind, Scalar empty) {
  const Value start = n.graph().fill(n[0].dtype(), Shape{count} + n[0].shape().slice(n[1].rank()), empty);
  return scatter_nd(start, unsqueeze(where(less(n[1], 0), count, n[1]), -1), n[0], kind);
}

inline constexpr Operator movement_operators[] = {
    {"BATCH_TO_SPACE_ND", kept,
     [](const Call& n) { return batch_to_space(n[0], n.dims(1), pairs(n, 2).first, pairs(n, 2).second); }},
    {"BROADCAST_ARGS", refused, lower_broadcast_args},
    {"BROADCAST_TO", kept, [](const Call& n) { return broadcast_to(n[0], n.dims(1)); }},
    {"CONCATENATION", computed, lower_concat},
    {"DENSIFY", kept, [](const Call& n) { return n[0]; }},
    {"DEPTH_TO_SPACE", kept, [](const Call& n) { return depth_to_space(n[0], n.options().integer(0)); }},
    {"DYNAMIC_UPDATE_SLICE", kept, lower_update_slice},
    {"EMBEDDING_LOOKUP", kept, lower_embedding_lookup},
    {"EXPAND_DIMS", kept,
     [](const Call& n) { return unsqueeze(n[0], resolve_axis(n.graph(), n.number(1).integer, n[0].rank() + 1)); }},
    {"FILL", kept, [](const Call& n) { return broadcast_to(reshape(n[1], {}), n.dims(0)); }},
    {"GATHER", kept, lower_gather},
    {"GATHER_ND", kept, [](const Call& n) { return gather_nd(n[0], n[1]); }},
    {"MATRIX_DIAG", refused,
     [](const Call& n) {
       const Value square = broadcast_to(unsqueeze(n[0], -1), n[0].shape() + Shape{n[0].dim(-1)});
       return where(on_diagonal(square), square, 0);
     }},
    {"MATRIX_SET_DIAG", kept, lower_set_diagonal},
    {"MIRROR_PAD", kept,
     [](const Call& n) { return lower_pad(n, n.options().byte(0) == 0 ? PadMode::reflect : PadMode::symmetric); }},
    {"ONE_HOT", refused,
     [](const Call& n) { return one_hot(n[0], n.number(1).integer, n[2], n[3], n.options().integer(0)); }},
    {"PACK", kept, [](const Call& n) { return stack(n.inputs(), n.options().integer(1)); }},
    {"PAD", kept, [](const Call& n) { return lower_pad(n, PadMode::constant); }},
    {"PADV2", kept, [](const Call& n) { return lower_pad(n, PadMode::constant); }},
    {"RANGE", refused, lower_range},
    {"RANK", kept, [](const Call& n) { return cast(rank_of(n[0]), i32); }},
    {"RESHAPE", kept, lower_reshape},
    {"REVERSE_SEQUENCE", kept, lower_reverse_sequence},
    {"REVERSE_V2", kept, lower_reverse},
    {"SCATTER_ND", kept,
     [](const Call& n) {
       return scatter_nd(n.graph().fill(n[1].dtype(), n.dims(2), 0), n[0], n[1],
                         n[1].dtype() == boolean ? ScatterKind::max : ScatterKind::add);
     }},
    {"SEGMENT_SUM", refused,
     [](const Call& n) {
       const Value count = reduce(n[1], Reduction::max, {0}) + 1;
       return segments(n, n.network().evaluate(reshape(count, {})).to<std::int64_t>()[0], ScatterKind::add, 0);
     },
     "the segments are known at load"},
    {"SHAPE", kept, [](const Call& n) { return cast(shape_of(n[0]), n.result().dtype()); }},
    {"SLICE", kept, lower_slice},
    {"SPACE_TO_BATCH_ND", kept,
     [](const Call& n) {
       return space_to_batch(n[0], n.dims(1), pairs(n, 2).first, pairs(n, 2).second, real_zero(n));
     }},
    {"SPACE_TO_DEPTH", kept, [](const Call& n) { return space_to_depth(n[0], n.options().integer(0)); }},
    {"SPARSE_TO_DENSE", kept, lower_sparse_to_dense},
    {"SPLIT", kept, lower_split},
    {"SPLIT_V", kept, lower_split_v},
    {"SQUEEZE", kept, lower_squeeze},
    {"STRIDED_SLICE", kept, lower_strided_slice},
    {"TILE", kept, [](const Call& n) { return tile(n[0], n.dims(1)); }},
    {"TRANSPOSE", kept, lower_transpose},
    {"UNPACK", kept, lower_unpack},
    {"UNSORTED_SEGMENT_PROD", refused,
     [](const Call& n) { return segments(n, n.number(2).integer, ScatterKind::mul, 1); }},
    {"UNSORTED_SEGMENT_SUM", refused,
     [](const Call& n) { return segments(n, n.number(2).integer, ScatterKind::add, 0); }},
    {"ZEROS_LIKE", refused, [](const Call& n) { return n.graph().fill(n[0].dtype(), n[0].shape(), 0); }},
};

}  // namespace nnrt::detail::tflite
