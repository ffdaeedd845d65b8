#pragma once

// A gather of bytes from a constant table, by indices that are bytes too. That is how a quantised network applies an
// activation.

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "nnrt/backends/cpu/kernels/workload_base.hpp"
#include "nnrt/backends/cpu/simd/look_up.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The start of the epilogue is worked into the table, as far as it depends on nothing but the index. Exporters spell
/// SiLU as `x * table[x]`, where the index is a side operand too. A task does not say so, and only the addresses show
/// it, so a second table is made in case they turn out equal.
class ByteTable : public WorkloadBase {
 public:
  static bool suits(const op::Gather& op, const Task& task) {
    const auto is_bytes = [](const View& view) { return view.dtype == i8 || view.dtype == u8; };
    return task.constant[0] && is_bytes(task.inputs[0]) && task.inputs[0].shape.rank() == 1 && op.batch == 0 &&
           task.inputs[0].shape[0] > 0 && is_bytes(task.inputs[1]);
  }

  ByteTable(Preparation<Cpu>& preparation, const op::Gather&, const Task& task)
      : WorkloadBase(task), count_(task.output.shape.elements()), twin_(likely_twin(task)) {
    const Tensor entries = by_index(preparation.constant(0), task.inputs[1].dtype);
    plans_.push_back(plan(task, entries, std::nullopt));
    if (twin_) plans_.push_back(plan(task, entries, twin_));
  }

  KernelInfo describe() const { return {"table of bytes"}; }

  void bind(const Bindings<Cpu>& bindings) {
    WorkloadBase::bind(bindings);
    chosen_ = twin_ && epilogue().side(*twin_).data == input(1) ? 1 : 0;
    plans_[chosen_].rest.bind(bindings);
  }

  void enqueue(Cpu::Device& device) const {
    const Plan& plan = plans_[chosen_];
    const BoundView& output = plan.rest.output();
    auto* direct = reinterpret_cast<std::uint8_t*>(plan.direct ? output.data : nullptr);
    device.team().split(ceil_div(count_, block), block * plan.rest.cycles() / 2, [&](Index first, Index last, int) {
      alignas(64) std::uint8_t found[block];
      for (Index i = first * block; i < std::min(last * block, count_); i += block) {
        const Index count = std::min(block, count_ - i);
        look_up(plan.table.data(), input<std::uint8_t>(1) + i, direct != nullptr ? direct + i : found, count);
        if (direct == nullptr) plan.rest.flat(i, count, found, plan.type);
      }
    });
  }

 private:
  static constexpr Index block = 4096;

  /// A table by the bits of the index, and the epilogue that takes its entries as the result.
  struct Plan {
    Epilogue rest;
    DType type;
    bool direct;  ///< whether the entries are the output
    std::array<std::uint8_t, 256> table = {};
  };

  /// The first side operand that could be the index itself.
  static std::optional<std::size_t> likely_twin(const Task& task) {
    for (const Term& term : task.epilogue) {
      if (term.fn != Fn::operand) continue;
      const View& side = task.sides[term.args[0]];
      if (side.dtype == task.inputs[1].dtype && side.layout() == Layout::dense) return term.args[0];
    }
    return std::nullopt;
  }

  /// The entry for each pattern of an index's bits. As in any gather, a negative index counts from the end, and one
  /// that is still out of range is clamped.
  static Tensor by_index(const Tensor& data, DType index_type) {
    Tensor entries(data.dtype(), {256});
    for (Index bits = 0; bits < 256; ++bits) {
      const Index index = index_type == i8 && bits >= 128 ? bits - 256 + data.elements() : bits;
      entries.data().get()[bits] = data.data().get()[std::clamp<Index>(index, 0, data.elements() - 1)];
    }
    return entries;
  }

  /// The last term that is a byte, follows from the index alone, and is the only way from the result to later terms.
  static std::optional<std::size_t> last_in_table(std::span<const Term> terms, std::optional<std::size_t> twin) {
    std::vector<bool> known;  // from the index alone
    std::vector<bool> reads_result;
    std::vector<std::size_t> last_use(terms.size());
    for (const Term& term : terms) {
      bool all_known = term.fn != Fn::operand || term.args[0] == twin;
      bool reads = term.fn == Fn::result;
      for (const std::uint8_t argument : std::span(term.args, function_of(term.fn).arity)) {
        all_known = all_known && known[argument];
        reads = reads || reads_result[argument];
        last_use[argument] = known.size();
      }
      known.push_back(all_known);
      reads_result.push_back(reads);
    }
    std::optional<std::size_t> found;
    for (std::size_t i = 0, needed_until = 0; i < terms.size(); ++i) {
      if (!reads_result[i]) continue;
      if (known[i] && needed_until <= i && (terms[i].type == i8 || terms[i].type == u8)) found = i;
      needed_until = std::max(needed_until, last_use[i]);
    }
    return found;
  }

  static Plan plan(Task task, Tensor entries, std::optional<std::size_t> twin) {
    const bool one_result = std::ranges::count(task.epilogue, Fn::result, &Term::fn) == 1;
    if (const auto last = one_result ? last_in_table(task.epilogue, twin) : std::nullopt) {
      std::vector<Tensor> sides;
      for (const View& side : task.sides) sides.emplace_back(side.dtype, Shape{256});
      for (int bits = 0; twin && bits < 256; ++bits) sides[*twin].data().get()[bits] = static_cast<std::byte>(bits);
      entries = eval::expression(std::span(task.epilogue).first(*last + 1), entries, sides, {256});
      task.epilogue[*last] = {Fn::result, entries.dtype()};
    }
    Plan made{Epilogue(task), entries.dtype(), false};
    made.direct = made.rest.is_plain() && task.output.dtype == made.type && task.output.layout() == Layout::dense;
    std::memcpy(made.table.data(), entries.data().get(), made.table.size());
    return made;
  }

  Index count_;
  std::optional<std::size_t> twin_;
  std::vector<Plan> plans_;  ///< the second is for a twin that is the index
  std::size_t chosen_ = 0;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
