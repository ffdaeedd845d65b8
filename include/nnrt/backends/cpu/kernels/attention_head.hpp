// The arithmetic of attention on the CPU. Keys and values are read where they lie, and no matrix of scores is stored.
//
// Both kernels go through the keys a block at a time, with an online softmax. For each query they keep:
//
//     top      the largest score so far
//     total    the sum of the weights so far, where a weight is exp(score - top)
//     sums     the sum of the values so far, each times its weight
//
// When a block raises `top`, the other two are first scaled by exp(old top - new top). The result is sums / total.

#pragma once

#include <algorithm>
#include <cstdint>

#include "nnrt/backends/cpu/kernels/copy.hpp"
#include "nnrt/backends/cpu/kernels/micro_kernel.hpp"
#include "nnrt/backends/cpu/simd/math.hpp"
#include "nnrt/ops/products.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The operands of one head. Each matrix has a row for each query or key, and the mask has a column for each key.
struct AttentionHead {
  Matrix q, k, v, mask, out;  ///< the mask's data may be null
  Index depth, value_depth;
  float scale;
  op::Attention::Undefined undefined;

  // Query i sees the keys from `first_seen + i` up to, not including, `end_seen + i`, as far as those exist.
  Index keys, first_seen, end_seen;

  Index first_key(Index query) const { return std::max<Index>(first_seen + query, 0); }
  Index end_key(Index query) const { return std::min(end_seen + query, keys); }

  /// sums / total, or 0 where `undefined` asks for that. The total is 0 if every key is hidden, and NaN if a score is.
  NNRT_INLINE Floats normalized(Floats sums, Floats total) const {
    if (undefined == op::Attention::always_zero) return total > 0.0F ? sums / total : Floats{};
    if (undefined == op::Attention::zero_if_hidden && mask.data != nullptr)
      return total == 0.0F ? Floats{} : sums / total;
    return sums / total;
  }
};

/// exp(score - top). While every key so far is hidden, both are minus infinity, and this gives 0 rather than NaN.
NNRT_INLINE Floats attention_weight(Floats score, Floats top) {
  const Floats power = (score - (top == splat(-infinity) ? Floats{} : top)) * 1.442695041F;
  return power < -125.0F ? Floats{} : power_of_two(power);
}

/// Attention for up to `tile_columns` queries, with one in each lane. All matrices are transposed, which makes the keys
/// and the values the left operands of the micro-kernel, and lets the softmax run down columns:
///
///     scores [keys, queries]  =  k [keys, depth]           x  q^T [depth, queries]
///     sums [depth, queries]  +=  v^T [depth, keys]         x  weights [keys, queries]
class QueryTile {
 public:
  static constexpr Index block = 16 * tile_rows;  ///< keys; their scores fit the first-level cache

  static Index scratch_floats(Index depth, Index value_depth) { return (depth + value_depth + block) * tile_columns; }

  QueryTile(const AttentionHead& head, Index first, Index count, float* scratch)
      : head_(head),
        first_(first),
        count_(count),
        width_(round_up(count, lanes)),
        queries_(scratch),
        sums_(queries_ + head.depth * width_),
        scores_(sums_ + head.value_depth * width_) {}

  void run() {
    std::fill(queries_, scores_ + block * width_, 0.0F);
    copy(head_.q.from(first_, 0).transposed(), {queries_, f32, width_}, head_.depth, count_);
    for (float* at = queries_; at != sums_; at += lanes) store(at, load(at) * head_.scale);
    std::fill_n(tops_, tile_vectors, splat(-infinity));

    Index offsets[block];
    for (Index i = 0; i < block; ++i) offsets[i] = i * head_.v.pitch * 4;
    const Index end = head_.end_key(first_ + count_ - 1);
    for (Index key = head_.first_key(first_); key < end; key += block) {
      const Index keys = std::min(block, end - key);
      score(key, keys);
      for (Index v = 0; v * lanes < width_; ++v) weigh(key, keys, v);
      multiply(head_.v.from(key, 0).transposed(), head_.value_depth, {offsets, host_size(keys)}, 1, scores_, sums_,
               true);
    }

    for (Index i = 0; i < head_.value_depth * width_; i += lanes)
      store(sums_ + i, head_.normalized(load(sums_ + i), totals_[i % width_ / lanes]));
    copy(Matrix(sums_, f32, width_).transposed(), head_.out.from(first_, 0), count_, head_.value_depth);
  }

 private:
  /// `rows` of `left` times `panel`, into `out`, or with `adds` added to it.
  void multiply(const Matrix& left, Index rows, std::span<const Index> segments, Index steps, const float* panel,
                float* out, bool adds) const {
    const std::byte* pointers[block + lanes];
    for (Index row = 0; row < rows; row += block, out += block * width_) {
      const Index count = std::min(block, rows - row);
      point_to_rows(pointers, left.from(row, 0).data, left.pitch * 4, count);
      complete_tile(pointers, count);
      multiply_floats({pointers, count, width_, segments, steps, reinterpret_cast<const std::byte*>(panel)},
                      {out, width_, adds ? out : nullptr});
    }
  }

  void score(Index key, Index keys) const {
    const bool masked = head_.mask.data != nullptr;
    if (masked) copy(head_.mask.from(first_, key).transposed(), {scores_, f32, width_}, keys, count_);
    const Index whole_row = 0;
    multiply(head_.k.from(key, 0), keys, {&whole_row, 1}, head_.depth, queries_, scores_, masked);
  }

  /// Turns one vector of columns of the scores into weights.
  void weigh(Index key, Index keys, Index v) {
    float* const column = scores_ + v * lanes;
    const Index query = first_ + v * lanes;
    if (key < head_.first_seen + query + lanes || key + keys > head_.end_seen + query) {
      for (Index i = 0; i < keys; ++i) {
        // The lanes that see this key lie between these two.
        const auto lane = [&](Index seen) {
          return static_cast<int>(std::clamp<Index>(key + i - seen - query, -1, lanes));
        };
        const Ints sees = (lane_numbers() > lane(head_.end_seen)) & (lane_numbers() <= lane(head_.first_seen));
        store(column + i * width_, sees ? load(column + i * width_) : splat(-infinity));
      }
    }

    Floats top = tops_[v];
    for (Index i = 0; i < keys; ++i) top = at_least(top, load(column + i * width_));
    Floats total = {};
    for (Index i = 0; i < keys; ++i) {
      const Floats weight = attention_weight(load(column + i * width_), top);
      store(column + i * width_, weight);
      total += weight;
    }
    const Floats decay = attention_weight(tops_[v], top);
    tops_[v] = top;
    totals_[v] = totals_[v] * decay + total;
    for (float* at = sums_ + v * lanes; at < scores_; at += width_) store(at, load(at) * decay);
  }

  const AttentionHead& head_;
  Index first_;
  Index count_;
  Index width_;
  float* queries_;
  float* sums_;
  float* scores_;
  Floats tops_[tile_vectors] = {};
  Floats totals_[tile_vectors] = {};
};

/// Prefetches the rows of a matrix in order, one for every `period` calls of `step`. Several queries take turns on each
/// block of keys, and memory is only kept busy if the next block is fetched evenly through all their turns.
struct Lookahead {
  const float* rows;
  Index pitch;
  Index length;
  Index period;
  Index next = 0;  ///< in elements
  Index waited = 0;

  NNRT_INLINE void step() {
    if (++waited < period) return;
    for (Index i = 0; i < length; i += 16) prefetch(rows, next + i);
    next += pitch;
    waited = 0;
  }
};

/// Attention for one query, with a key in each lane of the scores. It is fed its blocks of keys one by one, so that the
/// queries which share those keys can take turns on a block while it is in the cache.
class SingleQuery {
 public:
  static constexpr Index block = 32;

  /// `state` holds `scratch_floats`, and lasts from `start` to `finish`.
  static Index scratch_floats(Index value_depth) { return round_up(value_depth, lanes) + 2 * lanes; }

  SingleQuery(const AttentionHead& head, Index query, float* state)
      : head_(head), query_(query), top_(state), totals_(state + lanes), sums_(state + 2 * lanes) {}

  void start() const {
    std::fill_n(top_, scratch_floats(head_.value_depth), 0.0F);
    store(top_, splat(-infinity));
  }

  /// Takes in those of the `block` keys from `key` on that the query sees.
  void add(Index key, Lookahead& next_keys, Lookahead& next_values) const {
    const Index first = std::max(key, head_.first_key(query_));
    const Index keys = std::min(key + block, head_.end_key(query_)) - first;
    if (keys <= 0) return;
    alignas(64) float scores[block] = {};
    if (head_.mask.data != nullptr) copy(head_.mask.from(query_, first), {scores, f32, 0}, 1, keys);

    Floats top = load(top_);
    for (Index i = 0; i < keys; i += lanes) {
      const Floats score = dots(first + i, lanes_for(keys - i), next_keys) * head_.scale + load(scores + i);
      const Floats seen = lane_numbers() < static_cast<int>(keys - i) ? score : splat(-infinity);
      store(scores + i, seen);
      top = at_least(top, seen);
    }
    top = across_lanes(top, [](Floats a, Floats b) { return at_least(a, b); });
    const Floats decay = attention_weight(load(top_), top);
    Floats totals = load(totals_) * decay;
    for (Index i = 0; i < keys; i += lanes) {
      const Floats weights = attention_weight(load(scores + i), top);
      store(scores + i, weights);
      totals += weights;
    }
    store(top_, top);
    store(totals_, totals);

    Index d = 0;
    for (; d + 4 * lanes <= head_.value_depth; d += 4 * lanes)
      add_values<4>(first, keys, scores, decay, d, next_values);
    for (; d < head_.value_depth; d += lanes) add_values<1>(first, keys, scores, decay, d, next_values);
  }

  void finish() const {
    const Floats total = across_lanes(load(totals_), [](Floats a, Floats b) { return a + b; });
    for (Index d = 0; d < head_.value_depth; d += lanes) store(sums_ + d, head_.normalized(load(sums_ + d), total));
    copy({sums_, f32, 0}, head_.out.from(query_, 0), 1, head_.value_depth);
  }

 private:
  /// The query times `count` keys, one in each lane. The lanes after those repeat the last.
  NNRT_INLINE Floats dots(Index first, Index count, Lookahead& lookahead) const {
    const float* const q = head_.q.row<float>(query_);
    const Index whole = head_.depth / lanes * lanes;
    const Index rest = head_.depth - whole;
    Lookahead ahead = lookahead;  // a copy, which stays in registers
    Floats sums[lanes];
    for (Index i = 0; i < lanes; i += 4) {
      const float* k[4];
      Floats four[4] = {};
      NNRT_UNROLL for (Index j = 0; j < 4; ++j) {
        k[j] = head_.k.row<float>(first + std::min(i + j, count - 1));
        if (rest > 0) four[j] = load(q + whole, rest) * load(k[j] + whole, rest);
        ahead.step();
      }
      for (Index d = 0; d < whole; d += lanes) {
        NNRT_UNROLL for (Index j = 0; j < 4; ++j) four[j] = multiply_add(load(q + d), load(k[j] + d), four[j]);
      }
      NNRT_UNROLL for (Index j = 0; j < 4; ++j) sums[i + j] = four[j];
    }
    lookahead = ahead;
    return sum_of_each(sums);
  }

  template <int Vectors>
  NNRT_INLINE void add_values(Index first, Index keys, const float* weights, Floats decay, Index d,
                              Lookahead& lookahead) const {
    const Index width = Vectors > 1 ? lanes : lanes_for(head_.value_depth - d);
    const float* v = head_.v.row<float>(first) + d;
    Lookahead ahead = lookahead;
    Floats sums[Vectors] = {};
    for (Index i = 0; i < keys; ++i, v += head_.v.pitch) {
      if (d == 0) ahead.step();
      NNRT_UNROLL for (int j = 0; j < Vectors; ++j) sums[j] =
          multiply_add(splat(weights[i]), load(v + j * lanes, width), sums[j]);
    }
    lookahead = ahead;
    NNRT_UNROLL for (int j = 0; j < Vectors; ++j)
        store(sums_ + d + j * lanes, multiply_add(load(sums_ + d + j * lanes), decay, sums[j]));
  }

  const AttentionHead& head_;
  Index query_;
  float* top_;     ///< the same in every lane
  float* totals_;  ///< the lanes are added up at the end
  float* sums_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
