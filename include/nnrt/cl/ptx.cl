#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Inline PTX that speeds up the portable kernels on NVIDIA GPUs. It follows common.cl in every program, and is empty
// unless the host defines PTX. The instructions that only the tensor-core kernels need are in nvidia.cl.

#ifdef PTX
// The conversions of vectors between half and float (see common.cl), two elements at a time.
INLINE float2 widen2(ushort2 bits) {
  float low, high;
  __asm__("{.reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
          : "=f"(low), "=f"(high)
          : "r"(as_uint(bits)));
  return (float2)(low, high);
}
INLINE ushort2 narrow2(float2 value) {
  uint bits;
  __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(value.x), "f"(value.y));
  return as_ushort2(bits);
}
#define HALVES(n, m)                                                                                    \
  INLINE float##n widen##n(ushort##n bits) { return (float##n)(widen##m(bits.lo), widen##m(bits.hi)); } \
  INLINE ushort##n narrow##n(float##n value) { return (ushort##n)(narrow##m(value.lo), narrow##m(value.hi)); }
HALVES(4, 2)
HALVES(8, 4)
HALVES(16, 8)

// Activations for results that are stored as halves, by the hardware's approximate powers and reciprocals. Their errors
// are far below a half's rounding, and they take less than half the instructions of the exact ones.
INLINE float quick_exp2(float a) {
  __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(a));
  return a;
}
INLINE float quick_sigmoid(float a) {
  float result = 1 + quick_exp2(a * -1.44269504f);
  __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(result));
  return result;
}
INLINE float quick_silu(float a) { return a * quick_sigmoid(a); }
INLINE float quick_gelu_tanh(float a) { return a * quick_sigmoid(a * (1.5957691f + 0.07135481f * a * a)); }
// The polynomial is fitted to the logarithm of the normal distribution's tail. The result is within 3e-6 of GELU.
INLINE float quick_gelu(float a) {
  const float t = fabs(a);
  const float tail = quick_exp2(
      ((((-4.3526971e-4f * t + 6.8340794e-3f) * t - 5.1301124e-2f) * t - 0.46034738f) * t - 1.1507996f) * t - 1);
  return a * (a < 0 ? tail : 1 - tail);
}

// Splits a float into a high part that TF32 holds exactly, and the rest. The largest numbers are not rounded up, lest
// they overflow. An infinity or NaN goes into the low part, beside a small high part of its sign: a high part is also
// multiplied by the other factor's low part, whose sign is arbitrary, and which may be zero.
INLINE float2 tf32_parts(float value) {
  const uint rounded = as_uint(value) + (fabs(value) < 0x1p127f ? 0x1000 : 0);
  const float high = as_float(rounded & (fabs(value) < INFINITY ? 0xffffe000 : 0xbfffe000));
  return (float2)(high, value - high);
}

// A butterfly shuffle: returns the `value` of the lane whose number is this one's xor `bit`.
INLINE float exchange(float value, int bit) {
  __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(bit));
  return value;
}

// Asks for the cache line at a global address to be brought into the L2 cache.
#define PTX_PREFETCH_L2(address) __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(address))

// sum += the dot product of the four signed bytes of a with those of b.
#define PTX_DP4A(sum, a, b) __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b))
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
