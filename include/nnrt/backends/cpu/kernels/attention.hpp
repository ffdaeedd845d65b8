// The CPU's workload for attention, with or without a cache. It finds the operands of each head and shares the heads
// among the threads; attention_head.hpp has the arithmetic.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "nnrt/backends/cpu/kernels/attention_head.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Attention : public WorkloadBase {
 public:
  static Message refuses(const Cpu::Device&, const op::Attention&, const Task& task) {
    return task.inputs[1].shape.elements() == 0 ? Message::of("it has no keys") : Message{};
  }
  static Message refuses(const Cpu::Device&, const op::CachedAttention& op, const Task&) {
    return op.cached == f32 ? Message{} : Message::of("its cache is not f32");
  }

  Attention(Preparation<Cpu>& preparation, const op::Attention& op, const Task& task)
      : Attention(preparation, op, task, 1, task.inputs[1], task.inputs[2]) {}

  Attention(Preparation<Cpu>& preparation, const op::CachedAttention& op, const Task& task)
      : Attention(preparation, {{}, op.scale}, task, 3, by_token(task.inputs[3]), by_token(task.inputs[4])) {
    cache_ = {{task.inputs[1], task.inputs[2]}, op.window > 0 ? op.window : k_.shape[1]};
  }

  KernelInfo describe() const { return {few_queries() ? "query by query" : text("tiles of ", width_, " queries")}; }

  void enqueue(Cpu::Device& device) const {
    const Index position = cache_ ? std::clamp<Index>(*input<std::int32_t>(5), 0, k_.shape[1] - queries()) : 0;
    if (cache_) append(position);
    const Index keys = cache_ ? std::min(position + queries(), cache_->window) : k_.shape[1];
    const Index cycles = 100 + keys * (q_.shape[3] + v_.shape[3]) / lanes;  // of one query and head
    const Index heads = q_.shape[0] * q_.shape[2];
    if (few_queries()) {
      // Heads that are taken together read their keys only once, so there are no more shares than threads.
      const Index shares = std::clamp<Index>(heads, 1, device.threads());
      const Index waiting = 3 * cycles;  // for keys and values, which come from memory
      return device.team().split(shares, (cycles * queries() + waiting) * heads / shares,
                                 [&](Index from, Index to, int thread) {
                                   const Index last = heads * to / shares;
                                   for (Index first = heads * from / shares, end = 0; first < last; first = end) {
                                     end = std::min(last, round_up(first + 1, group_));
                                     attend_together(first, end, position, scratch<float>(scratch_, thread));
                                   }
                                 });
    }
    const Index tiles = ceil_div(queries(), width_);
    device.team().split(heads * tiles, cycles * width_ / 2, [&](Index first, Index last, int thread) {
      for (Index i = first; i < last; ++i) {
        const AttentionHead one = head(i / tiles, position);
        const Index query = i % tiles * width_;
        QueryTile(one, query, std::min(width_, queries() - query), scratch<float>(scratch_, thread)).run();
      }
    });
  }

 private:
  struct Cache {
    View fresh[2];  ///< the new keys and values
    Index window;
  };

  /// The keys are input `key_input`, and the values the one after it. Both are [batch, token, head, depth].
  Attention(Preparation<Cpu>& preparation, const op::Attention& op, const Task& task, std::size_t key_input,
            const View& k, const View& v)
      : WorkloadBase(task),
        op_(op),
        key_input_(key_input),
        q_(task.inputs[0]),
        k_(k),
        v_(v),
        out_(task.output),
        group_(k.strides[2] == 0 && v.strides[2] == 0 ? q_.shape[2] : q_.shape[2] / k.shape[2]),
        width_(panel_width(queries())) {
    if (task.inputs.size() == 4 || task.inputs.size() == 7) {
      mask_input_ = task.inputs.size() - 1;
      mask_ = task.inputs.back().broadcast_to({q_.shape[0], q_.shape[2], queries(), k.shape[1]}).permuted({0, 2, 1, 3});
    }
    const Index floats = few_queries() ? group_ * queries() * SingleQuery::scratch_floats(v.shape[3])
                                       : QueryTile::scratch_floats(q_.shape[3], v.shape[3]);
    scratch_ = reserve(floats * 4, preparation.device().threads());
  }

  static View by_token(const View& cache) { return View::dense({f32, Shape{1} + cache.shape}).permuted({0, 2, 1, 3}); }

  /// One head of a tensor [batch, token, head, depth].
  static Matrix matrix(const void* data, const View& view, Index batch, Index head) {
    const Matrix heads(data, view.dtype, view.strides[0], view.strides[2]);
    return {heads.from(batch, head).data, view.dtype, view.strides[1], view.strides[3]};
  }

  Index queries() const { return q_.shape[1]; }
  /// Whether a tile would leave so many lanes empty that single queries are faster.
  bool few_queries() const { return 2 * queries() <= lanes; }

  /// The operands of a head, counted through all batches.
  AttentionHead head(Index index, Index position) const {
    const Index batch = index / q_.shape[2];
    const Index own = index % q_.shape[2];
    const Index keys = k_.shape[1];
    return {matrix(input(0), q_, batch, own),
            matrix(input(key_input_), k_, batch, own / group_),
            matrix(input(key_input_ + 1), v_, batch, own / group_),
            mask_ ? matrix(input(mask_input_), *mask_, batch, own) : Matrix(nullptr, f32, 0),
            matrix(epilogue().output().data, out_, batch, own),
            q_.shape[3],
            v_.shape[3],
            op_.scale,
            op_.undefined,
            keys,
            cache_ ? position + 1 - cache_->window : -queries() - lanes,
            cache_ ? position + 1 : keys};
  }

  void append(Index position) const {
    for (std::size_t i = 0; i < 2; ++i) {
      const View& cache = i == 0 ? k_ : v_;
      for (Index head = 0; head < cache.shape[2]; ++head) {
        copy(matrix(input(1 + i), cache_->fresh[i], 0, head), matrix(input(3 + i), cache, 0, head).from(position, 0),
             queries(), cache.shape[3]);
      }
    }
  }

  /// All queries of the heads from `first` up to `last`, which share their keys and values.
  void attend_together(Index first, Index last, Index position, float* states) const {
    const auto for_each_query = [&](auto f) {
      float* state = states;
      for (Index index = first; index < last; ++index) {
        const AttentionHead one = head(index, position);
        for (Index query = 0; query < queries(); ++query, state += SingleQuery::scratch_floats(one.value_depth))
          f(SingleQuery(one, query, state));
      }
    };
    const AttentionHead any = head(first, position);
    for_each_query([](const SingleQuery& query) { query.start(); });
    const auto lookahead = [&](const Matrix& rows, Index length) {
      return Lookahead{rows.row<float>(0), rows.pitch, length, (last - first) * queries(),
                       (any.first_key(0) + SingleQuery::block) * rows.pitch};
    };
    Lookahead next_keys = lookahead(any.k, any.depth);
    Lookahead next_values = lookahead(any.v, any.value_depth);
    for (Index key = any.first_key(0); key < any.end_key(queries() - 1); key += SingleQuery::block)
      for_each_query([&](const SingleQuery& query) { query.add(key, next_keys, next_values); });
    for_each_query([](const SingleQuery& query) { query.finish(); });
  }

  op::Attention op_;
  std::size_t key_input_;
  View q_, k_, v_, out_;
  Index group_;  ///< the adjacent heads that share keys and values
  Index width_;  ///< the queries of a tile
  std::size_t mask_input_ = 0;
  std::optional<View> mask_;  ///< [batch, query, head, key]
  std::optional<Cache> cache_;
  ScratchRegion scratch_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
