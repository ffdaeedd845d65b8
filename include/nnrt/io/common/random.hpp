// Random numbers, from ordinary integer layers.
//
// An element's bits are a hash of the seed, the layer, the run, the loop's trip and the element's own position. So no
// element depends on another, every backend gives the same stream, and a value that is computed twice comes out the
// same. The only state is the number of the run, which `reset()` clears.

#pragma once

#include <cstdint>
#include <numbers>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/model/network.hpp"

namespace nnrt::detail {

/// The top `count` bits of an i32, as a number that is not negative.
inline Value top_bits(Value bits, int count) {
  return apply(Fn::bit_and, {apply(Fn::shift_right, {bits, 32 - count}), (1 << count) - 1});
}

/// Makes each bit of an i32 depend on all the others. The shifts and factors are those of MurmurHash3's last step.
inline Value scramble(Value bits) {
  const auto fold = [](Value x, int shift) { return apply(Fn::bit_xor, {x, top_bits(x, 32 - shift)}); };
  bits = fold(bits, 16) * static_cast<std::int32_t>(0x85eb'ca6bU);
  bits = fold(bits, 13) * static_cast<std::int32_t>(0xc2b2'ae35U);
  return fold(bits, 16);
}

/// The `index`-th number of the SplitMix64 generator.
constexpr std::uint64_t split_mix(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e37'79b9'7f4a'7c15;
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

/// f32 from 0 up to, not including, 1. `salt` is a seed that the file gives for this layer.
inline Value random_uniform(Network& network, const Shape& shape, std::uint64_t salt) {
  Graph& graph = network.graph;
  Trace& trace = trace_of(network);
  if (!trace.runs) {
    trace.runs = graph.state("#runs", i32, {});
    graph.update(trace.runs, trace.runs + 1);
  }
  const std::uint64_t layer = split_mix(split_mix(trace.seed, salt), trace.draws++);
  Value key = scramble(trace.runs + static_cast<std::int32_t>(layer));
  if (trace.trip) key = scramble(key + cast(trace.trip, i32));
  const Value second_key = scramble(key + static_cast<std::int32_t>(layer >> 32));

  // The positions are a row's plus a column's, so that no constant is as large as the result.
  const std::int64_t columns = shape.empty() ? 1 : shape[-1];
  const std::int64_t rows = shape.elements() / std::max<std::int64_t>(columns, 1);
  const Value positions = (key + iota(graph, rows, i32, 1) * columns) + iota(graph, columns);
  const Value bits = scramble(apply(Fn::bit_xor, {scramble(positions), second_key}));
  return reshape(cast(top_bits(bits, 24), f32) * 0x1p-24F, shape);
}

/// The standard normal distribution, by the Box-Muller transform. Every value is finite.
inline Value random_normal(Network& network, const Shape& shape, std::uint64_t salt) {
  const Value radius = sqrt(log(1 - random_uniform(network, shape, salt)) * -2);
  return radius * cos(random_uniform(network, shape, salt) * (2 * std::numbers::pi));
}

/// Draws `count` classes for each row of `logits` [batch, classes]. Gives i32.
inline Value random_classes(Network& network, Value logits, std::int64_t count, std::uint64_t salt) {
  const Value sums = unsqueeze(cumulative_sum(softmax(cast(require_rank(logits, 2), f32)), 1), 1);
  const Value total = slice(sums, 2, sums.dim(2) - 1, 1);
  const Value draws = random_uniform(network, {logits.dim(0), count, 1}, salt) * total;
  return minimum(sum(cast(less_equal(sums, draws), i32), {2}), logits.dim(1) - 1);
}

}  // namespace nnrt::detail
