#pragma once

#include "nnrt/backends/cpu/kernels/matrix.hpp"

// Windows and reductions are written once, for a reader: a way to load and store some neighbouring elements as one
// value.

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Floats as f32, and bytes as i32.
template <class T>
struct VectorReader {
  using Value = VectorOf<T>;
  using Number = std::conditional_t<std::same_as<T, float>, float, std::int32_t>;
  static constexpr Index width = lanes;

  NNRT_INLINE Value read(Index index, Index count) const {
    return load(reinterpret_cast<const T*>(data) + index, count);
  }
  static NNRT_INLINE void write(Number* to, Value value, Index count) { store(to, value, count); }
  static NNRT_INLINE Value repeat(Number number) { return splat(number); }

  const std::byte* data;
};

/// Any integer, one at a time, as i64.
struct WideReader {
  using Value = Index;
  using Number = Index;
  static constexpr Index width = 1;

  __attribute__((noinline)) Value read(Index index, Index) const { return integer_at(data, dtype, index); }
  static void write(Number* to, Value value, Index) { *to = value; }
  static Value repeat(Number number) { return number; }

  const std::byte* data;
  DType dtype;
};

/// Calls `f` with a reader for `data`. `terms` is how many elements may be summed, which for bytes must fit i32.
template <class F>
void with_reader(DType type, const std::byte* data, Index terms, F f) {
  if (type == f32) return f(VectorReader<float>{data});
  if (size_of(type) > 1 || terms > 1 << 22) return f(WideReader{data, type});
  return type == i8 ? f(VectorReader<std::int8_t>{data}) : f(VectorReader<std::uint8_t>{data});
}

/// The size of a reader's numbers for `type`, at most.
constexpr Index number_bytes(DType type) { return is_float(type) ? 4 : 8; }

/// A quotient that is rounded to nearest for floats, and truncated for integers.
NNRT_INLINE Floats divided(Floats sum, Index count) { return sum / static_cast<float>(count); }
NNRT_INLINE Index divided(Index sum, Index count) { return count == 0 ? sum : sum / count; }
NNRT_INLINE Ints divided(Ints sum, Index count) {
  for (int i = 0; count != 0 && i < lanes; ++i) sum[i] = static_cast<std::int32_t>(sum[i] / count);
  return sum;
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
