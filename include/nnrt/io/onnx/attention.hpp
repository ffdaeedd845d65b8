#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/products.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers Attention and RotaryEmbedding. Inside this file, tensors are [batch, token, head, depth] unless it says
// otherwise.

namespace nnrt::detail::onnx {

/// [B, heads, T, D], or [B, T, heads * D], as [B, T, heads, D]; and back to the form of `like`.
inline Value split_heads(const NodeLowering& n, Value x, std::string_view heads) {
  const std::int64_t count = n.integer(heads, 0);
  if (x.rank() == 4) return transpose(x, {0, 2, 1, 3});
  if (count == 0) n.fail("an input of rank 3 needs the attribute '", heads, "'");
  return reshape(x, {x.dim(0), x.dim(1), count, divide(x, x.dim(2), count)});
}
inline Value join_heads(Value x, Value like) {
  return like.rank() == 4 ? transpose(x, {0, 2, 1, 3}) : reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)});
}

/// Swaps tokens and heads, in either direction.
inline Value by_head(Value x) { return transpose(x, {0, 2, 1, 3}); }

struct AttentionOptions {
  Value mask;  ///< added to the scores [batch, head, query, key]; may be absent
  float scale;
  float cap = 0;     ///< if positive, a bound that the scores approach smoothly
  Value sinks = {};  ///< [head]: the score of one more key, whose value is zero
  bool shows_scores = false;
};

struct Attended {
  Value y;
  std::array<Value, 4> stages = {};  ///< if asked for: the scores, capped, masked, and after the softmax
};

/// Attention in which several heads of queries may share one of keys and values.
inline Attended attend_heads(Value q, Value k, Value v, const AttentionOptions& options) {
  const auto& [mask, scale, cap, sinks, shows_scores] = options;
  const auto shared = [&](Value x) {
    const Shape shape = x.shape();
    const Shape repeated{shape[0], shape[1], shape[2], divide(q, q.dim(2), shape[2]), shape[3]};
    return repeated[3] == 1 ? x : reshape(broadcast_to(unsqueeze(x, 3), repeated), shape.with(2, q.dim(2)));
  };
  if (cap <= 0 && !sinks && !shows_scores) return {attention(q, shared(k), shared(v), scale, mask)};

  // The primitive has none of those three, so here each stage is a value of its own.
  const Value scores = nnrt::matmul(cast(by_head(q), f32), cast(transpose(shared(k), {0, 2, 3, 1}), f32)) * scale;
  const Value capped = cap > 0 ? tanh(scores, cap, 1 / cap) : scores;
  const Value masked = mask ? capped + cast(mask, f32) : capped;
  const Value all =
      sinks ? concat({masked, broadcast_to(reshape(cast(sinks, f32), {-1, 1, 1}), masked.shape().with(3, 1))}, 3)
            : masked;
  const Value weights =
      slice(attention_weights(all, op::Attention::zero_if_hidden, static_cast<bool>(mask)), 3, 0, k.dim(1));
  const auto like_q = [&](Value x) { return cast(x, q.dtype()); };
  return {by_head(like_q(nnrt::matmul(cast(weights, v.dtype()), by_head(shared(v))))),
          {like_q(scores), like_q(capped), like_q(masked), like_q(weights)}};
}

/// All that Attention adds to its scores [batch, head, query, key]; absent if that is nothing.
inline Value attention_mask(const NodeLowering& n, std::int64_t queries, std::int64_t keys) {
  Value mask;
  const auto hide_unless = [&](Value seen) {
    mask = where(seen, mask ? mask : n.graph().fill(n[0].dtype(), {}, 0), -infinity);
  };
  if (const Value given = n.optional_input(3); given && given.dtype() == boolean) {
    hide_unless(given);
  } else if (given) {
    mask = cast(given, n[0].dtype());
  }
  if (mask && mask.rank() > 0 && mask.dim(-1) > 1) {  // A short mask hides the keys past its end.
    const Dims none = Dims::filled(mask.rank(), 0);
    mask = pad(mask, none, none.with(-1, keys - mask.dim(-1)), PadMode::constant, -infinity);
  }

  // The queries are the last of the real tokens, so they follow the past keys, or end where the cache's contents do.
  const Value real_keys = n.optional_input(6) ? reshape(n[6], {-1, 1, 1, 1}) : Value{};
  const Argument first = n.optional_input(4) ? Argument(n[4].dim(2)) : real_keys ? Argument(real_keys - queries) : 0;
  const Value key = iota(n.graph(), keys, i64);
  const Value ahead = key - (iota(n.graph(), queries, i64, 1) + first);  // how far each key lies after each query
  const std::int64_t left = n.integer("left_window_size", -1);
  const std::int64_t right = n.integer("right_window_size", -1);
  const bool causal = n.flag("is_causal");
  if (left >= 0) hide_unless(greater_equal(ahead, -left));
  if (causal || right >= 0) hide_unless(less_equal(ahead, causal ? 0 : right));
  if (real_keys) hide_unless(less(key, real_keys));
  return mask;
}

inline Results lower_attention(const NodeLowering& n) {
  const auto with_past = [&](std::size_t i) {
    const Value fresh = split_heads(n, n[i], "kv_num_heads");
    return n.optional_input(i + 3) ? by_head(concat({n[i + 3], by_head(fresh)}, 2)) : fresh;
  };
  const Value q = split_heads(n, n[0], "q_num_heads");
  const Value k = with_past(1);
  const Value v = with_past(2);
  const Value mask = attention_mask(n, q.dim(1), k.dim(1));
  const float scale = n.real("scale", 1 / std::sqrt(static_cast<float>(q.dim(3))));
  const float cap = n.real("softcap", 0);
  const std::int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) n.fail("qk_matmul_output_mode is out of range");
  const auto [y, stages] = attend_heads(q, k, v, {mask, scale, cap, {}, n.has_output(3)});
  return {join_heads(y, n[0]), by_head(k), by_head(v), stages[shown]};
}

/// Turns pairs of the first `turned` entries of each head by angles whose cosines and sines are [batch, token, pair].
inline Value rotate(Value x, Value cosines, Value sines, std::int64_t turned, bool interleaved) {
  const std::int64_t half = divide(x, turned, 2);
  const int within_pair = interleaved ? 4 : 3;
  const Value pairs =
      reshape(slice(x, 3, 0, turned), x.shape().slice(0, 3) + (interleaved ? Shape{half, 2} : Shape{2, half}));
  const auto like_pairs = [&](Value table) { return unsqueeze(unsqueeze(table, 2), within_pair); };
  const Value signs = cast(x.graph->literal(interleaved ? Shape{2} : Shape{2, 1}, std::array{-1.0F, 1.0F}), x.dtype());
  const Value y = reshape(pairs * like_pairs(cosines) + reverse(pairs, within_pair) * signs * like_pairs(sines),
                          x.shape().with(3, turned));
  return turned == x.dim(3) ? y : concat({y, slice(x, 3, turned, x.dim(3) - turned)}, 3);
}

inline Value lower_rotary_embedding(const NodeLowering& n) {
  const Value x = split_heads(n, n[0], "num_heads");
  const std::int64_t turned = n.flag("rotary_embedding_dim") ? n.integer("rotary_embedding_dim") : x.dim(3);
  const auto table = [&](std::size_t i) { return n.optional_input(3) ? gather(n[i], n[3]) : n[i]; };
  return join_heads(rotate(x, table(1), table(2), turned, n.flag("interleaved")), n[0]);
}

inline constexpr Operator attention_operators[] = {
    {"Attention", lower_attention},
    {"RotaryEmbedding", lower_rotary_embedding},
};

}  // namespace nnrt::detail::onnx
