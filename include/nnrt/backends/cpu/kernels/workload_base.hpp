#pragma once

// The base class of the CPU's workloads.

#include <algorithm>
#include <vector>

#include "nnrt/backends/cpu/epilogue/epilogue.hpp"
#include "nnrt/core/limits.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Keeps the addresses of a workload's inputs, its scratch memory and its epilogue.
///
/// A derived constructor asks for scratch memory with `reserve`. The executor then plans its arena and calls `bind`,
/// and from then on `input` and `scratch` give real addresses.
class WorkloadBase {
 public:
  explicit WorkloadBase(const Task& task) : epilogue_(task), inputs_(task.inputs.size()) {
    Index bytes = task.output.type().bytes();
    for (const View& input : task.inputs) bytes += input.type().bytes();
    most_bytes_ = std::max(Limits{}.tensor_bytes, times(bytes, 64));
  }

  Index scratch_bytes() const { return scratch_bytes_; }

  void bind(const Bindings<Cpu>& bindings) {
    epilogue_.bind(bindings);
    for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = Cpu::Device::pointer(bindings.operands[i]);
    scratch_ = Cpu::Device::pointer(bindings.scratch);
  }

 protected:
  /// A piece of the scratch memory, in one or more equal parts: often one for each thread.
  struct ScratchRegion {
    Index offset = 0;
    Index part_bytes = 0;
  };

  ScratchRegion reserve(Index bytes, Index parts = 1) {
    if (bytes > most_bytes_) {
      throw Error(ErrorCode::limit_exceeded, "a layer would need ", bytes,
                  " bytes of working memory on the CPU: its padding or its window is out of proportion to its tensors");
    }
    const ScratchRegion region{scratch_bytes_, round_up(bytes, 64)};
    scratch_bytes_ += region.part_bytes * parts;
    return region;
  }

  template <class T = std::byte>
  T* scratch(const ScratchRegion& region, Index part = 0) const {
    return reinterpret_cast<T*>(scratch_ + region.offset + part * region.part_bytes);
  }

  template <class T = std::byte>
  const T* input(std::size_t index) const {
    return reinterpret_cast<const T*>(inputs_[index]);
  }

  const Epilogue& epilogue() const { return epilogue_; }

  /// Hands `count` dense results to the epilogue, on all threads.
  void finish(Team& team, Index count, const void* results, DType type) const {
    constexpr Index unit = 1024;
    team.split(ceil_div(count, unit), unit * epilogue_.cycles() / 4, [&](Index first, Index last, int) {
      epilogue_.flat(first * unit, std::min(last * unit, count) - first * unit,
                     Matrix(results, type, 0).from(0, first * unit).data, type);
    });
  }

 private:
  Epilogue epilogue_;
  std::vector<const std::byte*> inputs_;
  std::byte* scratch_ = nullptr;
  Index scratch_bytes_ = 0;
  Index most_bytes_ = 0;  ///< the limit on one region, so that a small model cannot demand a huge one
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
