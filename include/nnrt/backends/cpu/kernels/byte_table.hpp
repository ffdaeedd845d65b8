#pragma once

// A gather of bytes from a constant table, by indices that are bytes too. That is how a quantised network applies an
// activation, where the table could not join the product before it.

#include <algorithm>

#include "nnrt/backends/cpu/kernels/workload_base.hpp"
#include "nnrt/backends/cpu/simd/look_up.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class ByteTable : public WorkloadBase {
 public:
  static bool suits(const op::Gather& op, const Task& task) {
    const auto is_bytes = [](const View& view) { return view.dtype == i8 || view.dtype == u8; };
    return task.constant[0] && is_bytes(task.inputs[0]) && task.inputs[0].shape.rank() == 1 && op.batch == 0 &&
           task.inputs[0].shape[0] > 0 && is_bytes(task.inputs[1]);
  }

  ByteTable(Preparation<Cpu>& preparation, const op::Gather&, const Task& task)
      : WorkloadBase(task),
        entries_(by_index(preparation.constant(0), task.inputs[1].dtype)),
        count_(task.output.shape.elements()),
        type_(task.inputs[0].dtype),
        direct_(epilogue().is_plain() && task.output.dtype == type_ && task.output.layout() == Layout::dense) {}

  KernelInfo describe() const { return {"table of bytes"}; }

  void enqueue(Cpu::Device& device) const {
    auto* output = reinterpret_cast<std::uint8_t*>(epilogue().output().data);
    device.team().split(ceil_div(count_, block), block * epilogue().cycles() / 2, [&](Index first, Index last, int) {
      alignas(64) std::uint8_t found[block];
      for (Index i = first * block; i < std::min(last * block, count_); i += block) {
        const Index count = std::min(block, count_ - i);
        look_up(input<std::uint8_t>(1) + i, direct_ ? output + i : found, count);
        if (!direct_) epilogue().flat(i, count, found, type_);
      }
    });
  }

 private:
  static constexpr Index block = 4096;

  /// As in any gather, a negative index counts from the end, and one that is still out of range is clamped.
  static ByteEntries by_index(const Tensor& data, DType index_type) {
    ByteEntries entries;
    for (Index bits = 0; bits < 256; ++bits) {
      const Index index = index_type == i8 && bits >= 128 ? bits - 256 + data.elements() : bits;
      entries[bits] = static_cast<std::uint8_t>(data.data().get()[std::clamp<Index>(index, 0, data.elements() - 1)]);
    }
    return entries;
  }

  void look_up(const std::uint8_t* from, std::uint8_t* to, Index count) const {
    const LookUp table(entries_);
    Index i = 0;
    for (; i + vector_bytes <= count; i += vector_bytes) store(to + i, table(load_as<Bytes>(from + i)));
    for (; i < count; ++i) to[i] = entries_[from[i]];
  }

  ByteEntries entries_;
  Index count_;
  DType type_;
  bool direct_;  ///< whether the entries are the output
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
