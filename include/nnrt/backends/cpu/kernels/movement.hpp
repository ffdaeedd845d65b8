#pragma once

// The CPU's workloads that move elements: pad, gather and scatter.

#include <algorithm>

#include "nnrt/backends/cpu/kernels/byte_table.hpp"
#include "nnrt/backends/cpu/kernels/one_of.hpp"
#include "nnrt/backends/cpu/kernels/padding.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"
#include "nnrt/eval/numbers.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class Pad : public WorkloadBase {
 public:
  Pad(Preparation<Cpu>&, const op::Pad& op, const Task& task)
      : WorkloadBase(task), padder_(op, task.inputs[0], task.output.dtype) {}

  void enqueue(Cpu::Device& device) const { padder_(device.team(), input(0), epilogue().output().data); }

 private:
  Padder padder_;
};

/// Sees the data as [outer, size, inner], and copies the `inner` elements that each index picks. Small picks are
/// collected in a buffer, `span_` at a time, so that the epilogue gets enough elements in one call. A negative index
/// counts from the end, and one that is still out of range is clamped.
class Picker : public WorkloadBase {
 public:
  Picker(Preparation<Cpu>&, const op::Gather& op, const Task& task)
      : WorkloadBase(task),
        split_(task.inputs[0].shape, op.axis, op.axis + 1),
        type_(task.inputs[0].dtype),
        index_type_(task.inputs[1].dtype),
        batch_outer_(task.inputs[0].shape.product(op.batch, op.axis)),
        picks_(task.inputs[1].shape.product(op.batch, task.inputs[1].shape.rank())),
        span_(std::clamp<Index>(block / split_.inner, 1, picks_)),
        direct_(epilogue().is_plain() && task.output.dtype == type_ && task.output.layout() == Layout::dense) {}

  KernelInfo describe() const { return {}; }

  void enqueue(Cpu::Device& device) const {
    const Index spans = ceil_div(picks_, span_);
    device.team().split(split_.outer * spans, 50 + span_ * (2 + split_.inner / 4), [&](Index first, Index last, int) {
      for (Index i = first; i < last; ++i)
        gather(i / spans, i % spans * span_, std::min(span_, picks_ - i % spans * span_));
    });
  }

 private:
  static constexpr Index block = 1024;

  void gather(Index outer, Index first, Index count) const {
    const Index size = split_.size;
    const Index inner = split_.inner;
    const Matrix data = Matrix(input(0), type_, inner).from(outer * size, 0);
    Index entries[block];
    with_element(index_type_, [&]<class T>(T) {
      const T* indices = input<T>(1) + outer / batch_outer_ * picks_ + first;
      for (Index i = 0; std::integral<T> && i < count; ++i) {
        const auto index = convert<Index>(indices[i]);
        entries[i] = std::clamp<Index>(index + (index >> 63 & size), 0, size - 1);
      }
    });
    const Index start = (outer * picks_ + first) * inner;
    if (count == 1) return epilogue().flat(start, inner, data.from(entries[0], 0).data, type_);
    alignas(64) std::byte spare[block * sizeof(Index)];
    std::byte* picked = direct_ ? epilogue().output().data + start * size_of(type_) : spare;
    with_size_of(type_, [&]<class T>(T) {
      for (Index i = 0; inner == 1 && i < count; ++i)
        store(picked + i * sizeof(T), load_as<T>(data.data + entries[i] * sizeof(T)));
      for (Index i = 0; inner > 1 && i < count; ++i)
        std::memcpy(picked + i * inner * sizeof(T), data.row<T>(entries[i]), inner * sizeof(T));
    });
    if (!direct_) epilogue().flat(start, count * inner, picked, type_);
  }

  AxisSplit split_;
  DType type_;
  DType index_type_;
  Index batch_outer_;  ///< outer positions that share indices
  Index picks_;
  Index span_;
  bool direct_;  ///< whether the picks are the output
};

/// A table of bytes where that applies, and otherwise picks of any size.
class Gather : public OneOf<Picker, ByteTable> {
 public:
  Gather(Preparation<Cpu>& preparation, const op::Gather& op, const Task& task)
      : OneOf(ByteTable::suits(op, task) ? Method(ByteTable(preparation, op, task)) : Picker(preparation, op, task)) {}
};

/// Copies the data [rows, columns], and then applies each row of updates to the row that its index names. It does so on
/// one thread and in order, so repeated indices always give the same result. An index out of range is skipped.
class Scatter : public WorkloadBase {
 public:
  Scatter(Preparation<Cpu>&, const op::Scatter& op, const Task& task)
      : WorkloadBase(task), kind_(op.kind), data_(task.inputs[0].type()), indices_(task.inputs[1].type()) {
    if (task.output.dtype != data_.dtype) results_ = reserve(data_.bytes());
  }

  void enqueue(Cpu::Device& device) const {
    std::byte* out = results_.part_bytes > 0 ? scratch(results_) : epilogue().output().data;
    std::copy_n(input(0), data_.bytes(), out);
    const Index rows = data_.shape[0];
    const Index row_bytes = data_.shape[1] * size_of(data_.dtype);
    for (Index i = 0; i < indices_.shape[0]; ++i) {
      const Index index = integer_at(input(1), indices_.dtype, i);
      if (index < -rows || index >= rows) continue;
      std::byte* row = out + (index < 0 ? index + rows : index) * row_bytes;
      if (kind_ == op::Scatter::replace) {
        std::copy_n(input(2) + i * row_bytes, row_bytes, row);
      } else {
        combine(input(2) + i * row_bytes, row);
      }
    }
    if (results_.part_bytes > 0) finish(device.team(), data_.shape.elements(), out, data_.dtype);
  }

 private:
  void combine(const std::byte* updates, std::byte* row) const {
    with_element(data_.dtype, [&]<class T>(T) {
      using Wide = std::conditional_t<std::integral<T>, std::uint64_t, float>;
      for (Index i = 0; i < data_.shape[1]; ++i) {
        T& value = reinterpret_cast<T*>(row)[i];
        const T update = reinterpret_cast<const T*>(updates)[i];
        if (kind_ == op::Scatter::add || kind_ == op::Scatter::mul) {
          value = convert<T>(kind_ == op::Scatter::add ? Wide(value) + Wide(update) : Wide(value) * Wide(update));
        } else if (eval::beats(update, value, kind_ == op::Scatter::max)) {
          value = update;
        }
      }
    });
  }

  op::Scatter::Kind kind_;
  TensorType data_;
  TensorType indices_;
  ScratchRegion results_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
