#pragma once

// Runs a task's epilogue on the results of its primitive, and stores them in the output.

#include <algorithm>
#include <span>
#include <vector>

#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/backends/cpu/device/threads.hpp"
#include "nnrt/backends/cpu/epilogue/interpreter.hpp"
#include "nnrt/backends/cpu/kernels/copy.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// A part of a task's output, whose last axis gives the columns and whose other axes give the rows.
struct Tile {
  Index row, column, rows, columns;
};

/// A view and its address, seen as rows and columns.
struct BoundView {
  explicit BoundView(const View& view)
      : dtype(view.dtype), rows(view, 0, view.shape.rank() - 1), stride(view.columns() == 1 ? 1 : view.strides[-1]) {}

  Matrix at(Index row, Index column) const { return from(rows.offset(row), column); }
  Matrix from(Index row_offset, Index column) const {
    return {data + (row_offset + column * stride) * size_of(dtype), dtype, rows.stride(), stride};
  }

  /// Calls `f(matrix, first row, count)` on the rows of `tile`, in the fewest groups whose rows are evenly spaced.
  template <class F>
  void for_each_part(const Tile& tile, F f) const {
    rows.for_each(tile.row, tile.rows,
                  [&](Index first, Index count, Index offset) { f(from(offset, tile.column), first, count); });
  }

  /// The address of `tile` if it is one dense run of `type`; otherwise null.
  std::byte* dense(const Tile& tile, DType type) const {
    if (type != dtype || rows.length(tile.row, tile.rows) < tile.rows) return nullptr;
    const Matrix matrix = at(tile.row, tile.column);
    return matrix.dense(tile.rows, tile.columns) ? matrix.data : nullptr;
  }

  std::byte* data = nullptr;
  DType dtype;
  Runs rows;
  Index stride;
};

/// Passes a primitive's results through the task's expression, and stores them in the output. The results may have any
/// type, and come in tiles of any size.
///
/// A tile is cut into blocks that the interpreter can hold. Operands that are dense and already in their compute type
/// are read in place, and others are first copied into the interpreter's memory. The last step writes straight to the
/// output if that is dense too.
class Epilogue {
 public:
  explicit Epilogue(const Task& task)
      : interpreter_(task.epilogue.empty() ? std::vector{Term{Fn::result, task.output.dtype}} : task.epilogue),
        sides_(task.sides.begin(), task.sides.end()),
        output_(task.output),
        columns_(task.output.columns()),
        cycles_(1 + std::ssize(task.epilogue) / 8) {}

  void bind(const Bindings<Cpu>& bindings) {
    const auto addresses = bindings.operands.last(sides_.size());
    for (std::size_t i = 0; i < sides_.size(); ++i) sides_[i].data = Cpu::Device::pointer(addresses[i]);
    output_.data = Cpu::Device::pointer(bindings.output);
  }

  const BoundView& side(std::size_t index) const { return sides_[index]; }
  const BoundView& output() const { return output_; }
  /// Whether the expression is empty, so that results are only converted to the output's type.
  bool is_plain() const { return interpreter_.last().fn == Fn::result; }
  /// A rough cost of one element.
  Index cycles() const { return cycles_; }

  /// Finishes one tile of the output from `results`, whose first element belongs to the tile's corner.
  void operator()(const Tile& tile, const Matrix& results) const {
    if (is_plain()) return write(tile, results);
    if (interpreter_.is_copy()) {
      return sides_[interpreter_.last().args[0]].for_each_part(tile, [&](const Matrix& part, Index first, Index count) {
        write({tile.row + first, tile.column, count, tile.columns}, part);
      });
    }
    // Long rows are taken one at a time. Part of a single row is dense, so operands can be read in place.
    const Index width = std::min(tile.columns, interpreter_.block());
    const Index height = width >= 256 ? 1 : interpreter_.block() / width;
    for (Index row = 0; row < tile.rows; row += height) {
      for (Index column = 0; column < tile.columns; column += width) {
        run({tile.row + row, tile.column + column, std::min(height, tile.rows - row),
             std::min(width, tile.columns - column)},
            results.from(row, column));
      }
    }
  }

  /// Finishes `count` dense results. The first belongs to element `first` of the output, counted in row-major order.
  void flat(Index first, Index count, const void* results, DType type) const {
    for (Index done = 0; done < count;) {
      const Index column = (first + done) % columns_;
      const Index width = std::min(columns_ - column, count - done);
      const Index height = width == columns_ ? (count - done) / width : 1;
      (*this)({(first + done) / columns_, column, height, width}, Matrix(results, type, width).from(0, done));
      done += height * width;
    }
  }

 private:
  void write(const Tile& tile, const Matrix& values) const {
    output_.for_each_part(tile, [&](const Matrix& part, Index first, Index count) {
      copy(values.from(first, 0), part, count, tile.columns);
    });
  }

  /// Interprets one block. The interpreter reads and writes whole vectors, so it may use a tensor's memory in place
  /// only if the block is a whole number of them.
  void run(const Tile& tile, const Matrix& results) const {
    alignas(64) std::byte memory[Interpreter::memory_bytes];
    const Index count = tile.rows * tile.columns;
    const bool whole = count % lanes == 0;
    const DType type = compute_type(interpreter_.last().type);
    std::byte* direct = whole ? output_.dense(tile, type) : nullptr;
    const void* values = interpreter_.run(count, memory, direct, [&](const Term& term, std::byte* slot) {
      if (term.fn == Fn::look_up) return sides_[term.args[1]].data;
      const Matrix block(slot, compute_type(term.type), tile.columns);
      if (term.fn == Fn::result) {
        if (whole && results.dtype == block.dtype && results.dense(tile.rows, tile.columns)) return results.data;
        copy(results, block, tile.rows, tile.columns);
        return slot;
      }
      const BoundView& side = sides_[term.args[0]];
      if (std::byte* in_place = whole ? side.dense(tile, block.dtype) : nullptr) return in_place;
      side.for_each_part(tile, [&](const Matrix& part, Index first, Index rows) {
        copy(part, block.from(first, 0), rows, tile.columns);
      });
      return slot;
    });
    if (direct == nullptr) write(tile, {values, type, tile.columns});
  }

  Interpreter interpreter_;
  std::vector<BoundView> sides_;
  BoundView output_;
  Index columns_;
  Index cycles_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
