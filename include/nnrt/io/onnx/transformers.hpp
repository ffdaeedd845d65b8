// Lowers the operators for transformers that ONNX Runtime's optimiser and model builder write, in the domain
// com.microsoft. Inside this file, tensors are [batch, token, head, depth] unless it says otherwise.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "nnrt/graph/layers/normalization.hpp"
#include "nnrt/io/onnx/attention.hpp"

namespace nnrt::detail::onnx {

inline Value with_heads(Value x, std::int64_t heads) {
  return reshape(x, {x.dim(0), x.dim(1), heads, divide(x, x.dim(2), heads)});
}
inline Value without_heads(Value x) { return reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)}); }

/// A scale of zero means the default too.
inline float scale_for(const NodeLowering& n, Value q) {
  return n.real("scale", 0) != 0 ? n.real("scale") : 1 / std::sqrt(static_cast<float>(q.dim(3)));
}

/// The keys or values [batch, head, `length`, depth] of a cache, with `fresh` written from the token `starts[batch]`
/// on.
inline Value updated_cache(Value past, Value fresh, Value starts, std::int64_t length) {
  Graph& graph = *fresh.graph;
  const Shape shape = by_head(fresh).shape();
  if (past && past.shape().elements() == 0) past = {};
  if (!past && length == shape[2]) return by_head(fresh);
  const Value room = past ? pad(past, {0, 0, 0, 0}, {0, 0, length - past.dim(2), 0})
                          : graph.fill(fresh.dtype(), shape.with(2, length), 0);
  const Value tokens = reshape(starts, {-1, 1, 1}) + iota(graph, shape[2]);
  const Value lines = reshape(iota(graph, shape[0] * shape[1]), {shape[0], shape[1], 1}) * length;
  const Value rows = where(less(tokens, length), lines + tokens, shape[0] * shape[1] * length);
  return reshape(scatter_nd(flatten(room, 3), unsqueeze(rows, 3), by_head(fresh)), room.shape());
}

inline Results lower_group_query_attention(const NodeLowering& n) {
  for (const std::size_t input : {12, 13, 16}) {
    if (n.optional_input(input)) n.unsupported("input ", input);
  }
  n.choice("k_quant_type", {"NONE"});
  n.choice("v_quant_type", {"NONE"});
  if (n.flag("sliding_window_cache")) n.unsupported("a sliding_window_cache");

  const std::int64_t heads = n.integer("num_heads");
  const std::int64_t kv_heads = n.integer("kv_num_heads");
  if (heads < 1 || kv_heads < 1 || kv_heads > heads || heads > n[0].dim(2))
    n.fail("the numbers of heads are out of range");
  const bool joined = !n.optional_input(1);
  const Value all = with_heads(n[0], joined ? heads + 2 * kv_heads : heads);
  Value q = slice(all, 2, 0, heads);
  Value k = joined ? slice(all, 2, heads, kv_heads) : with_heads(n[1], kv_heads);
  const Value v = joined ? slice(all, 2, heads + kv_heads, kv_heads) : with_heads(n[2], kv_heads);
  const float epsilon = n.real("qk_norm_epsilon", 1e-6F);
  const float epsilons[] = {n.real("q_norm_epsilon", epsilon), n.real("k_norm_epsilon", epsilon)};
  if (n.optional_input(14)) q = rms_norm(q, n[14], epsilons[0]);
  if (n.optional_input(15)) k = rms_norm(k, n[15], epsilons[1]);

  // A first prompt starts at the front, and may be padded at its end. Any other tokens are the last of the real ones.
  const std::int64_t total = n.number(6).integer;
  const Value lengths = reshape(cast(n[5], i32), {q.dim(0), 1}) + 1;
  const Value starts = total == q.dim(1) ? n.graph().fill(i32, lengths.shape(), 0) : lengths - q.dim(1);
  const Value places = starts + iota(n.graph(), q.dim(1));
  const bool interleaved = n.flag("rotary_interleaved");
  if (n.flag("do_rotary")) {
    const Value given = n.optional_input(9);
    const Value positions = !given              ? places
                            : total == q.dim(1) ? reshape(slice(flatten(given, 0), 1, 0, 1), {1, 1}) + cast(places, i64)
                                                : given;
    const auto turn = [&](Value x) {
      return rotate(x, gather(n[7], positions), gather(n[8], positions), 2 * n[7].dim(1), interleaved);
    };
    // Queries and keys that still lie side by side turn in one step.
    const bool together = joined && !n.optional_input(14) && !n.optional_input(15);
    const Value both = together ? turn(slice(all, 2, 0, heads + kv_heads)) : Value{};
    q = together ? slice(both, 2, 0, heads) : turn(q);
    k = together ? slice(both, 2, heads, kv_heads) : turn(k);
  }
  const std::int64_t length = std::max(total, n.optional_input(3) ? n[3].dim(2) : 0);
  const Value keys = updated_cache(n.optional_input(3), k, starts, length);
  const Value values = updated_cache(n.optional_input(4), v, starts, length);

  const Value key = iota(n.graph(), total);
  const Value behind = reshape(places, {q.dim(0), 1, q.dim(1), 1}) - key;  // how far each key lies before each query
  Value seen = less(key, reshape(lengths, {q.dim(0), 1, 1, 1}));
  if (n.flag("causal", true)) seen = logical_and(seen, greater_equal(behind, 0));
  if (const std::int64_t window = n.integer("local_window_size", -1); window >= 0)
    seen = logical_and(seen, less(behind, window));
  const Value mask =
      where(seen, n.optional_input(10) ? slice(n[10], 3, 0, total) : n.graph().fill(q.dtype(), {}, 0), -infinity);
  const bool smooth = n.integer("smooth_softmax", 0) == 1;
  const Value sinks = n.optional_input(11) ? n[11] : smooth ? n.graph().fill(f32, {heads}, 0) : Value{};
  if (n.flag("qk_output")) n.unsupported("the output of the scores");
  const auto used = [&](Value cache) { return by_head(slice(cache, 2, 0, total)); };
  return {
      without_heads(attend_heads(q, used(keys), used(values), {mask, scale_for(n, q), n.real("softcap", 0), sinks}).y),
      keys, values};
}

/// What MultiHeadAttention and Attention add to their scores. `padding` is a mask of keys, or each sequence's end, or
/// the ends and then the starts.
inline Value padding_mask(const NodeLowering& n, Value padding, Value bias, Value q, std::int64_t keys) {
  const float filter = n.real("mask_filter_value", -10000);
  const std::int64_t batch = q.dim(0);
  const Value key = iota(n.graph(), keys);
  Value mask = bias;
  if (padding && padding.rank() == 1) {
    if (padding.dim(0) > 2 * batch) n.unsupported("a mask with the offsets of packed sequences");
    const auto bound = [&](int i) { return reshape(cast(slice(padding, 0, i * batch, batch), i32), {batch, 1}); };
    padding =
        padding.dim(0) == batch ? less(key, bound(0)) : logical_and(less(key, bound(0)), greater_equal(key, bound(1)));
  }
  if (padding) {
    if (padding.rank() > 3) n.unsupported("a mask of rank 4");
    mask = add_bias(cast(where(greater(reshape(cast(padding, i32), {batch, 1, -1, keys}), 0), 0, filter), q.dtype()),
                    mask);
  }
  if (!n.flag("unidirectional")) return mask;
  const Value seen = less_equal(key, iota(n.graph(), q.dim(1), i32, 1) + (keys - q.dim(1)));
  return where(seen, mask ? mask : n.graph().fill(q.dtype(), {}, 0), -infinity);
}

inline Results lower_multi_head_attention(const NodeLowering& n) {
  if (n.optional_input(8) || n.optional_input(9)) n.unsupported("a cache that past and present share");
  const std::int64_t heads = n.integer("num_heads");
  Value parts[3];
  if (n[0].rank() == 5) {
    for (int i = 0; i < 3; ++i) parts[i] = select(n[0], 3, i);
  } else {
    parts[0] = with_heads(n[0], heads);
    for (int i = 1; i < 3; ++i) {
      parts[i] = n[1].rank() == 5 ? select(n[1], 3, i - 1) : n[1].rank() == 4 ? by_head(n[i]) : with_heads(n[i], heads);
    }
  }

  // Keys and values that come by head have their bias already.
  const int biased = !n.optional_input(3) ? 0 : n.optional_input(1) && n[1].rank() == 4 ? 1 : 3;
  for (std::int64_t i = 0, first = 0; i < biased; ++i) {
    const Shape sizes{parts[i].dim(2), parts[i].dim(3)};
    parts[i] = parts[i] + reshape(slice(n[3], 0, first, sizes.elements()), sizes);
    first += sizes.elements();
  }
  for (int i = 1; i < 3 && n.optional_input(6); ++i) parts[i] = by_head(concat({n[5 + i], by_head(parts[i])}, 2));
  const auto [q, k, v] = parts;
  const Value mask = padding_mask(n, n.optional_input(4), n.optional_input(5), q, k.dim(1));
  return {without_heads(attend_heads(q, k, v, {mask, scale_for(n, q)}).y), by_head(k), by_head(v)};
}

inline Results lower_projected_attention(const NodeLowering& n) {
  if (n.flag("do_rotary") || n.flag("past_present_share_buffer")) n.unsupported("a rotation, or a shared cache,");
  const Value all = add_bias(nnrt::matmul(n[0], n[1]), n.optional_input(2));
  std::vector<std::int64_t> sizes(n.integers("qkv_hidden_sizes").begin(), n.integers("qkv_hidden_sizes").end());
  if (sizes.empty()) sizes.assign(3, divide(all, all.dim(2), 3));
  if (sizes.size() != 3) n.fail("qkv_hidden_sizes does not hold three sizes");
  Results parts = split(all, 2, sizes);
  for (Value& part : parts) part = with_heads(part, n.integer("num_heads"));
  for (int i = 1; i < 3 && n.optional_input(4); ++i)
    parts[i] = by_head(concat({select(n[4], 0, i - 1), by_head(parts[i])}, 2));

  const Value mask = padding_mask(n, n.optional_input(3), n.optional_input(5), parts[0], parts[1].dim(1));
  const Value y = without_heads(attend_heads(parts[0], parts[1], parts[2], {mask, scale_for(n, parts[0])}).y);
  return {y, n.has_output(1) ? stack({by_head(parts[1]), by_head(parts[2])}, 0) : Value{}};
}

inline Value lower_rotation_by_position(const NodeLowering& n) {
  if (n.flag("is_packed_batching") || n.real("scale", 1) != 1) n.unsupported("packed batching, or a scale,");
  const std::int64_t turned = n.flag("rotary_embedding_dim") ? n.integer("rotary_embedding_dim") : 2 * n[2].dim(1);
  const std::int64_t heads = n.integer("num_heads", 0);
  const Value x =
      n[0].rank() == 4 ? by_head(n[0]) : with_heads(n[0], heads > 0 ? heads : divide(n[0], n[0].dim(2), turned));
  // One position is that of the first token.
  const Value positions =
      n[1].shape().elements() == 1 ? reshape(n[1], {1, 1}) + iota(n.graph(), x.dim(1), n[1].dtype()) : n[1];
  const auto table = [&](std::size_t i) { return gather(slice(n[i], 1, 0, turned / 2), positions); };
  return join_heads(rotate(x, table(2), table(3), turned, n.flag("interleaved")), n[0]);
}

inline Results lower_skip_norm(const NodeLowering& n) {
  const bool centres = n.type() == "SkipLayerNormalization";
  const float epsilon = n.real("epsilon", 1e-12F);
  const Value sum = add_bias(n[0], n.optional_input(centres ? 4 : 3)) + n[1];
  return {centres ? layer_norm(sum, n[2], n.optional_input(3), epsilon) : rms_norm(sum, n[2], epsilon), {}, {}, sum};
}

inline Results lower_embed_layer_norm(const NodeLowering& n) {
  const Value positions = n.optional_input(8) ? gather(n[3], n[8]) : slice(n[3], 0, 0, n[0].dim(1));
  const Value embedded = add_bias(gather(n[2], n[0]) + positions, n.optional_input(1) ? gather(n[4], n[1]) : Value{});
  const Value lengths =
      n.optional_input(7) ? sum(cast(equal(n[7], 1), i32), {1}) : n.graph().fill(i32, {n[0].dim(0)}, 0);
  return {layer_norm(embedded, n[5], n[6], n.real("epsilon", 1e-12F)), lengths, embedded};
}

inline constexpr Operator transformer_operators[] = {
    {"com.microsoft.Attention", lower_projected_attention, "without a rotation or a shared cache"},
    {"com.microsoft.EmbedLayerNormalization", lower_embed_layer_norm},
    {"com.microsoft.GroupQueryAttention", lower_group_query_attention,
     "with a whole cache of floats; without query_seqlens and the scores"},
    {"com.microsoft.MultiHeadAttention", lower_multi_head_attention, "without a shared cache and the scores"},
    {"com.microsoft.RotaryEmbedding", lower_rotation_by_position},
    {"com.microsoft.SkipLayerNormalization", lower_skip_norm, "without the outputs for training"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_norm, "without the outputs for training"},
};

}  // namespace nnrt::detail::onnx
