#pragma once

// Lets pooling, resampling and the reductions be written once for all element types.
//
// Such a kernel is a template on a reader, which loads and stores `width` neighbouring elements as one `Value`. That is
// a vector for floats and bytes, and a single i64 for other integers.

#include "nnrt/backends/cpu/kernels/copy.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Reads a vector at a time: floats as f32, and integers as i32.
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

/// Reads a vector of bytes and leaves them as they are, for kernels that only compare.
template <class T>
struct ByteReader {
  using Value = std::conditional_t<std::is_signed_v<T>, Bytes, UnsignedBytes>;
  using Number = T;
  static constexpr Index width = vector_bytes;

  NNRT_INLINE Value read(Index index, Index count) const {
    if (count == width) return load_as<Value>(data + index);
    Value value = {};
    std::memcpy(&value, data + index, static_cast<std::size_t>(count));
    return value;
  }
  static NNRT_INLINE void write(T* to, Value value, Index count) {
    std::memcpy(to, &value, static_cast<std::size_t>(count));
  }
  static NNRT_INLINE Value repeat(T number) { return Value{} + number; }

  const std::byte* data;
};

/// Reads any integer type, one element at a time, as i64.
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

/// Calls `f` with a reader for `data`. `terms` is the most elements that the kernel adds up. If a sum of that many
/// bytes could overflow i32, they are read as i64.
template <class F>
void with_reader(DType type, const std::byte* data, Index terms, F f) {
  if (type == f32) return f(VectorReader<float>{data});
  if (size_of(type) > 1 || terms > 1 << 22) return f(WideReader{data, type});
  return type == i8 ? f(VectorReader<std::int8_t>{data}) : f(VectorReader<std::uint8_t>{data});
}

/// The most bytes that the `Number` of a reader for `type` takes.
constexpr Index number_bytes(DType type) { return is_float(type) ? 4 : 8; }

/// A quotient that is rounded to nearest for floats, and truncated for integers.
NNRT_INLINE Floats divided(Floats sum, Index count) { return sum / static_cast<float>(count); }
NNRT_INLINE Index divided(Index sum, Index count) { return count == 0 ? sum : sum / count; }
NNRT_INLINE Ints divided(Ints sum, Index count) {
  for (int i = 0; count != 0 && i < lanes; ++i) sum[i] = static_cast<std::int32_t>(sum[i] / count);
  return sum;
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
