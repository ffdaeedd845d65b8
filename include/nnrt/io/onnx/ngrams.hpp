#pragma once

#include <algorithm>
#include <span>

#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/io/onnx/call.hpp"

// Lowers TfIdfVectorizer, which counts how often each n-gram of a fixed pool occurs in rows of integer tokens. Every
// n-gram is compared with every position, so the work grows with the size of the pool.

namespace nnrt::detail::onnx {

/// How often each of `grams` [count, length] occurs in each row of `tokens`, as [count, rows]. The tokens of a match
/// lie equally far apart, with at most `skips` others between each two.
inline Value count_ngrams(Value tokens, Value grams, std::int64_t skips) {
  const std::int64_t length = grams.dim(1);
  Value counts = tokens.graph->fill(f32, {grams.dim(0), tokens.dim(0)}, 0);
  for (std::int64_t step = 1; step - 1 <= (length > 1 ? skips : 0); ++step) {
    const std::int64_t starts = tokens.dim(1) - (length - 1) * step;
    if (starts <= 0) break;
    Value matches = tokens.graph->fill(boolean, {}, 1);
    for (std::int64_t i = 0; i < length; ++i) {
      matches = logical_and(matches, equal(slice(tokens, 1, i * step, starts), unsqueeze(slice(grams, 1, i, 1), 2)));
    }
    counts = counts + sum(cast(matches, f32), {2});
  }
  return counts;
}

inline Value lower_tf_idf(const NodeLowering& n) {
  if (n.has("pool_strings")) n.unsupported("a pool of strings");
  const std::span<const std::int64_t> pool = n.integers("pool_int64s");
  const std::span<const std::int64_t> starts = n.integers("ngram_counts");  // of the 1-grams, 2-grams, ... in the pool
  const std::span<const std::int64_t> places = n.integers("ngram_indexes");
  const std::span<const float> weights = n.reals("weights");
  if (places.empty() || std::ranges::min(places) < 0 || std::ranges::max(places) >= INT32_MAX)
    n.fail("the ngram_indexes are out of range");
  const std::int64_t shortest = n.integer("min_gram_length");
  const std::int64_t longest = n.integer("max_gram_length");
  const std::int64_t skips = n.integer("max_skip_count");
  enum Mode { tf, idf, tf_idf };
  const int mode = n.choice("mode", {"TF", "IDF", "TFIDF"});

  Graph& graph = n.graph();
  const Value tokens = cast(flatten(n[0], -1), i64);
  const Value all_grams = graph.literal({std::ssize(pool)}, pool);
  Results counts;
  for (std::int64_t length = 1; length <= std::ssize(starts); ++length) {
    const std::int64_t first = starts[length - 1];
    const std::int64_t last = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    if (first < 0 || last < first || last > std::ssize(pool)) n.fail("the ngram_counts do not suit the pool");
    const Value grams =
        reshape(slice(all_grams, 0, first, last - first), {divide(all_grams, last - first, length), length});
    const bool wanted = length >= shortest && length <= longest && last > first;
    counts.push_back(wanted ? count_ngrams(tokens, grams, skips) : graph.fill(f32, {grams.dim(0), tokens.dim(0)}, 0));
  }
  const std::int64_t size = std::ranges::max(places) + 1;
  Value y = scatter_nd(graph.fill(f32, {size, tokens.dim(0)}, 0), graph.literal({std::ssize(places), 1}, places),
                       concat(counts, 0), ScatterKind::add);
  if (mode == idf) y = minimum(y, 1);
  // ONNX's reference and ONNX Runtime both take the weights in the order of the outputs.
  if (mode != tf && !weights.empty()) y = y * slice(graph.literal({std::ssize(weights), 1}, weights), 0, 0, size);
  return reshape(transpose(y, {1, 0}), n[0].shape().with(-1, size));
}

inline constexpr Operator ngram_operators[] = {
    {"TfIdfVectorizer", lower_tf_idf, "on integers, and for small pools"},
};

}  // namespace nnrt::detail::onnx
