#pragma once

// The CPU backend's vector types, and the operations on them that Eigen or the compiler provides.
//
// The types are the compiler's own vectors, with the width of Eigen's packets. Operators and `?:` therefore work on
// them, also for integers, for which Eigen 3.4 has few packets.

// GCC 12 warns about the undefined vectors inside its own AVX-512 intrinsics. Eigen's functions are flattened into this
// file's, which extends the pragma to them.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "nnrt/backends/cpu/device/isa.hpp"

#define NNRT_INLINE inline __attribute__((always_inline))
#define NNRT_UNROLL _Pragma("GCC unroll 32")
// Marks a loop whose iterations are independent, so that GCC vectorises it. Clang checks that at run time by itself.
#ifdef __clang__
#define NNRT_INDEPENDENT
#else
#define NNRT_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

using Packet = Eigen::internal::packet_traits<float>::type;

inline constexpr Index lanes = std::max<Index>(sizeof(Packet) / sizeof(float), 4);
inline constexpr Index vector_bytes = lanes * 4;

using Floats = float __attribute__((vector_size(vector_bytes)));
using Ints = std::int32_t __attribute__((vector_size(vector_bytes)));
using Words = std::uint32_t __attribute__((vector_size(vector_bytes)));   ///< for arithmetic that wraps
using Shorts = std::uint16_t __attribute__((vector_size(vector_bytes)));  ///< likewise
using Bytes = std::int8_t __attribute__((vector_size(vector_bytes)));
using UnsignedBytes = std::uint8_t __attribute__((vector_size(vector_bytes)));
using Longs = std::int64_t __attribute__((vector_size(vector_bytes)));
using LongWords = std::uint64_t __attribute__((vector_size(vector_bytes)));

/// The vector in which elements of type `T` are computed.
template <class T>
using VectorOf = std::conditional_t<std::is_floating_point_v<T>, Floats, Ints>;

/// How many lanes the next vector has, with `left` elements to go.
constexpr Index lanes_for(Index left) { return std::min(left, lanes); }

NNRT_INLINE Floats splat(float value) { return value - Floats{}; }
NNRT_INLINE Ints splat(std::int32_t value) { return value - Ints{}; }

template <class V>
NNRT_INLINE V load_as(const void* from) {
  V vector;
  std::memcpy(&vector, from, sizeof(V));
  return vector;
}

template <class V>
NNRT_INLINE void store(void* to, V vector) {
  std::memcpy(to, &vector, sizeof(V));
}

/// A hint to fetch `data[index]`, which may lie outside the array.
template <bool Write = false, class T>
NNRT_INLINE void prefetch(const T* data, Index index) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(data) + index * sizeof(T)), Write);
}

/// Loads `count` lanes one element at a time. It serves the end of a row where the instruction set has no masked load.
template <class T>
__attribute__((noinline)) VectorOf<T> load_each(const T* from, Index count) {
  std::conditional_t<sizeof(T) == 4, T, std::int32_t> values[lanes] = {};
  for (Index i = 0; i < count; ++i) values[i] = load_as<T>(from + i);
  return load_as<VectorOf<T>>(values);
}

template <class T>
__attribute__((noinline)) void store_each(T* to, VectorOf<T> vector, Index count) {
  for (Index i = 0; i < count; ++i) store(to + i, static_cast<T>(vector[i]));
}

/// An Eigen function on vectors. Where Eigen has no packets, its packet is one float.
template <class F, class... Vectors>
NNRT_INLINE Floats packetwise(F f, Vectors... x) {
  if constexpr (sizeof(Packet) == vector_bytes) {
    return f(x...);
  } else {
    Floats y = {};
    for (int i = 0; i < lanes; ++i) y[i] = f(x[i]...);
    return y;
  }
}

#define NNRT_PACKETWISE(name, eigen)                                                                    \
  template <std::same_as<Floats>... Vectors>                                                            \
  NNRT_INLINE Floats name(Vectors... x) {                                                               \
    return packetwise(                                                                                  \
        [](auto... p) __attribute__((flatten)) { return Eigen::internal::eigen(Packet(p)...); }, x...); \
  }
NNRT_PACKETWISE(multiply_add, pmadd)
NNRT_PACKETWISE(at_least, pmax)  // keeps a NaN in its first argument
NNRT_PACKETWISE(at_most, pmin)
NNRT_PACKETWISE(magnitude, pabs)
NNRT_PACKETWISE(round_down, pfloor)
NNRT_PACKETWISE(round_to_even, print)
NNRT_PACKETWISE(logarithm, plog)
NNRT_PACKETWISE(sine, psin)
NNRT_PACKETWISE(cosine, pcos)
NNRT_PACKETWISE(hyperbolic_tangent, ptanh)
#undef NNRT_PACKETWISE

/// A correctly rounded square root. Eigen's is only approximate.
NNRT_INLINE Floats square_root(Floats x) {
#if defined(EIGEN_VECTORIZE_AVX512)
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(EIGEN_VECTORIZE_AVX)
  return _mm256_sqrt_ps(x);
#elif defined(EIGEN_VECTORIZE_SSE2)
  return _mm_sqrt_ps(x);
#elif defined(EIGEN_VECTORIZE_NEON) && defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  for (int i = 0; i < lanes; ++i) x[i] = std::sqrt(x[i]);
  return x;
#endif
}

/// The larger or the smaller of two vectors or two numbers. If either is NaN, so is the result.
template <class V>
NNRT_INLINE V larger(V a, V b) {
  if constexpr (std::same_as<V, Floats>) return b != b ? b : at_least(a, b);
  return b > a ? b : a;
}
template <class V>
NNRT_INLINE V smaller(V a, V b) {
  if constexpr (std::same_as<V, Floats>) return b != b ? b : at_most(a, b);
  return b < a ? b : a;
}

/// Sums and products that wrap for integers.
NNRT_INLINE Floats plus(Floats a, Floats b) { return a + b; }
NNRT_INLINE Floats times(Floats a, Floats b) { return a * b; }
NNRT_INLINE Ints plus(Ints a, Ints b) { return Ints(Words(a) + Words(b)); }
NNRT_INLINE Ints minus(Ints a, Ints b) { return Ints(Words(a) - Words(b)); }
NNRT_INLINE Ints times(Ints a, Ints b) { return Ints(Words(a) * Words(b)); }
constexpr Index plus(Index a, Index b) { return Index(std::uint64_t(a) + std::uint64_t(b)); }
constexpr Index times(Index a, Index b) { return Index(std::uint64_t(a) * std::uint64_t(b)); }

/// The vector 0, 1, 2, ...
NNRT_INLINE Ints lane_numbers() {
  return
      []<int... I>(std::integer_sequence<int, I...>) { return Ints{I...}; }(std::make_integer_sequence<int, lanes>{});
}

/// Moves lanes 1, 3, 5 ... to 0, 2, 4 ..., and leaves zeros in their place.
NNRT_INLINE Ints odd_lanes(Ints x) { return Ints(LongWords(x) >> 32); }

/// Combines all lanes by `f`, and gives the result in each.
template <int Distance = lanes / 2, class V, class F>
NNRT_INLINE V across_lanes(V x, F f) {
  if constexpr (Distance == 0) {
    return x;
  } else {
    const V partners = [x]<int... I>(std::integer_sequence<int, I...>) {
      return __builtin_shufflevector(x, x, (I ^ Distance)...);
    }(std::make_integer_sequence<int, lanes>{});
    return across_lanes<Distance / 2>(f(x, partners), f);
  }
}

/// The sum of the lanes of each vector, as the lanes of one. Each round adds neighbouring lanes, and so halves the
/// number of vectors. It overwrites them.
template <int Count = lanes>
NNRT_INLINE Floats sum_of_each(Floats (&vectors)[lanes]) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    NNRT_UNROLL for (int i = 0; i < Count / 2; ++i) {
      vectors[i] = []<int... I>(Floats a, Floats b, std::integer_sequence<int, I...>) {
        return __builtin_shufflevector(a, b, (2 * I)...) + __builtin_shufflevector(a, b, (2 * I + 1)...);
      }(vectors[2 * i], vectors[2 * i + 1], std::make_integer_sequence<int, lanes>{});
    }
    return sum_of_each<Count / 2>(vectors);
  }
}

template <class P = Packet>
__attribute__((flatten)) inline void transpose_square(Floats (&rows)[lanes]) {
  if constexpr (sizeof(P) == vector_bytes) {
    Eigen::internal::PacketBlock<P, lanes> block;
    NNRT_UNROLL for (int i = 0; i < lanes; ++i) block.packet[i] = rows[i];
    Eigen::internal::ptranspose(block);
    NNRT_UNROLL for (int i = 0; i < lanes; ++i) rows[i] = block.packet[i];
  } else {
    for (int i = 0; i < lanes; ++i) {
      for (int j = 0; j < i; ++j) {
        const float below = rows[i][j];
        rows[i][j] = rows[j][i];
        rows[j][i] = below;
      }
    }
  }
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA

#pragma GCC diagnostic pop
