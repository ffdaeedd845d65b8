// Lowers products and look-ups whose weights are quantised in blocks, so that the weights stay small on the device.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/packed.hpp"
#include "nnrt/io/onnx/call.hpp"

namespace nnrt::detail::onnx {

inline int bits_attribute(const NodeLowering& n) {
  const std::int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) n.unsupported("a width of ", bits, " bits");
  return static_cast<int>(bits);
}

inline std::int64_t block_attribute(const NodeLowering& n, std::optional<std::int64_t> fallback) {
  const std::int64_t block = n.integer("block_size", fallback);
  if (block < 1 || block > 1 << 30) n.fail("the block_size ", block, " is out of range");
  return block;
}

inline Value lower_matmul_n_bits(const NodeLowering& n) {
  const int bits = bits_attribute(n);
  const std::int64_t block = block_attribute(n, {});
  const Shape blocks{n.integer("N"), ceil_div(n[0].dim(-1), block)};
  if (n.integer("K") != n[0].dim(-1)) n.fail("K is not the length of the input's rows, ", n[0].dim(-1));
  if (n.optional_input(4)) n.unsupported("the input g_idx");
  if (n.flag("weight_prepacked")) n.unsupported("a layout that was packed for another runtime");

  // Zero points are floats, or are packed as the codes are, with each row in whole bytes.
  Value zeros = n.optional_input(3);
  const bool coarse = n.integer("accuracy_level", 0) == 4 && !(zeros && is_float(zeros.dtype()));
  if (zeros && !is_float(zeros.dtype())) zeros = unpack_codes(reshape(zeros, {blocks[0], -1}), bits, blocks[1]);
  const PackedWeights weights{{{}, bits, block, static_cast<float>(1 << (bits - 1)), coarse},
                              reshape(n[1], blocks.with(1, blocks[1] * block * bits / 8)),
                              cast(reshape(n[2], blocks), f32),
                              zeros ? cast(reshape(zeros, blocks), f32) : zeros};
  return add_bias(packed_matmul(require_float(n[0]), weights), n.optional_input(5));
}

/// Integers whose scales and zero points each serve a block along one axis.
struct Blocked {
  Value integers;
  Value scales;
  Value zeros;  ///< may be absent
  int axis;
  std::int64_t block;

  /// The entries `indices` of another axis, as floats. Only those are dequantised.
  Value picked(Value indices, int along, const std::function<Value(Value, std::int64_t)>& unpack) const {
    const int moved = axis > along ? axis + indices.rank() - 1 : axis;
    const Value codes = cast(unpack(gather(integers, indices, along), -1), f32);
    const auto spread = [&](Value each) { return spread_blocks(cast(each, f32), moved, block, codes.dim(moved)); };
    const Value own_scales = gather(scales, indices, along);
    const Value centred = zeros ? codes - spread(unpack(gather(zeros, indices, along), own_scales.dim(-1))) : codes;
    return cast(centred * spread(own_scales), scales.dtype());
  }
};

/// The constant behind an input, if that is a DequantizeLinear of bytes or nibbles in blocks. `bits` says which.
inline std::optional<Blocked> blocked_behind(const NodeLowering& n, std::size_t index, int& bits) {
  const std::optional<NodeLowering> source = n[index].is_constant() ? n.producer(index) : std::nullopt;
  if (!source || source->type() != "DequantizeLinear" || !source->flag("block_size")) return std::nullopt;
  const Value integers = source->input(0);
  const Value scales = source->input(1);
  const Value zeros = source->optional_input(2);
  if (size_of(integers.dtype()) != 1 || integers.dtype() == boolean || scales.rank() != integers.rank() ||
      scales.dtype() != n[index].dtype())
    return std::nullopt;
  const Blocked found{integers, scales, zeros, source->axis(1), block_attribute(*source, {})};
  const Shape blocks = integers.shape().with(found.axis, ceil_div(integers.dim(found.axis), found.block));
  if (scales.shape() != blocks || (zeros && zeros.shape() != blocks)) return std::nullopt;
  bits = source->bits_of(0);
  return found;
}

inline Value lower_matmul(const NodeLowering& n) {
  int bits = 0;
  const std::optional<Blocked> weights =
      n[1].rank() == 2 && n[0].rank() > 0 ? blocked_behind(n, 1, bits) : std::nullopt;
  if (!weights || weights->axis != 0 || n[0].dim(-1) != n[1].dim(0) || !is_float(n[0].dtype())) {
    return cast(nnrt::matmul(n[0], n[1]), n[0].dtype());
  }
  const auto by_column = [](Value x) { return x ? transpose(x, {1, 0}) : x; };
  return packed_matmul(n[0], by_column(weights->integers), bits, weights->block, by_column(weights->scales),
                       by_column(weights->zeros));
}

/// A Gather of a dequantised table, done before the dequantisation; empty if the table is no such thing.
inline Value gather_blocked(const NodeLowering& n, Value indices) {
  int bits = 0;
  const std::optional<Blocked> table = blocked_behind(n, 0, bits);
  if (!table || table->axis == n.axis(0)) return {};
  return table->picked(indices, n.axis(0), [](Value x, std::int64_t) { return x; });
}

inline Value lower_gather_block_quantized(const NodeLowering& n) {
  const int bits = bits_attribute(n);
  const int along = resolve_axis(n[0], n.integer("gather_axis", 0));
  Blocked table{n[0], n[2], n.optional_input(3), resolve_axis(n[0], n.integer("quantize_axis", 1)),
                block_attribute(n, 128)};
  // Bytes hold several codes along their last axis. Without zero points, their middle stands for zero.
  const bool in_bytes = n.bits_of(0) == 8;
  const auto unpack = [&](Value x, std::int64_t count) {
    if (!in_bytes) return x;
    return unpack_codes(x, bits, count >= 0 ? count : x.dim(-1) * 8 / bits) - (table.zeros ? 0 : 1 << (bits - 1));
  };

  Value y;
  if (along != table.axis) {
    y = table.picked(n[1], along, unpack);
  } else {
    const Blocked whole{unsqueeze(n[0], 0), unsqueeze(n[2], 0), table.zeros ? unsqueeze(table.zeros, 0) : Value{},
                        along + 1, table.block};
    y = gather(whole.picked(n.graph().fill(i64, {}, 0), 0, unpack), n[1], along);
  }
  const Value places = reshape(n[1], n[1].shape() + Shape::filled(n[0].rank() - 1 - along, 1));
  return where(logical_and(greater_equal(places, -n[0].dim(along)), less(places, n[0].dim(along))), y, 0);
}

inline constexpr Operator packed_operators[] = {
    {"MatMul", lower_matmul},
    {"com.microsoft.GatherBlockQuantized", lower_gather_block_quantized, "on integers"},
    {"com.microsoft.MatMulNBits", lower_matmul_n_bits, "without g_idx. Weights of 2 bits are widened to floats"},
};

}  // namespace nnrt::detail::onnx
