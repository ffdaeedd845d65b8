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
// Integers that become floats go the same two ways, through `dequantize`.
//
// The spare tile is a small buffer on the kernel's stack, so it stays in the first-level cache.

#include <bit>
#include <optional>

#include "nnrt/backends/cpu/epilogue/sink.hpp"
#include "nnrt/backends/cpu/epilogue/split_epilogue.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Adds the zero point to four vectors at once, and clamps them as one vector of signed bytes. Results above 127 are
/// moved down by 128 for that, and moved back afterwards.
struct ByteClamp {
  std::int16_t zero = 0;
  Bytes low = {};
  Bytes high = {};
  Bytes moved = {};

  /// Nothing unless bytes can hold the results.
  static std::optional<ByteClamp> of(const StageSteps& steps) {
    const Bounds bounds{steps.low.integer, steps.high.integer};
    const bool may_wrap = !steps.requantize || !steps.requantize->shrinks || std::abs(steps.zero_point.integer) > 255;
    if (may_wrap || !(bounds.fit(i8) || bounds.fit(u8))) return std::nullopt;
    const Index moved = bounds.fit(i8) ? 0 : -128;
    const auto each = [](Index value) { return Bytes{} + static_cast<std::int8_t>(value); };
    return ByteClamp{static_cast<std::int16_t>(steps.zero_point.integer + moved), each(bounds.low + moved),
                     each(bounds.high + moved), each(moved)};
  }

  NNRT_INLINE void store_rows(std::uint8_t* to, Index pitch, Ints a, Ints b, Ints c, Ints d) const {
    const Bytes rows = smaller(larger(saturated(a, b, c, d, zero), low), high) ^ moved;
    NNRT_UNROLL for (int row = 0; row < 4; ++row)
        std::memcpy(to + row * pitch, reinterpret_cast<const std::byte*>(&rows) + row * lanes, lanes);
  }
};

class OutputStage {
 public:
  explicit OutputStage(const StageSteps& steps) : steps_(steps) {
    if (steps.requantize) {
      requantize_ = steps.requantize->choose(
          []<class Scale>(std::type_identity<Scale>) { return &OutputStage::requantize<Scale>; });
    }
    bytes_ = ByteClamp::of(steps);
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

  /// Does all that is left once a kernel has filled the sink of `tile`.
  NNRT_INLINE void finish(const Epilogue& epilogue, const Tile& tile, const Matrix& spare) const {
    if (spare.dtype == f32 && finishes(epilogue)) return;
    if (steps_.dequantizes) {
      const Matrix floats(spare.data, f32, spare.pitch);
      dequantize(epilogue, tile, spare, finishes(epilogue) ? epilogue.output().at(tile.row, tile.column) : floats);
      return finishes(epilogue) ? void() : epilogue(tile, floats);
    }
    if (requantize_ != nullptr) {
      const BoundView& output = epilogue.output();
      const bool to_bytes = epilogue.is_plain() && (output.dtype == i8 || output.dtype == u8);
      (this->*requantize_)(epilogue, tile, spare, to_bytes ? output.at(tile.row, tile.column) : spare);
      if (to_bytes) return;
    }
    epilogue(tile, spare);
  }

 private:
  /// Whether float sums are final once the sink has stored them.
  static bool finishes(const Epilogue& epilogue) { return epilogue.is_plain() && epilogue.output().dtype == f32; }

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
    const bool saturates = bytes_ && out.dtype != i32 && tile.columns >= lanes;
    const ByteClamp bytes = bytes_.value_or(ByteClamp());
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
      for (; saturates && row + 4 <= rows; row += 4)
        bytes.store_rows(to + row * out_pitch, out_pitch, scaled(row), scaled(row + 1), scaled(row + 2),
                         scaled(row + 3));
      for (; row < rows; ++row) store(to + row * out_pitch, value(row), count);
    }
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
  std::optional<ByteClamp> bytes_;
  void (OutputStage::*requantize_)(const Epilogue&, const Tile&, const Matrix&, const Matrix&) const = nullptr;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
