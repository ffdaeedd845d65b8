#pragma once

#include <vector>

#include "nnrt/passes/match.hpp"

// In grouped attention, G heads share their keys and values, and exporters repeat those G times. For a single query,
// as in decoding, that copy takes longer than the attention. So each group becomes a batch, in which the repeat is a
// view:
//
//   q [B, 1, H G, D]   k [B, S, H G, D]     becomes     q [B H, 1, G, D]   k [B H, S, 1, D], broadcast

namespace nnrt::detail {

/// If reshapes and transposes make `value` from a broadcast, such that each run of `stride` elements comes `times`
/// times in a row, the value with each run once.
inline Value without_repeats(Value value, std::int64_t stride, std::int64_t times) {
  const Shape shape = value.shape();
  const Dims strides = View::dense(value.type()).strides;
  int axis = 0;  // that holds the repeats
  while (axis < shape.rank() && (stride % strides[axis] != 0 || strides[axis] * shape[axis] % (stride * times) != 0))
    ++axis;
  if (axis == shape.rank()) return {};
  const Shape once = shape.with(axis, shape[axis] / times);
  if (is<op::Reshape>(value)) {
    const Value source = without_repeats(value.operand(0), stride, times);
    return source ? reshape(source, once) : source;
  }
  auto copy = value.made_by<op::Copy>();
  if (!copy) return {};
  if (copy->steps[axis] == 0) {
    copy->shape = once;
    return strided_copy(value.operand(0), *copy);
  }
  if (!copy->is_transpose(value.operand(0).shape())) return {};
  const std::int64_t before = View::dense(value.operand(0).type()).strides[static_cast<int>(copy->axes[axis])];
  const Value source = without_repeats(value.operand(0), stride / strides[axis] * before, times);
  return source ? transpose(source, copy->axes) : source;
}

/// The keys and values of an attention with each head once, and how many adjacent heads of the queries share one.
struct SharedHeads {
  Value keys;
  Value values;
  std::int64_t group = 1;
};

inline SharedHeads shared_heads(Value keys, Value values) {
  const std::int64_t heads = keys.dim(2);
  if (keys.shape().elements() == 0 || values.shape().elements() == 0) return {keys, values};
  for (std::int64_t group = heads; group > 1; --group) {
    const auto once = [&](Value x) {
      const Value found = heads % group == 0 ? without_repeats(x, x.dim(3), group) : Value{};
      return found ? reshape(found, x.shape().with(2, heads / group)) : found;
    };
    const Value own_keys = once(keys);
    if (const Value own_values = own_keys ? once(values) : own_keys) return {own_keys, own_values, group};
  }
  return {keys, values};
}

inline Value share_head(Value value) {
  if (!is<op::Attention>(value) || value.dim(1) != 1) return {};
  std::vector<Value> operands = operands_of(value);
  const SharedHeads shared = shared_heads(operands[1], operands[2]);
  const std::int64_t group = shared.group;
  if (group == 1) return {};
  const std::int64_t heads = value.dim(2);
  const std::int64_t tokens = operands[1].dim(1);
  const std::int64_t batches = value.dim(0) * heads / group;
  const auto by_group = [&](Value x) {
    const Value one_head = reshape(transpose(x, {0, 2, 1, 3}), {batches, tokens, 1, x.dim(3)});
    return broadcast_to(one_head, one_head.shape().with(2, group));
  };
  operands[0] = reshape(operands[0], {batches, 1, group, operands[0].dim(3)});
  operands[1] = by_group(shared.keys);
  operands[2] = by_group(shared.values);
  if (operands.size() > 3 && operands[3].dim(0) * operands[3].dim(1) > 1)
    operands[3] = reshape(broadcast_to(operands[3], {value.dim(0), heads, 1, tokens}), {batches, group, 1, tokens});
  return reshape(with_operands(value, operands, {batches, 1, group, value.dim(3)}), value.shape());
}

inline void share_heads(Graph& graph) { GraphEditor(graph).rewrite(share_head); }

}  // namespace nnrt::detail
