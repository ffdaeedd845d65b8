#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "nnrt/backends/cpu/epilogue.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Where a kernel puts its sums. Floats get a bias, a residual and a clamp on the way, while still in registers.
struct Sink {
  void* out = nullptr;
  Index pitch = 0;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Index residual_pitch = 0;
  float low = -infinity;
  float high = infinity;

  void skip(Index rows, Index element_bytes) {
    out = static_cast<std::byte*>(out) + rows * pitch * element_bytes;
    if (residual != nullptr) residual += rows * residual_pitch;
  }

  /// Starts to fetch what `put` will touch.
  NNRT_INLINE void prefetch(Index row, Index column) const {
    cpu::prefetch<true>(static_cast<float*>(out), row * pitch + column);
    if (residual != nullptr) cpu::prefetch(residual, row * residual_pitch + column);
  }

  /// What the sums of `count` columns start from.
  NNRT_INLINE Floats start(Index column, Index count) const { return bias ? load(bias + column, count) : Floats{}; }

  NNRT_INLINE void put(Index row, Index column, Floats sum, Index count) const {
    if (residual != nullptr) sum += load(residual + row * residual_pitch + column, count);
    store(static_cast<float*>(out) + row * pitch + column, at_most(at_least(sum, splat(low)), splat(high)), count);
  }
  NNRT_INLINE void put(Index row, Index column, Ints sum, Index) const {
    store(static_cast<std::int32_t*>(out) + row * pitch + column, sum);
  }
};

/// The start of a product's epilogue that needs no interpreter. Any step may be absent, but for the requantisation:
///
///     floats    result -> + bias -> + residual -> max -> min
///     integers  result -> + bias -> requantize -> + zero point -> max -> min
class Head {
 public:
  Head(const Preparation<Cpu>& preparation, const Task& task) : rest_(task) {
    const auto result = std::ranges::find(task.epilogue, Fn::result, &Term::fn);
    if (result == task.epilogue.end() || std::ranges::count(task.epilogue, Fn::result, &Term::fn) > 1) return;
    end_ = result - task.epilogue.begin();
    if (is_float(result->type)) {
      match_real(task);
    } else if (result->type != i32 || !match_integer(preparation, task)) {
      return;
    }
    rest_.epilogue[end_].fn = Fn::result;
  }

  /// The task with what is left of its epilogue.
  const Task& rest() const { return rest_; }

  /// `memory` as the place for unfinished sums. Integers are stored as whole vectors.
  static Matrix spare(void* memory, DType type, Index columns) {
    return {memory, type, type == f32 ? columns : round_up(columns, lanes)};
  }

  /// Where the sums of the tile at `row` and `column` go: to the output if that finishes them, or else to `spare`.
  NNRT_INLINE Sink sink(const Epilogue& epilogue, Index row, Index column, const Matrix& spare) const {
    if (spare.dtype != f32) return {spare.data, spare.pitch};
    Sink sink{spare.data, spare.pitch, nullptr, nullptr, 0, low_.as<float>(), high_.as<float>()};
    const auto floats = [&](const Operand& operand) {
      return reinterpret_cast<float*>(operand.data) + row * operand.rows.stride() + column;
    };
    if (finishes(epilogue)) {
      sink.out = floats(epilogue.output());
      sink.pitch = epilogue.output().rows.stride();
    }
    if (bias_.side >= 0) sink.bias = floats(epilogue.side(bias_.side));
    if (residual_ >= 0) {
      sink.residual = floats(epilogue.side(residual_));
      sink.residual_pitch = epilogue.side(residual_).rows.stride();
    }
    return sink;
  }

  /// Does all that is left once a kernel has filled the sink of `tile`.
  NNRT_INLINE void finish(const Epilogue& epilogue, const Tile& tile, const Matrix& spare) const {
    if (spare.dtype == f32 && finishes(epilogue)) return;
    if (requantize_ != nullptr) {
      const Operand& output = epilogue.output();
      const bool to_bytes = epilogue.is_plain() && (output.dtype == i8 || output.dtype == u8);
      (this->*requantize_)(epilogue, tile, spare, to_bytes ? output.at(tile.row, tile.column) : spare);
      if (to_bytes) return;
    }
    epilogue(tile, spare);
  }

 private:
  /// One number for each column: a side operand, or else a constant.
  struct PerColumn {
    int side = -1;
    std::int32_t value = 0;

    NNRT_INLINE Ints at(const Epilogue& epilogue, Index column, Index count) const {
      return side < 0 ? splat(value)
                      : load(reinterpret_cast<const std::int32_t*>(epilogue.side(side).data) + column, count);
    }
  };

  static bool finishes(const Epilogue& epilogue) { return epilogue.is_plain() && epilogue.output().dtype == f32; }

  /// The index of the one term that reads the end of the head, if there is just one.
  std::optional<std::size_t> only_user(const Task& task) const {
    std::optional<std::size_t> user;
    for (std::size_t i = end_ + 1; i < task.epilogue.size(); ++i) {
      const Term& term = task.epilogue[i];
      for (int k = 0; k < function_of(term.fn).arity; ++k) {
        if (term.args[k] == end_ && std::exchange(user, i)) return std::nullopt;
      }
    }
    return user;
  }

  /// Extends the head by a call of the commutative `fn`, if that is next and `accept` takes its other argument.
  template <class Accept>
  void take(const Task& task, Fn fn, Accept accept) {
    const auto user = only_user(task);
    if (!user || task.epilogue[*user].fn != fn) return;
    const auto& args = task.epilogue[*user].args;
    if (accept(task.epilogue[args[args[0] == end_ ? 1 : 0]])) end_ = *user;
  }

  /// Whether `term` is a side operand that kernels can load: dense rows in the compute type, with one pitch.
  static bool has_rows(const Task& task, const Term& term) {
    if (term.fn != Fn::operand) return false;
    const Operand side(task.sides[term.args[0]]);
    return side.dtype == compute_type(term.type) && side.stride == 1 && side.rows.single();
  }

  static bool per_column(const Task& task, const Term& term, PerColumn& found) {
    if (term.fn == Fn::constant && term.type == i32) {
      found.value = term.value.as<std::int32_t>();
    } else if (has_rows(task, term) && Operand(task.sides[term.args[0]]).rows.stride() == 0) {
      found.side = term.args[0];
    } else {
      return false;
    }
    return true;
  }

  void take_constant(const Task& task, Fn fn, Scalar& found) {
    take(task, fn, [&](const Term& term) {
      const bool number = term.fn == Fn::constant && term.value.real == term.value.real;
      if (number) found = term.value;
      return number;
    });
  }

  void match_real(const Task& task) {
    take(task, Fn::add, [&](const Term& term) { return per_column(task, term, bias_); });
    take(task, Fn::add, [&](const Term& term) {
      if (has_rows(task, term)) residual_ = term.args[0];
      return residual_ >= 0;
    });
    take_constant(task, Fn::max, low_);
    take_constant(task, Fn::min, high_);
  }

  /// Whether every multiplier and shift is known now, and `shrinks`.
  bool all_shrink(const Preparation<Cpu>& preparation, const Task& task) const {
    const auto all = [&](const PerColumn& numbers, auto test) {
      if (numbers.side < 0) return test(numbers.value);
      const std::size_t operand = task.inputs.size() + numbers.side;
      return task.constant[operand] && std::ranges::all_of(preparation.constant(operand).values<std::int32_t>(), test);
    };
    return all(multiplier_, [](std::int32_t multiplier) { return shrinks(multiplier, -1); }) &&
           all(shift_, [](std::int32_t shift) { return shrinks(0, shift); });
  }

  template <Fn Rounding>
  void choose_loop(bool shrinking) {
    requantize_ = shrinking ? &Head::requantize<Requantizer<Rounding, true>> : &Head::requantize<Requantizer<Rounding>>;
  }

  bool match_integer(const Preparation<Cpu>& preparation, const Task& task) {
    take(task, Fn::add, [&](const Term& term) { return per_column(task, term, bias_); });
    const auto user = only_user(task);
    if (!user) return false;
    const Term& call = task.epilogue[*user];
    if (call.fn < Fn::requantize || call.fn > Fn::requantize_even ||
        !per_column(task, task.epilogue[call.args[1]], multiplier_) ||
        !per_column(task, task.epilogue[call.args[2]], shift_)) {
      return false;
    }
    const bool shrinking = all_shrink(preparation, task);
    if (call.fn == Fn::requantize) choose_loop<Fn::requantize>(shrinking);
    if (call.fn == Fn::requantize_up) choose_loop<Fn::requantize_up>(shrinking);
    if (call.fn == Fn::requantize_even) choose_loop<Fn::requantize_even>(shrinking);
    end_ = *user;
    low_ = INT32_MIN;
    high_ = INT32_MAX;
    take_constant(task, Fn::add, zero_);
    take_constant(task, Fn::max, low_);
    take_constant(task, Fn::min, high_);
    return true;
  }

  template <class Scale>
  void requantize(const Epilogue& epilogue, const Tile& tile, const Matrix& sums, const Matrix& out) const {
    const Index rows = tile.rows;
    const Index sums_pitch = sums.pitch;
    const Index out_pitch = out.pitch;
    const Ints zero = splat(zero_.as<std::int32_t>());
    const Ints low = splat(low_.as<std::int32_t>());
    const Ints high = splat(high_.as<std::int32_t>());
    for (Index i = 0; i < tile.columns; i += lanes) {
      const Index count = lanes_for(tile.columns - i);
      const Ints bias = bias_.at(epilogue, tile.column + i, count);
      const Scale scale(multiplier_.at(epilogue, tile.column + i, count), shift_.at(epilogue, tile.column + i, count));
      const std::int32_t* from = sums.row<std::int32_t>(0) + i;
      const auto value = [&](Index row) {
        return smaller(larger(plus(scale(plus(load_as<Ints>(from + row * sums_pitch), bias)), zero), low), high);
      };
      if (out.dtype == i32) {
        std::int32_t* to = out.row<std::int32_t>(0) + i;
        for (Index row = 0; row < rows; ++row) store(to + row * out_pitch, value(row));
      } else {
        std::uint8_t* to = out.row<std::uint8_t>(0) + i;
        for (Index row = 0; row < rows; ++row) store(to + row * out_pitch, value(row), count);
      }
    }
  }
  using Requantize = void (Head::*)(const Epilogue&, const Tile&, const Matrix&, const Matrix&) const;

  Task rest_;
  std::size_t end_ = 0;  ///< the head's last term
  PerColumn bias_;
  PerColumn multiplier_;
  PerColumn shift_;
  int residual_ = -1;
  Scalar zero_;
  Scalar low_ = -infinity;
  Scalar high_ = infinity;
  Requantize requantize_ = nullptr;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
