#pragma once

#include <algorithm>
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
  const auto by_head = [](Value x) { return transpose(x, {0, 2, 1, 3}); };
  const auto with_past = [&](std::size_t i) {
    const Value fresh = split_heads(n, n[i], "kv_num_heads");
    return n.optional_input(i + 3) ? by_head(concat({n[i + 3], by_head(fresh)}, 2)) : fresh;
  };
  const Value q = split_heads(n, n[0], "q_num_heads");
  const auto shared = [&](Value x) {  // Repeats each head of keys or values for the heads of queries that share it.
    const Shape shape = x.shape();
    const Shape repeated{shape[0], shape[1], shape[2], divide(q, q.dim(2), shape[2]), shape[3]};
    return repeated[3] == 1 ? x : reshape(broadcast_to(unsqueeze(x, 3), repeated), shape.with(2, q.dim(2)));
  };
  const Value k = with_past(1);
  const Value v = with_past(2);
  const Value mask = attention_mask(n, q.dim(1), k.dim(1));
  const float scale = n.real("scale", 1 / std::sqrt(static_cast<float>(q.dim(3))));
  const float cap = n.real("softcap", 0);
  const std::int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) n.fail("qk_matmul_output_mode is out of range");
  if (cap <= 0 && !n.has_output(3)) {
    return {join_heads(attention(q, shared(k), shared(v), scale, mask), n[0]), by_head(k), by_head(v)};
  }

  // The primitive has no soft cap and does not show its scores, so here each stage is a value of its own.
  const Value scores = nnrt::matmul(cast(by_head(q), f32), cast(transpose(shared(k), {0, 2, 3, 1}), f32)) * scale;
  const Value capped = cap > 0 ? tanh(scores, cap, 1 / cap) : scores;
  const Value masked = mask ? capped + cast(mask, f32) : capped;
  const Value weights = attention_weights(masked, op::Attention::zero_if_hidden, static_cast<bool>(mask));
  const Value y = cast(nnrt::matmul(cast(weights, v.dtype()), by_head(shared(v))), q.dtype());
  const Value stages[] = {scores, capped, masked, weights};
  return {join_heads(by_head(y), n[0]), by_head(k), by_head(v), cast(stages[shown], q.dtype())};
}

inline Value lower_rotary_embedding(const NodeLowering& n) {
  const Value x = split_heads(n, n[0], "num_heads");
  const std::int64_t turned = n.flag("rotary_embedding_dim") ? n.integer("rotary_embedding_dim") : x.dim(3);
  const std::int64_t half = divide(x, turned, 2);
  const auto table = [&](std::size_t i) { return unsqueeze(n.optional_input(3) ? gather(n[i], n[3]) : n[i], 2); };
  const bool interleaved = n.flag("interleaved");
  const Value first = slice(x, 3, 0, half, interleaved ? 2 : 1);
  const Value second = interleaved ? slice(x, 3, 1, half, 2) : slice(x, 3, half, half);
  const Value cosine = table(1);
  const Value sine = table(2);
  const Value pairs = stack({cosine * first - sine * second, sine * first + cosine * second}, interleaved ? 4 : 3);
  const Value y = reshape(pairs, x.shape().with(3, turned));
  return join_heads(turned == x.dim(3) ? y : concat({y, slice(x, 3, turned, x.dim(3) - turned)}, 3), n[0]);
}

inline constexpr Operator attention_operators[] = {
    {"Attention", lower_attention},
    {"RotaryEmbedding", lower_rotary_embedding},
};

}  // namespace nnrt::detail::onnx
