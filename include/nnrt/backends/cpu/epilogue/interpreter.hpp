#pragma once

// Evaluates an elementwise expression on the CPU. Each term is one vectorised loop over a block of some hundred values,
// so the cost of interpreting is paid once for a block, and the blocks stay in the first-level cache.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "nnrt/backends/cpu/epilogue/conversion.hpp"
#include "nnrt/eval/expression.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// An expression, compiled to instructions that each make one pass over a block of values. Each instruction writes to a
/// slot, a piece of the caller's memory that is reused once its value has been read for the last time. A leaf is a term
/// that reads from outside the expression: the primitive's result or a side operand.
class Interpreter {
 public:
  /// The memory for all blocks, which lies on the stack.
  static constexpr Index memory_bytes = 32 * 1024;

  explicit Interpreter(std::vector<Term> terms) : terms_(std::move(terms)) {
    skip_idle_casts();
    std::vector<std::optional<Conversion>> conversions(terms_.size());
    const std::vector<std::size_t> last_use = last_uses(conversions);
    std::vector<std::size_t> busy_until;  // by slot
    Index element_bytes = 4;
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      if (last_use[i] == 0) continue;
      const auto slot = std::ranges::find_if(busy_until, [&](std::size_t end) { return end < i; }) - busy_until.begin();
      busy_until.resize(std::max<std::size_t>(busy_until.size(), slot + 1));
      busy_until[slot] = last_use[i];
      instructions_.push_back(conversions[i] ? Instruction{.term = i, .slot = slot, .conversion = *conversions[i]}
                                             : compile(i, slot));
      if (compute_type(terms_[i].type) == i64) element_bytes = 8;
    }
    block_ = std::min<Index>(1024, memory_bytes / std::ssize(busy_until) / element_bytes / lanes * lanes);
    slot_bytes_ = block_ * element_bytes;
  }

  /// The most elements for one call of `run`.
  Index block() const { return block_; }
  const Term& last() const { return terms_.back(); }
  /// Whether the expression only gives back one leaf.
  bool is_copy() const { return is_leaf(last()); }

  /// Computes `count` elements, and returns their address. `read(term, slot)` must return the address of a leaf's
  /// elements, which must be readable up to a whole number of vectors; it may copy them to `slot` for that. For a
  /// `look_up` it must return the table. If `out` is not null, the last instruction writes there, also in whole
  /// vectors.
  template <class Read>
  const void* run(Index count, std::byte* memory, std::byte* out, Read read) const {
    const void* values[max_terms];
    values[0] = nullptr;  // what the arguments that a function lacks refer to
    const Index vectors = ceil_div(count, lanes);
    for (const Instruction& instruction : instructions_) {
      const Term& term = terms_[instruction.term];
      std::byte* slot = out != nullptr && &term == &last() ? out : memory + instruction.slot * slot_bytes_;
      values[instruction.term] = slot;
      if (is_leaf(term)) {
        values[instruction.term] = read(term, slot);
      } else if (const Conversion& conversion = instruction.conversion; conversion.loop != nullptr) {
        const auto block = [&](const Scaling& from) { return static_cast<const std::byte*>(values[from.source]); };
        const std::byte* added = conversion.addition ? block(conversion.addition->addend) : nullptr;
        conversion.loop(conversion, block(conversion), added, slot, vectors);
      } else if (term.fn == Fn::look_up) {
        eval::look_up(term.type, read(term, slot), values[term.args[0]], count, slot);
      } else if (instruction.function == nullptr) {
        eval::compute(terms_, instruction.term, count, values, slot);
      } else {
        Stream arguments[3];
        NNRT_UNROLL for (int i = 0; i < 3; ++i) {
          arguments[i] = instruction.varies[i]
                             ? Stream{static_cast<const std::byte*>(values[term.args[i]]), vector_bytes}
                             : Stream{reinterpret_cast<const std::byte*>(instruction.constants + i), 0};
        }
        instruction.function(arguments, slot, vectors);
        arguments[0] = {slot, vector_bytes};
        if (instruction.wrap != nullptr) instruction.wrap(arguments, slot, vectors);
      }
    }
    return values[terms_.size() - 1];
  }

 private:
  struct Instruction {
    Ints constants[3] = {};  ///< for each argument that is a constant, its bits in every lane
    bool varies[3] = {};     ///< whether each argument is a block, and not a constant
    std::size_t term = 0;
    Index slot = 0;
    VectorFunction function = nullptr;  ///< null if the plain loop of eval/ computes the term
    VectorFunction wrap = nullptr;      ///< brings a narrow integer back into its range; may be null
    Conversion conversion = {};         ///< if it has a loop, that computes the term and those that lead to it
  };

  static bool is_leaf(const Term& term) { return term.fn == Fn::result || term.fn == Fn::operand; }
  static std::span<const std::uint8_t> arguments_of(const Term& term) {
    return {term.args, static_cast<std::size_t>(function_of(term.fn).arity)};
  }

  /// Bypasses the casts that change no bits. Narrow integers are already held as i32, so widening one does nothing, and
  /// neither does narrowing one that a clamp has made fit. A last cast to a narrow integer is done by the store.
  void skip_idle_casts() {
    const auto among_i32 = [&](const Term& term) {
      return term.fn == Fn::cast && compute_type(term.type) == i32 && compute_type(terms_[term.args[0]].type) == i32;
    };
    for (Term& term : terms_) {
      for (int i = 0; i < function_of(term.fn).arity; ++i) {
        const Term& argument = terms_[term.args[i]];
        if (among_i32(argument) && bounds_of(terms_, terms_[argument.args[0]]).fit(argument.type))
          term.args[i] = argument.args[0];
      }
    }
    if (among_i32(last())) terms_.resize(last().args[0] + 1U);
  }

  /// For each term, the last term that reads its block. It is 0 for a term that needs no block: one that nothing reads,
  /// a constant that its readers hold themselves, or one inside a conversion. Each of those goes into `conversions`, at
  /// its last term.
  std::vector<std::size_t> last_uses(std::span<std::optional<Conversion>> conversions) const {
    const std::vector<int> readers = count_readers(terms_);
    std::vector<std::size_t> uses(terms_.size());
    uses.back() = terms_.size();
    for (std::size_t i = terms_.size(); i-- > 0;) {
      if (uses[i] == 0) continue;
      conversions[i] = ConversionMatcher::match(terms_, readers, i);
      if (const std::optional<Conversion>& run = conversions[i]) {
        uses[run->source] = std::max(uses[run->source], i);
        if (const auto& sum = run->addition) uses[sum->addend.source] = std::max(uses[sum->addend.source], i);
        continue;
      }
      for (const std::uint8_t argument : arguments_of(terms_[i])) {
        const bool inlined = terms_[argument].fn == Fn::constant && vector_function(terms_, terms_[i]) != nullptr;
        if (!inlined) uses[argument] = std::max(uses[argument], i);
      }
    }
    return uses;
  }

  Instruction compile(std::size_t index, Index slot) const {
    const Term& term = terms_[index];
    Instruction instruction{.term = index, .slot = slot};
    if (is_leaf(term)) return instruction;
    instruction.function = vector_function(terms_, term);
    const bool stays_in_range = function_of(term.fn).domain == FunctionInfo::test || term.fn == Fn::select ||
                                term.fn == Fn::min || term.fn == Fn::max;
    if (!stays_in_range) instruction.wrap = wrapping(term.type);
    for (int i = 0; i < function_of(term.fn).arity; ++i) {
      const Term& argument = terms_[term.args[i]];
      instruction.varies[i] = argument.fn != Fn::constant;
      if (instruction.varies[i] || instruction.function == nullptr) continue;
      instruction.constants[i] = with_element(argument.type, [&]<class T>(T) {
        if constexpr (is_float(dtype_of<T>)) return Ints(splat(argument.value.as<float>()));
        if (argument.type == i64) return Ints(Longs{} + argument.value.integer);
        return splat(convert<std::int32_t>(convert<T>(argument.value.as<std::int32_t>())));
      });
    }
    return instruction;
  }

  std::vector<Term> terms_;
  std::vector<Instruction> instructions_;
  Index block_ = 0;
  Index slot_bytes_ = 0;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
