#pragma once

#include "nnrt/graph/layers/indexing.hpp"

// Dropout, for inference and with a seeded mask.

namespace nnrt {

/// Dropout at inference, which changes nothing.
constexpr Value dropout(Value x) { return x; }

/// What `dropout` gives in training.
struct Dropped {
  Value value;
  Value mask;  ///< true where an element is kept
};

/// Zeroes each element with the probability `ratio`, and scales the others up to keep the mean. The mask depends only
/// on the seed and the shape: it is the same for each run and on each backend.
constexpr Dropped dropout(Value x, float ratio, std::uint64_t seed) {
  Graph& graph = detail::graph_of(x);
  if (!(ratio >= 0 && ratio < 1)) return {graph.fail("the ratio of dropout must be at least 0 and below 1"), x};
  const auto word = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  const auto top = [](Value bits, int shift) {
    return apply(Fn::bit_and, {apply(Fn::shift_right, {bits, shift}), (std::int64_t{1} << (64 - shift)) - 1});
  };
  // The SplitMix64 generator, whose i-th number can be computed from i alone.
  Value bits = (iota(graph, x.shape().elements(), i64) + 1) * word(0x9e37'79b9'7f4a'7c15) + word(seed);
  bits = apply(Fn::bit_xor, {bits, top(bits, 30)}) * word(0xbf58'476d'1ce4'e5b9);
  bits = apply(Fn::bit_xor, {bits, top(bits, 27)}) * word(0x94d0'49bb'1331'11eb);
  const Value mask = reshape(greater_equal(top(bits, 40), ratio * 0x1p24F), x.shape());
  return {where(mask, detail::require_float(x) / (1 - ratio), 0), mask};
}

}  // namespace nnrt
