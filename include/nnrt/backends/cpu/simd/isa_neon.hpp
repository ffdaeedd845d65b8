#pragma once

// The operations that intrinsics.hpp lists, for NEON on 32-bit and 64-bit Arm.

#include <arm_neon.h>

#include "nnrt/backends/cpu/simd/simd.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

template <class T>
NNRT_INLINE VectorOf<T> load(const T* from, Index count = lanes) {
  if (count != lanes) [[unlikely]]
    return load_each(from, count);
  if constexpr (sizeof(T) == 4) {
    return load_as<VectorOf<T>>(from);
  } else if constexpr (std::is_signed_v<T>) {
    return Ints(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(load_as<std::uint32_t>(from))))));
  } else {
    return Ints(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load_as<std::uint32_t>(from))))));
  }
}

template <class T>
NNRT_INLINE void store(T* to, VectorOf<T> vector, Index count) {
  if (count != lanes) [[unlikely]]
    return store_each(to, vector, count);
  if constexpr (sizeof(T) == 4) {
    store(to, vector);
  } else {
    const int16x4_t shorts = vmovn_s32(int32x4_t(vector));
    store(to, vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
  }
}

NNRT_INLINE Longs multiply_even(Ints a, Ints b) {
  return Longs(vmull_s32(vmovn_s64(int64x2_t(a)), vmovn_s64(int64x2_t(b))));
}

#if defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
using DotInput = std::int8_t;
using DotWeight = std::int8_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) { return Ints(vdotq_s32(int32x4_t(sum), int8x16_t(x), int8x16_t(w))); }
#else
using DotInput = std::int16_t;
using DotWeight = std::int16_t;
NNRT_INLINE Ints dot(Ints sum, Ints x, Ints w) {
  const int32x4_t low = vmull_s16(vget_low_s16(int16x8_t(x)), vget_low_s16(int16x8_t(w)));
#ifdef __aarch64__
  return plus(sum, Ints(vpaddq_s32(low, vmull_high_s16(int16x8_t(x), int16x8_t(w)))));
#else
  const int32x4_t high = vmull_s16(vget_high_s16(int16x8_t(x)), vget_high_s16(int16x8_t(w)));
  const auto add_pairs = [](int32x4_t products) { return vpadd_s32(vget_low_s32(products), vget_high_s32(products)); };
  return plus(sum, Ints(vcombine_s32(add_pairs(low), add_pairs(high))));
#endif
}
#endif

inline constexpr int short_group = 1;

template <class T>
NNRT_INLINE Ints load_shorts(const T* const (&from)[short_group], Index at, Index count) {
  return load(from[0] + at, count);
}
NNRT_INLINE Ints dot_shorts(Ints sum, Ints x, Ints w) { return plus(sum, times(x, w)); }

NNRT_INLINE Bytes saturated(Ints a, Ints b, Ints c, Ints d, std::int16_t add) {
  const auto half = [add](Ints low, Ints high) {
    return vqmovn_s16(
        vqaddq_s16(vcombine_s16(vqmovn_s32(int32x4_t(low)), vqmovn_s32(int32x4_t(high))), vdupq_n_s16(add)));
  };
  return Bytes(vcombine_s8(half(a, b), half(c, d)));
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
