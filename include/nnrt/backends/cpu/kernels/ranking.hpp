#pragma once

// The CPU's workloads that pick the best entries of each row: top-k and non-maximum suppression.

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "nnrt/backends/cpu/kernels/workload_base.hpp"
#include "nnrt/eval/reductions.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Candidates in a heap, so that taking the best few costs little more than looking at each.
class Ranking {
 public:
  /// A key and an index. The entry with the lowest key is best, and among equal keys that with the lowest index.
  using Entry = std::pair<Index, Index>;

  /// An integer that orders as the float does, with NaN above all and both zeros equal.
  static Index key_of(float value) {
    const Index size = std::bit_cast<std::int32_t>(value) & INT32_MAX;
    return value != value ? INT32_MAX : value < 0 ? -size : size;
  }

  Ranking(Entry* entries, Index count) : begin_(entries), end_(entries + count) {
    std::make_heap(begin_, end_, std::greater{});
  }

  bool empty() const { return begin_ == end_; }

  Index take_best() {
    std::pop_heap(begin_, end_, std::greater{});
    return (--end_)->second;
  }

 private:
  Entry* begin_;
  Entry* end_;
};

/// Gives the indices of the best k entries of each row. To rank the largest first, it inverts the bits of the keys.
class TopK : public WorkloadBase {
 public:
  TopK(Preparation<Cpu>& preparation, const op::TopK& op, const Task& task)
      : WorkloadBase(task),
        op_(op),
        input_(task.inputs[0]),
        entries_(reserve(input_.columns() * Index{sizeof(Ranking::Entry)}, preparation.device().threads())) {}

  void enqueue(Cpu::Device& device) const {
    const Index size = input_.columns();
    device.team().split(input_.rows(), 10 * size + 100 * op_.k, [&](Index first, Index last, int thread) {
      auto* entries = scratch<Ranking::Entry>(entries_, thread);
      auto* out = reinterpret_cast<Index*>(epilogue().output().data);
      for (Index row = first; row < last; ++row) {
        for (Index i = 0; i < size; ++i) {
          const Index at = row * size + i;
          const Index key =
              input_.dtype == f32 ? Ranking::key_of(input<float>(0)[at]) : integer_at(input(0), input_.dtype, at);
          entries[i] = {op_.largest ? ~key : key, i};
        }
        Ranking ranking(entries, size);
        for (Index i = 0; i < op_.k; ++i) out[row * op_.k + i] = ranking.take_best();
      }
    });
  }

 private:
  op::TopK op_;
  View input_;
  ScratchRegion entries_;
};

/// Greedy non-maximum suppression, for each image and class. It takes the boxes in falling order of score, and keeps
/// each that does not overlap a kept box by more than the limit. The rest of the output is filled with -1.
class Suppress : public WorkloadBase {
 public:
  Suppress(Preparation<Cpu>& preparation, const op::Suppress& op, const Task& task)
      : WorkloadBase(task),
        op_(op),
        scores_(task.inputs[1].shape),
        entries_(reserve(scores_[2] * Index{sizeof(Ranking::Entry)}, preparation.device().threads())) {}

  void enqueue(Cpu::Device& device) const {
    device.team().split(scores_[0] * scores_[1], 10 * scores_[2], [&](Index first, Index last, int thread) {
      for (Index row = first; row < last; ++row) suppress(row, scratch<Ranking::Entry>(entries_, thread));
    });
  }

 private:
  void suppress(Index row, Ranking::Entry* entries) const {
    const Index size = scores_[2];
    const float* boxes = input<float>(0) + row / scores_[1] * size * 4;
    const float* scores = input<float>(1) + row * size;
    Index candidates = 0;
    for (Index i = 0; i < size; ++i) {
      if (scores[i] > op_.min_score) entries[candidates++] = {~Ranking::key_of(scores[i]), i};
    }
    std::int32_t* kept = reinterpret_cast<std::int32_t*>(epilogue().output().data) + row * op_.limit;
    std::int32_t* end = kept;
    for (Ranking ranking(entries, candidates); !ranking.empty() && end < kept + op_.limit;) {
      const Index box = ranking.take_best();
      const auto hides = [&](Index other) {
        return eval::overlap(boxes + 4 * other, boxes + 4 * box) > op_.max_overlap;
      };
      if (std::none_of(kept, end, hides)) *end++ = static_cast<std::int32_t>(box);
    }
    std::fill(end, kept + op_.limit, -1);
  }

  op::Suppress op_;
  Shape scores_;
  ScratchRegion entries_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
