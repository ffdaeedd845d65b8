#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "nnrt/io/tosa/arithmetic.hpp"
#include "nnrt/ops/image.hpp"

// Gathers, tables and resizing.

namespace nnrt::detail::tosa {

/// `indices` in i32, clamped to an axis of `size`. With `wraps`, a negative one first counts from the end.
inline Wire in_range(Wire indices, std::int64_t size, bool wraps) {
  const std::int64_t turn = wraps ? size : 0;
  if (!indices.is_constant()) {
    const Wire wide = widen(indices);
    return clamp(wraps ? where(is_negative(wide), wide + turn, wide) : wide, 0, static_cast<double>(size - 1));
  }
  std::vector<std::int64_t> entries = indices->data.to<std::int64_t>();
  for (std::int64_t& i : entries) i = std::max<std::int64_t>(std::min(i < 0 ? i + turn : i, size - 1), 0);
  return indices.program->constant(Tensor(indices.shape(), entries));
}

inline Wire lower(const op::Gather& op, Wire data, Wire indices) {
  if (!data.is_constant() || data.shape() != Shape{256} || !is_byte(data.dtype()) || !is_byte(indices.dtype())) {
    return take(data, in_range(indices, data.shape()[op.axis], true), op.axis, op.batch);
  }
  Tensor table = data->data.copy();
  if (indices.dtype() == i8) std::ranges::rotate(table.bytes(), table.bytes().begin() + 128);  // TOSA's starts at -128
  return emit(Code::table, {data.dtype(), indices.shape()}, {indices, data.program->constant(table)});
}

/// Gathers and weighs the taps of the rows, and then of the columns. TOSA's own resize has two filters only, and
/// rounds otherwise.
inline Wire lower(const op::Resample&, std::span<const Wire> in) {
  Wire x = in[0];
  for (const int axis : {1, 2}) {
    const Wire weights = in[2 * axis];
    const Shape table = weights.shape();
    const Shape shape = x.shape().with(axis, table[1]);
    const int batch = table[0] > 1 ? 1 : 0;
    x = take(x, reshape(in_range(in[2 * axis - 1], x.shape()[axis], false), table.slice(1 - batch)), axis, batch);
    if (table[2] > 1 || weights->data != TosaGraph::filled(weights.dtype(), table, 1)) {
      const Shape spread = Shape{table[0], 1, 1, 1, 1}.with(axis, table[1]).with(axis + 1, table[2]);
      x = reduce(Code::reduce_sum, widen(x) * reshape(weights, spread), axis + 1);
    }
    x = reshape(x, shape);
  }
  return widen(x);
}

}  // namespace nnrt::detail::tosa
