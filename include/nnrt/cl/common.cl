#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// What every kernel starts with.
//
// A kernel ends by handing each result, as a vector of LANES columns, to code that the host generates:
//
//   TAIL(row, column, result)    the fused expression, giving an Outcome
//   STORE(row, column, outcome)  writes it to the output, and drops lanes past the last column
//
// They and their arguments, GENERATED_PARAMS, are defined after this file.

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define GROUP(x, y) __attribute__((reqd_work_group_size(x, y, 1)))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

// A tensor arrives as a buffer and an offset in bytes.
#define TENSOR(name) global const uchar *restrict name##_buffer, ulong name##_offset
#define OPEN(type, name) global const type* name = (global const type*)(name##_buffer + name##_offset)
#define TARGET(name) global uchar *restrict name##_buffer, ulong name##_offset
#define OPEN_TARGET(type, name) global type* name = (global type*)(name##_buffer + name##_offset)

#define TAIL(row, column, result) tail(row, column, result GENERATED_ARGS)
#define STORE(row, column, outcome) store(row, column, outcome GENERATED_ARGS)
#define EMIT(row, column, result) STORE(row, column, TAIL(row, column, result))

// Division of a number that is not negative, by a multiplication.
typedef struct {
  int value;
  uint magic;
  uint shift;
} Divisor;

INLINE int quotient(int n, Divisor d) { return (int)((ulong)(uint)n * d.magic >> d.shift); }
INLINE int modulo(int n, Divisor d) { return n - quotient(n, d) * d.value; }

// Gives the remainder, and leaves the quotient in n.
INLINE int split_off(int* n, Divisor d) {
  const int whole = *n;
  *n = quotient(whole, d);
  return whole - *n * d.value;
}

// Halves travel as ushort, which needs no extension and lets a vector be one access.
INLINE float widen(ushort bits) { return vload_half(0, (const half*)&bits); }
INLINE ushort narrow(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}

#ifdef PTX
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
#else
#define HALVES(n, m)                                                                        \
  INLINE float##n widen##n(ushort##n bits) { return vload_half##n(0, (const half*)&bits); } \
  INLINE ushort##n narrow##n(float##n value) {                                              \
    ushort##n bits;                                                                         \
    vstore_half##n##_rte(value, 0, (half*)&bits);                                           \
    return bits;                                                                            \
  }
HALVES(2, 1)
#endif
HALVES(4, 2)
HALVES(8, 4)
HALVES(16, 8)

// Whether a takes the place of b as the largest, or as the smallest. NaN takes any number's.
#define BEATS_MAX(a, b) ((a) > (b) || ((a) != (a) && (b) == (b)))
#define BEATS_MIN(a, b) ((a) < (b) || ((a) != (a) && (b) == (b)))

// A window that slides over an image, along one axis.
typedef struct {
  int length;     // of the input
  Divisor steps;  // the length of the output
  Divisor size;
  int stride, dilation, before, after;
} Axis;
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
