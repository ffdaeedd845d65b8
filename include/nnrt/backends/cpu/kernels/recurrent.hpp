// RNN, GRU and LSTM on the CPU.
//
// The rows of a batch and the directions do not depend on each other. So the work is cut into jobs of one direction and
// a few rows, and a job goes through the whole sequence: in each step one small product, and then the cell for each
// row. Threads share the jobs, or if there is only one, the columns of its products.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "nnrt/backends/cpu/kernels/packing.hpp"
#include "nnrt/backends/cpu/kernels/recurrent_cells.hpp"
#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// A few rows times some columns of a constant operand [directions, depth, columns].
class StepProduct {
 public:
  StepProduct(Preparation<Cpu>& preparation, const Task& task, std::size_t operand, Index first, Index columns,
              std::int32_t zero)
      : arithmetic_(arithmetic_for(task.inputs[operand], zero)),
        panels_(arithmetic_, matrices_of(task.inputs[operand].type(), columns), 1, task.inputs[operand].shape[1]),
        packed_(preparation.packed(
            operand, text("steps ", first, " ", columns, " ", panels_.form()), [&](const Tensor& weights) {
              Tensor packed = Tensor::uninitialized({u8, {panels_.bytes()}});
              panels_.pack(preparation.device().team(), weights.data().get() + first * size_of(weights.dtype()),
                           packed.data().get());
              return packed;
            })) {}

  /// Sums are 4 bytes wide. Each row of them, and of `left`, needs room for whole vectors. `backwards` takes the panels
  /// from the last: in every second step, that starts with the weights that are still in the cache.
  void operator()(Team& team, Index direction, const Matrix& left, Index rows, const Matrix& sums,
                  bool backwards) const {
    const Index panel_bytes = panels_.width() * panels_.column_bytes();
    const auto flip_rows = [&] {
      for (Index row = 0; row < rows; ++row)
        arithmetic_.flip(left.from(row, 0).data, round_up(4 * panels_.steps(), vector_bytes));
    };
    flip_rows();
    team.split(panels_.count(), panel_bytes / 32 * ceil_div(rows, 2), [&](Index first, Index last, int) {
      const Index whole_row = 0;
      const std::int32_t starts[tile_rows] = {};
      const std::byte* pointers[tile_rows];
      MicroTask task{pointers, 0, 0, {&whole_row, 1}, panels_.steps(), nullptr, 0, starts};
      for (Index i = first; i < last; ++i) {
        const Index panel = backwards ? first + last - 1 - i : i;
        const Index column = panel * panels_.width();
        task.columns = std::min(panels_.width(), panels_.columns() - column);
        task.panel = packed_.get() + direction * panels_.matrix_bytes() + panel * panel_bytes;
        for (Index row = 0; row < rows; row += tile_rows) {
          task.row_count = std::min<Index>(tile_rows, rows - row);
          for (Index r = 0; r < tile_rows; ++r) pointers[r] = left.from(std::min(row + r, rows - 1), 0).data;
          arithmetic_.kernel(task.row_count, task.columns)(task, {sums.from(row, column).data, sums.pitch});
        }
      }
    });
    flip_rows();
  }

 private:
  static Arithmetic arithmetic_for(const View& weights, std::int32_t zero) {
    op::MatMul product;
    product.input_zero = zero;
    return {product, {{weights, weights}, {}, {}, {}, {}}};
  }

  static RightMatrices matrices_of(const TensorType& type, Index columns) {
    const auto& [dtype, shape] = type;
    return {dtype, Runs(View{dtype, {shape[0]}, {shape[1] * shape[2]}}), shape[2], Runs(View{dtype, {columns}, {1}})};
  }

  Arithmetic arithmetic_;
  Panels panels_;
  Cpu::Buffer packed_;
};

class Recurrent : public WorkloadBase {
  using Input = op::Recurrent::Input;

 public:
  static Message refuses(const Cpu::Device&, const op::Recurrent&, const Task& task) {
    return task.constant[Input::weights] && task.constant[Input::projection]
               ? Message{}
               : Message::of("its weights are not constant");
  }

  Recurrent(Preparation<Cpu>& preparation, const op::Recurrent& op, const Task& task)
      : WorkloadBase(task),
        op_(op),
        n_(op, task.inputs[Input::sums].shape, task.inputs[Input::projection].shape),
        recurrent_(preparation, task, Input::weights, 0, resets_first() ? 2 * n_.units : n_.columns,
                   op.integers.output.zero),
        job_rows_(std::clamp<Index>(
            round_up(ceil_div(n_.batch * n_.directions, preparation.device().threads()), tile_rows), 1, 4 * tile_rows)),
        pitch_(round_up(n_.vector, lanes) + lanes),
        buffers_(reserve(buffer_count * job_rows_ * pitch_ * 4, preparation.device().threads())) {
    if (resets_first()) second_.emplace(preparation, task, Input::weights, 2 * n_.units, n_.units, 0);
    if (n_.projects) second_.emplace(preparation, task, Input::projection, 0, n_.outputs, op.integers.hidden.zero);
  }

  void enqueue(Cpu::Device& device) const {
    Team& team = device.team();
    const Index cycles = n_.steps * n_.columns * (n_.outputs / lanes + 4);
    team.split(ceil_div(n_.batch, job_rows_) * n_.directions, cycles, [&](Index first, Index last, int thread) {
      for (Index i = first; i < last; ++i) {
        const Index row = i / n_.directions * job_rows_;
        const Job job{team, i % n_.directions, row, std::min(job_rows_, n_.batch - row), scratch(buffers_, thread)};
        op_.cell == op::Recurrent::integer_lstm ? run<IntegerCell>(job) : run<FloatCell>(job);
      }
    });
  }

 private:
  /// A job's working memory. Each is `job_rows_` rows of `pitch_` words.
  enum Buffer : std::uint8_t { sums_buffer, output_buffer, cell_buffer, hidden_buffer, buffer_count };

  struct Job {
    Team& team;
    Index direction;
    Index first_row;
    Index rows;
    std::byte* memory;
  };

  bool resets_first() const { return op_.cell == op::Recurrent::gru && !op_.reset_after; }

  Matrix buffer(const Job& job, Buffer which) const {
    return {job.memory + which * job_rows_ * pitch_ * 4, i32, pitch_};
  }

  template <class T>
  T* row_of(const Job& job, Buffer which, Index row) const {
    return reinterpret_cast<T*>(buffer(job, which).from(row, 0).data);
  }

  /// Where a row's entry for one time lies in a tensor [times, batch, directions, `size`].
  Index offset(const Job& job, Index time, Index row, Index size) const {
    return ((time * n_.batch + job.first_row + row) * n_.directions + job.direction) * size;
  }

  template <class Cell>
  void run(const Job& job) const {
    using Number = typename Cell::Number;
    using Output = typename Cell::Output;
    const auto emit = [&](Index time, Index row, const auto* values, Index count) {
      Number* to = reinterpret_cast<Number*>(epilogue().output().data) + offset(job, time, row, n_.width);
      std::fill(std::copy_n(values, count, to), to + n_.width, Number{});
    };

    std::fill_n(job.memory, buffers_.part_bytes, std::byte{});
    for (Index row = 0; row < job.rows; ++row) {
      std::copy_n(input<Number>(Input::state) + offset(job, 0, row, n_.width), n_.outputs,
                  row_of<Output>(job, output_buffer, row));
      std::copy_n(input<Number>(Input::state) + offset(job, 1, row, n_.width), n_.units,
                  row_of<Number>(job, cell_buffer, row));
    }

    const bool reverse = n_.directions == 2 ? job.direction == 1 : op_.reverse;
    for (Index i = 0; i < n_.steps; ++i) {
      const Index time = reverse ? n_.steps - 1 - i : i;
      step<Cell>(job, time);
      for (Index row = 0; row < job.rows; ++row) {
        emit(time, row, row_of<Output>(job, output_buffer, row), is_live(job, row, time) ? n_.outputs : 0);
      }
    }

    for (Index row = 0; row < job.rows; ++row) {
      emit(n_.steps, row, row_of<Output>(job, output_buffer, row), n_.outputs);
      emit(n_.steps + 1, row, row_of<Number>(job, cell_buffer, row), op_.cell >= op::Recurrent::lstm ? n_.units : 0);
    }
  }

  bool is_live(const Job& job, Index row, Index time) const {
    return time < input<std::int32_t>(Input::lengths)[job.first_row + row];
  }

  template <class Cell>
  void step(const Job& job, Index time) const {
    using Sum = typename Cell::Sum;
    using Number = typename Cell::Number;
    using Output = typename Cell::Output;
    const Cell cell(op_, n_, input<Sum>(Input::vectors) + job.direction * 4 * n_.vector,
                    std::same_as<Cell, IntegerCell> ? input(Input::tables) : nullptr);
    const auto multiply = [&](const StepProduct& product, Buffer from, Index column) {
      product(job.team, job.direction, buffer(job, from), job.rows, buffer(job, sums_buffer).from(0, column),
              time % 2 == 1);
    };
    // Calls `f(row, its output, its hidden values)` for each row that has not ended.
    const auto each_row = [&](auto f) {
      for (Index r = 0; r < job.rows; ++r) {
        if (!is_live(job, r, time)) continue;
        f({row_of<Sum>(job, sums_buffer, r), input<Number>(Input::sums) + offset(job, time, r, n_.columns),
           row_of<Number>(job, cell_buffer, r)},
          row_of<Output>(job, output_buffer, r), row_of<Output>(job, hidden_buffer, r));
      }
    };
    using Row = const typename Cell::Row&;

    multiply(recurrent_, output_buffer, 0);
    if (op_.cell >= op::Recurrent::lstm) {
      each_row([&](Row row, Output* output, Output* hidden) { cell.lstm(row, n_.projects ? hidden : output); });
      if (!n_.projects) return;
      multiply(*second_, hidden_buffer, 0);
      each_row([&](Row row, Output* output, Output*) { cell.project(row.sums, output); });
    } else if constexpr (std::same_as<Cell, FloatCell>) {
      if (op_.cell == op::Recurrent::rnn)
        return each_row([&](Row row, float* output, float*) { cell.rnn(row, output); });
      each_row([&](Row row, float* output, float* hidden) {
        cell.gru_gates(row);
        if (resets_first()) cell.gru_reset(row, output, hidden);
      });
      if (resets_first()) multiply(*second_, hidden_buffer, 2 * n_.units);
      each_row([&](Row row, float* output, float*) { cell.gru_output(row, output); });
    }
  }

  op::Recurrent op_;
  op::Recurrent::Sizes n_;
  StepProduct recurrent_;
  std::optional<StepProduct> second_;  ///< the projection, or the candidate's weights where the reset gate comes first
  Index job_rows_;
  Index pitch_;
  ScratchRegion buffers_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
