#pragma once

// What the workloads that multiply by weights share: `Gemm`, `Depthwise` and the two of Winograd's method.

#include "nnrt/backends/cpu/epilogue/output_stage.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Adds packed weights and an output stage to `WorkloadBase`.
///
/// Each workload has a `Form`, a class that describes its packed layout. It has `bytes()`, `pack(team, from, to)`, and
/// `form()`, a text that is equal only for equal layouts, so that workloads can share the packed copy of a constant.
class ProductBase : public WorkloadBase {
 protected:
  explicit ProductBase(const SplitEpilogue& split) : WorkloadBase(split.rest), stage_(split.steps) {}

  /// The layout that packing reads the weights in. A constant is handed over dense, whatever view the task has of it.
  static View weights_view(const Task& task) {
    return task.constant[1] ? View::dense(task.inputs[1].type()) : task.inputs[1];
  }

  /// Packs constant weights now, or else reserves scratch memory to pack them in each run. With `strided`, the form
  /// reads constant weights in the layout of `StridedConstant::view`.
  template <class Form>
  void prepare_weights(Preparation<Cpu>& preparation, const Task& task, const char* primitive, const Form& form,
                       bool strided = false) {
    if (!task.constant[1]) {
      repacked_ = reserve(form.bytes());
      return;
    }
    constexpr std::size_t operand[] = {1};
    packed_ = preparation.packed(operand, text(primitive, " ", form.form()), [&] {
      const Tensor weights = strided ? StridedConstant::memory(preparation, 1) : preparation.constant(1);
      const Index first = strided ? StridedConstant::view(preparation, 1).offset * size_of(weights.dtype()) : 0;
      Tensor packed = Tensor::uninitialized({u8, {form.bytes()}});
      form.pack(preparation.device().team(), weights.data().get() + first, packed.data().get());
      return packed;
    });
  }

  /// Each run starts with this, since weights that are not constant may have changed.
  template <class Form>
  void pack_varying_weights(Team& team, const Form& form) const {
    if (!packed_) form.pack(team, input(1), scratch(repacked_));
  }

  const std::byte* weights() const { return packed_ ? packed_.get() : scratch(repacked_); }

  /// A kernel calls `sink` before it sums a tile, and `finish` afterwards: see output_stage.hpp.
  NNRT_INLINE Sink sink(Index row, Index column, const Matrix& spare) const {
    return stage_.sink(epilogue(), row, column, spare);
  }
  NNRT_INLINE void finish(const Tile& tile, const Matrix& spare) const { stage_.finish(epilogue(), tile, spare); }

  /// The same pair for a kernel that stores its integer sums with `Sink::put`, which may make bytes of them.
  NNRT_INLINE Sink narrowing_sink(const Tile& tile, const Matrix& spare) const {
    Sink found = sink(tile.row, tile.column, spare);
    stage_.narrow(epilogue(), tile, found);
    return found;
  }
  NNRT_INLINE void finish(const Tile& tile, const Matrix& spare, const Sink& filled) const {
    filled.narrowing != nullptr ? stage_.finish_bytes(epilogue(), tile, spare) : finish(tile, spare);
  }

 private:
  OutputStage stage_;
  Cpu::Buffer packed_;  ///< null unless the weights are constant
  ScratchRegion repacked_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
