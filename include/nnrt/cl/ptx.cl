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

// Asks for the cache line at a global address to be brought into the L2 cache.
#define PTX_PREFETCH_L2(address) __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(address))

// sum += the dot product of the four signed bytes of a with those of b.
#define PTX_DP4A(sum, a, b) __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b))
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
