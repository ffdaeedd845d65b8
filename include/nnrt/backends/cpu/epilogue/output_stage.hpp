#pragma once

// Runs the steps that split_epilogue.hpp finds, and passes the result on to the rest of the epilogue.
//
// A kernel fills a `Sink` with one tile of sums. Where they go from there depends on what is left to do:
//
//     floats, nothing left      kernel ----------------------------------------> output
//     floats, more to do        kernel -> spare tile ---------------> epilogue -> output
//     integers, to bytes        kernel -> spare tile -> requantize -------------> output
//     integers, more to do      kernel -> spare tile -> requantize -> epilogue -> output
//
// Integers that become floats go the same two ways, through `dequantize`. Requantised bytes pass through the steps
// of byte_steps.hpp on their way. Where a `Narrowing` applies, the kernel requantises and stores bytes, straight to
// the output if nothing is left to do.
//
// The spare tile is a small buffer on the kernel's stack, so it stays in the first-level cache.

#include <bit>
#include <optional>

#include "nnrt/backends/cpu/epilogue/sink.hpp"
#include "nnrt/backends/cpu/epilogue/split_epilogue.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

class OutputStage {
 public:
  explicit OutputStage(const StageSteps& steps) : steps_(steps) {
    if (steps.requantize) {
      steps.requantize->choose([this]<class Scale>(std::type_identity<Scale>) {
        requantize_ = &OutputStage::requantize<Scale>;
        fill_strip_ = &OutputStage::fill_strip<Scale>;
      });
    }
  }

  /// `memory` as a spare tile. Kernels store integers as whole vectors, so their rows are rounded up.
  static Matrix spare(void* memory, DType type, Index columns) {
    return {memory, type, type == f32 ? columns : round_up(columns, lanes)};
  }

  /// Where the sums of the tile at `row` and `column` go: to the output if that finishes them, or else to `spare`.
  NNRT_INLINE Sink sink(const Epilogue& epilogue, Index row, Index column, const Matrix& spare) const {
    Sink sink{spare.data, spare.pitch};
    if (requantize_ != nullptr) {
      sink.integer_bias = steps_.bias.value;
      if (steps_.bias.side >= 0)
        sink.integer_biases = reinterpret_cast<const std::int32_t*>(epilogue.side(steps_.bias.side).data) + column;
    }
    if (spare.dtype != f32) return sink;
    sink.low = steps_.low.as<float>();
    sink.high = steps_.high.as<float>();
    const auto floats = [&](const BoundView& operand) {
      return reinterpret_cast<float*>(operand.data) + row * operand.rows.stride() + column;
    };
    if (finishes(epilogue)) {
      sink.out = floats(epilogue.output());
      sink.pitch = epilogue.output().rows.stride();
    }
    if (steps_.bias.side >= 0) sink.bias = floats(epilogue.side(steps_.bias.side));
    if (steps_.residual >= 0) {
      sink.residual = floats(epilogue.side(steps_.residual));
      sink.residual_pitch = epilogue.side(steps_.residual).rows.stride();
    }
    if (steps_.activation != Fn::prelu) {
      sink.curve = steps_.activation;
    } else {
      sink.slope = std::bit_cast<float>(steps_.slope.value);
      if (steps_.slope.side >= 0) sink.slopes = floats(epilogue.side(steps_.slope.side));
    }
    return sink;
  }

  /// Has the kernel of `sink` requantise its sums itself, if `tile` allows that.
  NNRT_INLINE void narrow(const Epilogue& epilogue, const Tile& tile, Sink& sink) const {
    if (!steps_.narrowing || tile.column % lanes != 0 || tile.columns % lanes != 0) return;
    sink.narrowing = &*steps_.narrowing;
    sink.first_column = tile.column;
    if (!ends_in_bytes(epilogue) || !steps_.byte_steps.empty()) return;
    const Matrix out = epilogue.output().at(tile.row, tile.column);
    sink.out = out.data;
    sink.pitch = out.pitch;
  }

  /// `finish` for a sink that narrows.
  NNRT_INLINE void finish_bytes(const Epilogue& epilogue, const Tile& tile, const Matrix& spare) const {
    const Matrix bytes(spare.data, steps_.narrowing->type(), spare.pitch);
    if (!steps_.byte_steps.empty()) return finish_with_byte_steps(epilogue, tile, bytes);
    if (!ends_in_bytes(epilogue)) epilogue(tile, bytes);
  }

  /// Does all that is left once a kernel has filled the sink of `tile`.
  NNRT_INLINE void finish(const Epilogue& epilogue, const Tile& tile, const Matrix& spare) const {
    if (spare.dtype == f32 && finishes(epilogue)) return;
    if (steps_.dequantizes) {
      const Matrix floats(spare.data, f32, spare.pitch);
      dequantize(epilogue, tile, spare, finishes(epilogue) ? epilogue.output().at(tile.row, tile.column) : floats);
      return finishes(epilogue) ? void() : epilogue(tile, floats);
    }
    if (requantize_ != nullptr) {
      if (!steps_.byte_steps.empty()) return finish_with_byte_steps(epilogue, tile, spare);
      const bool finished = ends_in_bytes(epilogue);
      (this->*requantize_)(epilogue, tile, spare, finished ? epilogue.output().at(tile.row, tile.column) : spare);
      if (finished) return;
    }
    epilogue(tile, spare);
  }

 private:
  /// Whether float sums are final once the sink has stored them.
  static bool finishes(const Epilogue& epilogue) { return epilogue.is_plain() && epilogue.output().dtype == f32; }

  /// Whether the stage's bytes are the output's.
  static bool ends_in_bytes(const Epilogue& epilogue) {
    return epilogue.is_plain() && (epilogue.output().dtype == i8 || epilogue.output().dtype == u8);
  }

  NNRT_INLINE static Ints numbers(const PerColumn& source, const Epilogue& epilogue, Index column, Index count) {
    if (source.side < 0) return splat(source.value);
    return load(reinterpret_cast<const std::int32_t*>(epilogue.side(source.side).data) + column, count);
  }

  /// Goes down each vector of columns in turn, so that the columns' constants stay in registers. `out` may be `sums`.
  template <class Scale>
  void requantize(const Epilogue& epilogue, const Tile& tile, const Matrix& sums, const Matrix& out) const {
    const Index rows = tile.rows;
    const Index sums_pitch = sums.pitch;
    const Index out_pitch = out.pitch;
    const Ints zero = splat(steps_.zero_point.as<std::int32_t>());
    const Ints low = splat(steps_.low.as<std::int32_t>());
    const Ints high = splat(steps_.high.as<std::int32_t>());
    const ByteClamp clamp = steps_.clamp.value_or(ByteClamp());
    const bool saturates = steps_.clamp && out.dtype != i32 && tile.columns >= lanes;
    for (Index next = 0; next < tile.columns; next += lanes) {
      // For bytes, a last vector that is not whole moves back to overlap the one before.
      const Index i = saturates ? std::min(next, tile.columns - lanes) : next;
      const Index count = lanes_for(tile.columns - i);
      const Scale scale(numbers(steps_.multiplier, epilogue, tile.column + i, count),
                        numbers(steps_.shift, epilogue, tile.column + i, count));
      const std::int32_t* from = sums.row<std::int32_t>(0) + i;
      const auto scaled = [&](Index row) __attribute__((always_inline)) {
        return scale(load_as<Ints>(from + row * sums_pitch));
      };
      const auto value = [&](Index row) __attribute__((always_inline)) {
        return smaller(larger(plus(scaled(row), zero), low), high);
      };
      if (out.dtype == i32) {
        std::int32_t* to = out.row<std::int32_t>(0) + i;
        for (Index row = 0; row < rows; ++row) store(to + row * out_pitch, value(row));
        continue;
      }
      std::uint8_t* to = out.row<std::uint8_t>(0) + i;
      Index row = 0;
      for (; saturates && row + 4 <= rows; row += 4) {
        store_rows<1>(clamp(scaled(row), scaled(row + 1), scaled(row + 2), scaled(row + 3)), to + row * out_pitch,
                      out_pitch, 4);
      }
      for (; row < rows; ++row) store(to + row * out_pitch, value(row), count);
    }
  }

  /// `finish` for a stage that has steps on bytes. `sums` may be bytes already.
  void finish_with_byte_steps(const Epilogue& epilogue, const Tile& tile, const Matrix& sums) const {
    const bool finished = ends_in_bytes(epilogue);
    // Bytes that are not finished take the place of their row's first sums.
    const Matrix out = finished ? epilogue.output().at(tile.row, tile.column)
                                : Matrix(sums.data, steps_.byte_type, sums.pitch * size_of(sums.dtype));
    for (Index column = 0; column < tile.columns; column += lanes) {
      for (Index row = 0; row < tile.rows; row += ByteStrip::max_rows) {
        ByteStrip strip({tile.row + row, tile.column + column, std::min(ByteStrip::max_rows, tile.rows - row),
                         lanes_for(tile.columns - column)});
        if (sums.dtype == i32) {
          (this->*fill_strip_)(epilogue, sums.from(row, column), strip);
        } else {
          strip.load_from(sums.from(row, column));
        }
        for (const ByteStep& step : steps_.byte_steps) step(strip, epilogue);
        strip.store_in(out.from(row, column));
      }
    }
    if (!finished) epilogue(tile, out);
  }

  template <class Scale>
  void fill_strip(const Epilogue& epilogue, const Matrix& sums, ByteStrip& strip) const {
    const Scale scale(numbers(steps_.multiplier, epilogue, strip.place.column, strip.place.columns),
                      numbers(steps_.shift, epilogue, strip.place.column, strip.place.columns));
    const ByteClamp clamp = steps_.clamp.value_or(ByteClamp());
    strip.for_each_vector<std::int32_t>(
        sums, [&](Bytes & vector, auto*... rows)
                  __attribute__((always_inline)) { vector = clamp(scale(load_as<Ints>(rows))...); });
  }

  /// Like `requantize`. An absent bias is -0, which changes no sum.
  void dequantize(const Epilogue& epilogue, const Tile& tile, const Matrix& sums, const Matrix& out) const {
    for (Index i = 0; i < tile.columns; i += lanes) {
      const Index count = lanes_for(tile.columns - i);
      const auto floats = [&](const PerColumn& source, float absent) {
        return source.side < 0 ? splat(absent) : Floats(numbers(source, epilogue, tile.column + i, count));
      };
      const Ints offset = numbers(steps_.offset, epilogue, tile.column + i, count);
      const Floats scale = floats(steps_.scale, 1);
      const Floats bias = floats(steps_.bias, -0.0F);
      for (Index row = 0; row < tile.rows; ++row) {
        const Ints sum = minus(load_as<Ints>(sums.row<std::int32_t>(row) + i), offset);
        store(out.row<float>(row) + i, multiply_add(__builtin_convertvector(sum, Floats), scale, bias), count);
      }
    }
  }

  StageSteps steps_;
  void (OutputStage::*requantize_)(const Epilogue&, const Tile&, const Matrix&, const Matrix&) const = nullptr;
  void (OutputStage::*fill_strip_)(const Epilogue&, const Matrix&, ByteStrip&) const = nullptr;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
