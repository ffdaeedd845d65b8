// Lowers LinearAttention and CausalConvWithState, the layers of models whose memory does not grow with their context.

#pragma once

#include <cmath>
#include <cstdint>

#include "nnrt/io/common/loops.hpp"
#include "nnrt/io/onnx/transformers.hpp"

namespace nnrt::detail::onnx {

/// A loop over the tokens. Its state is a matrix [batch, head, key depth, value depth], in f32.
inline Results lower_linear_attention(const NodeLowering& n) {
  const int rule = n.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool gated = rule <= 1;
  const bool delta = rule % 2 == 0;
  const std::int64_t heads = n.integer("kv_num_heads");
  const auto per_head = [&](std::size_t i) { return with_heads(cast(n[i], f32), heads); };
  const Value keys = per_head(1);
  const Value values = per_head(2);
  const Shape shape{keys.dim(0), heads, keys.dim(3), values.dim(3)};
  const std::int64_t sharing = divide(n[0], n.integer("q_num_heads"), heads);
  const float scale = scale_for(n, keys);
  const Value queries = reshape(cast(n[0], f32), keys.shape().with(3, sharing) + Shape{shape[2]}) * scale;
  const Value decays = gated ? exp(per_head(4)) : Value{};
  const Value rates = delta ? unsqueeze(cast(n[5], f32), 3) : Value{};
  const Value first = n.optional_input(3) ? cast(n[3], f32) : n.graph().fill(f32, shape, 0);
  if (keys.dim(1) == 0)
    return {n.graph().fill(n[0].dtype(), n[0].shape().with(2, heads * sharing * shape[3]), 0),
            cast(first, n[0].dtype())};

  const auto step = [&](Value token, std::span<const Value> last) {
    const auto now = [&](Value all) { return gather(all, token, 1); };
    const Value state = gated ? last[0] * unsqueeze(now(decays), 3) : last[0];
    Value value = unsqueeze(now(values), 2);
    if (delta) value = (value - nnrt::matmul(unsqueeze(now(keys), 2), state)) * unsqueeze(now(rates), 3);
    const Value next = state + unsqueeze(now(keys), 3) * value;
    return Trip{{}, {next}, {flatten(nnrt::matmul(now(queries), next))}};
  };
  const Trip whole = repeat(n.network(), {{}, {first}}, step, {keys.dim(1), 1});
  return {cast(transpose(whole.scanned[0], {1, 0, 2}), n[0].dtype()),
          cast(whole.state[0], n.optional_input(3) ? n[3].dtype() : n[0].dtype())};
}

inline Results lower_causal_conv(const NodeLowering& n) {
  const std::int64_t remembered = require_rank(n[1], 3).dim(2) - 1;
  const Value all =
      n.optional_input(3) ? concat({n[3], n[0]}, 2) : pad(require_rank(n[0], 3), {0, 0, remembered}, {0, 0, 0});
  const Value y = to_channels_first(
      conv(to_channels_last(all), to_channels_last(n[1]), {.groups = n[0].dim(1), .bias = n.optional_input(2)}));
  return {n.choice("activation", {"none", "silu", "swish"}) == 0 ? y : silu(y), slice(all, 2, n[0].dim(2), remembered)};
}

inline constexpr Operator linear_attention_operators[] = {
    {"CausalConvWithState", lower_causal_conv},
    {"LinearAttention", lower_linear_attention, "one token after the other"},
};

}  // namespace nnrt::detail::onnx
