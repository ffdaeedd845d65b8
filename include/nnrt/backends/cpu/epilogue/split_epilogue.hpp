#pragma once

// Splits a product's epilogue in two: the usual first steps, for which there are fast loops, and the rest.
//
// An epilogue is a general expression, which the CPU interprets. But nearly every layer starts it in one of three ways:
//
//     floats    result -> + bias -> + residual -> max -> min -> activation
//     integers  result -> + bias -> requantize -> + zero point -> max -> min -> the steps of byte_steps.hpp
//               result -> - offset -> to float -> * scale -> + bias
//
// Those steps are the output stage. Any of them may be absent, except `requantize` and the step to float.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "nnrt/backends/cpu/epilogue/byte_sum.hpp"
#include "nnrt/backends/cpu/epilogue/epilogue.hpp"
#include "nnrt/backends/cpu/epilogue/requantize.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// One number for each column of the output: from a side operand, or else the same constant for all.
struct PerColumn {
  int side = -1;
  std::int32_t value = 0;
};

inline constexpr Fn stage_activations[] = {Fn::prelu, Fn::sigmoid, Fn::silu, Fn::hard_swish, Fn::gelu, Fn::gelu_tanh};

/// The steps of an output stage. The defaults change nothing.
struct StageSteps {
  PerColumn bias;
  int residual = -1;  ///< a side operand
  std::optional<Rescaling> requantize;
  PerColumn multiplier;
  PerColumn shift;
  Scalar zero_point;
  Scalar low = -infinity;
  Scalar high = infinity;
  std::optional<Fn> activation;  ///< one of `stage_activations`
  PerColumn slope;               ///< of `prelu`; a constant is held as the bits of a float

  std::optional<ByteClamp> clamp;      ///< if the requantised sums fit bytes
  std::optional<Narrowing> narrowing;  ///< and if kernels can then make the bytes themselves
  std::vector<ByteStep> byte_steps;
  DType byte_type = u8;  ///< of what those steps give

  bool dequantizes = false;  ///< integer sums become floats, as they do after dynamic quantisation
  PerColumn offset;
  PerColumn scale;
};

struct SplitEpilogue {
  StageSteps steps;
  Task rest;  ///< the task whose epilogue reads the stage's value as its `Fn::result`
};

/// Follows the product's result forward through an epilogue, one step at a time. It goes on only while the value has a
/// single reader, since a value with two would have to be kept.
class StageMatcher {
 public:
  StageMatcher(const Preparation<Cpu>& preparation, const Task& task, std::size_t result)
      : preparation_(preparation), task_(task), last_(result) {}

  /// The term whose value the steps give.
  std::size_t last() const { return last_; }

  StageSteps match_floats() {
    StageSteps steps;
    step_over(Fn::add, [&](const Term& term) { return as_per_column(term, steps.bias); });
    step_over(Fn::add, [&](const Term& term) {
      if (has_dense_rows(term, f32)) steps.residual = term.args[0];
      return steps.residual >= 0;
    });
    step_over_constant(Fn::max, steps.low);
    step_over_constant(Fn::min, steps.high);
    step_over_activation(steps);
    return steps;
  }

  /// Nothing unless the sums are requantised.
  std::optional<StageSteps> match_integers() {
    StageSteps steps;
    step_over(Fn::add, [&](const Term& term) { return as_per_column(term, steps.bias); });
    const std::optional<std::size_t> reader = only_reader();
    if (!reader) return std::nullopt;
    const Term& call = task_.epilogue[*reader];
    if (call.fn < Fn::requantize || call.fn > Fn::requantize_even ||
        !as_per_column(task_.epilogue[call.args[1]], steps.multiplier) ||
        !as_per_column(task_.epilogue[call.args[2]], steps.shift)) {
      return std::nullopt;
    }
    last_ = *reader;
    steps.low = INT32_MIN;
    steps.high = INT32_MAX;
    step_over_constant(Fn::add, steps.zero_point);
    step_over_constant(Fn::max, steps.low);
    step_over_constant(Fn::min, steps.high);
    steps.requantize = rescaling(call.fn, steps);
    const std::optional<std::size_t> cast = only_reader();
    if (cast && task_.epilogue[*cast].fn == Fn::cast &&
        Bounds{steps.low.integer, steps.high.integer}.fit(task_.epilogue[*cast].type)) {
      last_ = *cast;
    }
    steps.clamp = ByteClamp::of(*steps.requantize, steps.zero_point, steps.low, steps.high);
    if (steps.clamp) {
      steps.narrowing = Narrowing::of(*steps.requantize, *steps.clamp, task_.output.columns(), known(steps.multiplier),
                                      known(steps.shift));
    }
    while (steps.clamp && is_byte(last_) && (step_over_table(steps.byte_steps) || step_over_sum(steps.byte_steps)))
      steps.byte_type = task_.epilogue[last_].type;
    return steps;
  }

  /// Nothing unless the sums become floats.
  std::optional<StageSteps> match_dequantization() {
    StageSteps steps;
    const std::size_t result = last_;
    const std::optional<std::size_t> first = only_reader();
    if (first && task_.epilogue[*first].args[0] == result) {
      step_over(Fn::sub, [&](const Term& term) { return as_per_column(term, steps.offset); });
    }
    const std::optional<std::size_t> reader = only_reader();
    if (!reader || task_.epilogue[*reader].fn != Fn::cast || task_.epilogue[*reader].type != f32) {
      last_ = result;
      return std::nullopt;
    }
    last_ = *reader;
    steps.dequantizes = true;
    step_over(Fn::mul, [&](const Term& term) { return as_per_column(term, steps.scale); });
    step_over(Fn::add, [&](const Term& term) { return as_per_column(term, steps.bias); });
    return steps;
  }

 private:
  /// The term that reads the value so far, if exactly one does, and does so once.
  std::optional<std::size_t> only_reader() const {
    std::optional<std::size_t> reader;
    for (std::size_t i = last_ + 1; i < task_.epilogue.size(); ++i) {
      const Term& term = task_.epilogue[i];
      for (int k = 0; k < function_of(term.fn).arity; ++k) {
        if (term.args[k] == last_ && std::exchange(reader, i)) return std::nullopt;
      }
    }
    return reader;
  }

  /// Moves on if the next step is a call of the commutative `fn`, and `accept` takes its other argument.
  template <class Accept>
  void step_over(Fn fn, Accept accept) {
    const std::optional<std::size_t> reader = only_reader();
    if (!reader || task_.epilogue[*reader].fn != fn) return;
    const auto& args = task_.epilogue[*reader].args;
    if (accept(task_.epilogue[args[args[0] == last_ ? 1 : 0]])) last_ = *reader;
  }

  void step_over_constant(Fn fn, Scalar& found) {
    step_over(fn, [&](const Term& term) {
      const bool number = term.fn == Fn::constant && !std::isnan(term.value.real);
      if (number) found = term.value;
      return number;
    });
  }

  void step_over_activation(StageSteps& steps) {
    const std::optional<std::size_t> reader = only_reader();
    if (!reader) return;
    const Term& call = task_.epilogue[*reader];
    if (std::ranges::count(stage_activations, call.fn) == 0 || call.args[0] != last_) return;
    if (call.fn == Fn::prelu) {
      const Term& slope = task_.epilogue[call.args[1]];
      if (slope.fn == Fn::constant) {
        steps.slope.value = std::bit_cast<std::int32_t>(slope.value.as<float>());
      } else if (!as_per_column(slope, steps.slope)) {
        return;
      }
    }
    steps.activation = call.fn;
    last_ = *reader;
  }

  bool is_byte(std::size_t term) const { return task_.epilogue[term].type == i8 || task_.epilogue[term].type == u8; }

  bool step_over_table(std::vector<ByteStep>& steps) {
    const std::optional<std::size_t> reader = only_reader();
    if (!reader || task_.epilogue[*reader].fn != Fn::look_up) return false;
    const Tensor table = preparation_.constant(task_.inputs.size() + task_.epilogue[*reader].args[1]);
    steps.push_back(table_step(load_as<ByteEntries>(table.data().get())));
    last_ = *reader;
    return true;
  }

  /// A sum ends in the next cast to bytes, and is matched backwards from there.
  bool step_over_sum(std::vector<ByteStep>& steps) {
    const std::span<const Term> terms = task_.epilogue;
    const std::optional<std::size_t> own = only_reader();
    if (!own) return false;
    std::size_t end = *own;
    while (end < terms.size() && (terms[end].fn != Fn::cast || !is_byte(end))) ++end;
    const std::vector<int> readers = count_readers(terms);
    if (end == terms.size() || readers[*own] != 1 || readers[terms[end].args[0]] != 1) return false;
    const std::optional<Conversion> run = ConversionMatcher::match(terms, readers, terms[end].args[0]);
    if (!run || !run->addition || !Bounds{run->low.integer, run->high.integer}.fit(terms[end].type)) return false;

    const Term& augend = terms[run->source];
    const Term& addend = terms[run->addition->addend.source];
    const auto widens = [&](const Term& term) { return term.fn == Fn::cast && is_byte(term.args[0]); };
    const bool side_is_addend = run->source == *own;
    if (!widens(augend) || !widens(addend) || (!side_is_addend && run->addition->addend.source != *own)) return false;
    const Term& side = terms[(side_is_addend ? addend : augend).args[0]];
    const auto clamp = ByteClamp::of(run->addition->rescaling, run->zero_point, run->low, run->high);
    if (!clamp || !has_dense_rows(side, side.type)) return false;
    const ByteSum sum{*run,           *run->addition,          *clamp,         side.args[0],
                      side_is_addend, terms[last_].type == i8, side.type == i8};
    steps.push_back(sum.step());
    last_ = end;
    return true;
  }

  /// Whether `term` is a side operand that kernels can load: dense rows of `stored`, with one pitch.
  bool has_dense_rows(const Term& term, DType stored) const {
    if (term.fn != Fn::operand) return false;
    const BoundView side(task_.sides[term.args[0]]);
    return side.dtype == stored && side.stride == 1 && side.rows.single();
  }

  /// Fills `found` if `term` is the same in every row.
  bool as_per_column(const Term& term, PerColumn& found) const {
    if (term.fn == Fn::constant && term.type == i32) {
      found.value = term.value.as<std::int32_t>();
    } else if (has_dense_rows(term, compute_type(term.type)) &&
               BoundView(task_.sides[term.args[0]]).rows.stride() == 0) {
      found.side = term.args[0];
    } else {
      return false;
    }
    return true;
  }

  /// The numbers, if they are known at load; otherwise none.
  std::vector<std::int32_t> known(const PerColumn& numbers) const {
    if (numbers.side < 0) return {numbers.value};
    const std::size_t operand = task_.inputs.size() + numbers.side;
    if (!task_.constant[operand]) return {};
    const Tensor values = preparation_.constant(operand);
    return {values.values<std::int32_t>().begin(), values.values<std::int32_t>().end()};
  }

  Rescaling rescaling(Fn rounding, const StageSteps& steps) const {
    const std::vector<std::int32_t> multipliers = known(steps.multiplier);
    const std::vector<std::int32_t> shifts = known(steps.shift);
    if (multipliers.empty() || shifts.empty()) return {rounding};
    return Rescaling::of(rounding, multipliers, shifts,
                         Bounds{steps.low.integer, steps.high.integer}.before_adding(steps.zero_point.integer));
  }

  const Preparation<Cpu>& preparation_;
  const Task& task_;
  std::size_t last_;
};

/// An epilogue that starts in neither usual way gets an empty stage, and is interpreted whole.
inline SplitEpilogue split_epilogue(const Preparation<Cpu>& preparation, const Task& task) {
  if (std::ranges::count(task.epilogue, Fn::result, &Term::fn) != 1) return {{}, task};
  const auto result = std::ranges::find(task.epilogue, Fn::result, &Term::fn);
  StageMatcher matcher(preparation, task, result - task.epilogue.begin());
  std::optional<StageSteps> steps;
  if (is_float(result->type)) steps = matcher.match_floats();
  if (result->type == i32) steps = matcher.match_dequantization();
  if (result->type == i32 && !steps) steps = matcher.match_integers();
  if (!steps) return {{}, task};

  // The stage's own terms stay in the list, so that the others keep their numbers. Nothing reads them any more, and the
  // interpreter skips such terms.
  Task rest = task;
  rest.epilogue[matcher.last()] = {Fn::result, task.epilogue[matcher.last()].type};
  return {*steps, std::move(rest)};
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
