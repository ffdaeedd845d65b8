// Products with weights that are quantised in blocks, and stay packed. Only the readers make them.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/products.hpp"

namespace nnrt::detail {

/// Splits each byte along the last axis into codes of `bits`, lowest first, and keeps `count` of them. Gives i32.
constexpr Value unpack_codes(Value bytes, int bits, std::int64_t count) {
  const Value shifted = apply(Fn::shift_right, {cast(unsqueeze(bytes, -1), i32), iota(*bytes.graph, 8 / bits) * bits});
  const Value codes = apply(Fn::bit_and, {shifted, (1 << bits) - 1});
  return slice(reshape(codes, bytes.shape().with(-1, bytes.dim(-1) * 8 / bits)), -1, 0, count);
}

/// The reverse, for codes of 4 or 8 bits that are `integers` [N, K] plus `offset`. Rows are filled up to `count` codes.
constexpr Value pack_codes(Value integers, int offset, int bits, std::int64_t count) {
  const Value all = pad(integers, {0, 0}, {0, count - integers.dim(1)});
  if (bits == 8) return cast(all, u8) + offset;
  // A byte is (even + offset) + 16 (odd + offset). That is one node, since each further one would hold a tensor as
  // large as the weights while the model loads.
  const Value halves[] = {slice(all, 1, 0, count / 2, 2), slice(all, 1, 1, count / 2, 2)};
  const Term terms[] = {{Fn::operand, all.dtype(), {0}},
                        {Fn::operand, all.dtype(), {1}},
                        {Fn::cast, u8, {0}},
                        {Fn::cast, u8, {1}},
                        {Fn::constant, u8, {}, 16},
                        {Fn::mul, u8, {3, 4}},
                        {Fn::add, u8, {2, 5}},
                        {Fn::constant, u8, {}, 17 * offset},
                        {Fn::add, u8, {6, 7}}};
  return all.graph->add_like({op::Elementwise{}, {u8, halves[0].shape()}}, halves, terms);
}

/// Repeats each entry of `axis` for a block, up to `count` entries.
constexpr Value spread_blocks(Value x, int axis, std::int64_t block, std::int64_t count) {
  const int at = resolve_axis(x, axis);
  const Value single = unsqueeze(x, at + 1);
  const Value repeated = broadcast_to(single, single.shape().with(at + 1, std::min(block, count)));
  return slice(reshape(repeated, x.shape().with(at, x.dim(at) * repeated.dim(at + 1))), at, 0, count);
}

/// Weights [N, K] in the form that `op::PackedMatMul` describes. Here `op.bits` may also be 2.
struct PackedWeights {
  op::PackedMatMul op;
  Value codes;
  Value scales;
  Value zeros = {};
};

/// x times the transpose of the weights, after turning those into floats.
constexpr Value unpacked_matmul(Value x, const PackedWeights& weights) {
  const auto spread = [&](Value each) { return spread_blocks(each, 1, weights.op.block, x.dim(-1)); };
  const Value codes = cast(unpack_codes(weights.codes, weights.op.bits, x.dim(-1)), f32);
  const Value centred = weights.zeros ? codes - spread(weights.zeros) : codes - weights.op.zero;
  return dense(x, cast(centred * spread(weights.scales), x.dtype()));
}

/// The same with the weights kept packed, where the primitive allows that.
constexpr Value packed_matmul(Value x, const PackedWeights& weights) {
  const auto& [op, codes, scales, zeros] = weights;
  if (op.bits == 2 || op.block % 8 != 0 || x.dim(-1) % 8 != 0 || x.dim(-1) == 0) return unpacked_matmul(x, weights);
  return zeros ? x.graph->add(op, {x, codes, scales, zeros}) : x.graph->add(op, {x, codes, scales});
}

/// The same for i8 or u8 `integers` [N, K] that need only `bits`. Scales and any zero points are [N, blocks].
constexpr Value packed_matmul(Value x, Value integers, int bits, std::int64_t block, Value scales, Value zeros) {
  const int offset = integers.dtype() == i8 ? 1 << (bits - 1) : 0;  // codes have no sign
  const Value codes = pack_codes(integers, offset, bits, round_up(scales.dim(1) * block, 2));
  const std::optional<Scalar> same = zeros ? zeros.scalar() : Scalar(0);
  const op::PackedMatMul op{{}, bits, block, same ? same->as<float>() + static_cast<float>(offset) : 0};
  return packed_matmul(x, {op, codes, cast(scales, f32), same ? Value{} : cast(zeros, f32) + offset});
}

}  // namespace nnrt::detail
