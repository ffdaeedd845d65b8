#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Macros, types and helpers for all kernels. Every program starts with the host's macros and then this file; the host's
// launch.hpp describes the whole layout, and how arguments are passed.
//
// Most kernels do not store their results themselves. They see the output as a matrix, and hand each Result, a vector
// of LANES adjacent columns, to code that the host's epilogue.hpp generates:
//
//     APPLY_EPILOGUE(row, column, result)    evaluates the fused expression, and gives an Outcome
//     STORE(row, column, outcome)            writes that to the output, skipping lanes past the last column
//     EMIT(row, column, result)              does both
//
// `row` and `column` must be inside the matrix. The generated code has arguments of its own, so a function that uses it
// ends its parameter list with GENERATED_PARAMS, and a call to such a function ends with GENERATED_ARGS. Both macros
// bring their own leading comma.

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#ifdef RUSTICL  // Mesa inlines every function. If clang has done so first, Mesa keeps their structs in scratch memory.
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
// Moves each element of an array one place to the front. A loop that is not unrolled can then take one after the other
// from place 0, and the array stays in registers, where most GPUs cannot index it.
#define SHIFT_DOWN(array, count) UNROLL for (int k_ = 1; k_ < (count); ++k_) array[k_ - 1] = array[k_]
#define GROUP(x, y) __attribute__((reqd_work_group_size(x, y, 1)))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))

// An offset into a buffer. With NO_INT64 the device has no 64-bit integers, so only the host's low word is read.
// Kernels that need them for their arithmetic then fail to build, and their layers go to the next backend.
#ifdef NO_INT64
#define BYTE_OFFSET uint2
#define OFFSET_BYTES(offset) (offset).x
#else
#define BYTE_OFFSET ulong
#define OFFSET_BYTES(offset) offset
#endif

// A tensor is two kernel arguments, a buffer and an offset in bytes. TENSOR declares those of an input, and OPEN makes
// a typed pointer `name` from them. TARGET and OPEN_TARGET do the same for memory that is written.
#define TENSOR(name) global const uchar *restrict name##_buffer, BYTE_OFFSET name##_offset
#define OPEN(type, name) \
  global const type* name = (global const type*)(OR_SHARED(name##_buffer) + OFFSET_BYTES(name##_offset))
#define TARGET(name) global uchar *restrict name##_buffer, BYTE_OFFSET name##_offset
#define OPEN_TARGET(type, name) \
  global type* name = (global type*)(OR_SHARED(name##_buffer) + OFFSET_BYTES(name##_offset))
#ifdef SHARED_BUFFER  // A null buffer stands for that one: see `Launch::share_buffer`.
#define OR_SHARED(buffer) (buffer ? buffer : SHARED_BUFFER)
#else
#define OR_SHARED(buffer) buffer
#endif

#define APPLY_EPILOGUE(row, column, result) epilogue(row, column, result GENERATED_ARGS)
#define STORE(row, column, outcome) store(row, column, outcome GENERATED_ARGS)
#define EMIT(row, column, result) STORE(row, column, APPLY_EPILOGUE(row, column, result))

// A divisor that the host has prepared, so that dividing a non-negative int takes a multiplication and a shift. The
// layout must match the host's `Divisor`.
typedef struct {
  int value;
  uint magic;
  uint shift;
} Divisor;

#ifdef NO_INT64
INLINE int quotient(int n, Divisor d) { return (int)(mul_hi((uint)n << 1, d.magic) >> (d.shift - 31)); }
#else
INLINE int quotient(int n, Divisor d) { return (int)((ulong)(uint)n * d.magic >> d.shift); }
#endif
INLINE int modulo(int n, Divisor d) { return n - quotient(n, d) * d.value; }

// Returns n % d, and replaces n by n / d. Repeated calls split a flat index into coordinates, innermost first.
INLINE int split_off(int* n, Divisor d) {
  const int whole = *n;
  *n = quotient(whole, d);
  return whole - *n * d.value;
}

// Conversions between half and float; widenN and narrowN are those of vectors. Halves are held as ushort, which needs
// no extension and lets one access move a whole vector.
#ifdef NATIVE_HALVES  // for a compiler that would put `bits` in scratch memory to take its address
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HALVES(n)                                                                         \
  INLINE float##n widen##n(ushort##n bits) { return convert_float##n(as_half##n(bits)); } \
  INLINE ushort##n narrow##n(float##n value) { return as_ushort##n(convert_half##n##_rte(value)); }
HALVES()
#else
INLINE float widen(ushort bits) { return vload_half(0, (const half*)&bits); }
INLINE ushort narrow(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
#define HALVES(n)                                                                           \
  INLINE float##n widen##n(ushort##n bits) { return vload_half##n(0, (const half*)&bits); } \
  INLINE ushort##n narrow##n(float##n value) {                                              \
    ushort##n bits;                                                                         \
    vstore_half##n##_rte(value, 0, (half*)&bits);                                           \
    return bits;                                                                            \
  }
#endif
#ifndef PTX  // ptx.cl has its own conversions of vectors
HALVES(2)
HALVES(4)
HALVES(8)
HALVES(16)
#endif

// Conversions between double and float. Doubles are held as ulong and converted with integer arithmetic, so that no
// device needs cl_khr_fp64.
#ifndef NO_INT64
INLINE float from_double(ulong bits) {
  const int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + 127;  // biased as a float's
  const ulong fraction = bits & 0xfffffffffffffUL;
  // Drops 29 bits of the significand, or more for a subnormal result, and rounds to nearest, ties to even.
  const int dropped = clamp(30 - exponent, 29, 63);
  const ulong significand = fraction | 1UL << 52;
  const uint rounded = (significand + (1UL << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
  const uint not_finite = exponent == 0x7ff - 1023 + 127 && fraction != 0 ? 0x7fc00000 : 0x7f800000;
  const uint magnitude = exponent >= 0xff ? not_finite : ((uint)max(exponent - 1, 0) << 23) + rounded;
  return as_float(magnitude | (uint)(bits >> 63) << 31);
}
INLINE ulong to_double(float value) {
  const uint magnitude = as_uint(value) & 0x7fffffff;
  const int shift = max((int)clz(magnitude) - 8, 0);  // normalises a subnormal
  const ulong rebias = magnitude >= 0x7f800000 ? 0x7ff - 0xff : 1023 - 127 - shift;
  const ulong wide = magnitude == 0 ? 0 : ((ulong)magnitude << (29 + shift)) + (rebias << 52);
  return wide | (ulong)(as_uint(value) >> 31) << 63;
}
#define DOUBLES(n, from, to)                                                                         \
  INLINE float##n from_double##n(ulong##n bits) { return (float##n)(from(bits.lo), from(bits.hi)); } \
  INLINE ulong##n to_double##n(float##n value) { return (ulong##n)(to(value.lo), to(value.hi)); }
DOUBLES(2, from_double, to_double)
DOUBLES(4, from_double2, to_double2)
DOUBLES(8, from_double4, to_double4)
DOUBLES(16, from_double8, to_double8)
#endif

// A running sum: START_SUM declares it, ADD_TO adds a term and SUM_OF gives the total. A float sum stops growing once
// it is about 2^24 times its terms, and loses accuracy long before. So where the host defines LONG_SUM, terms are added
// in blocks of 256, those blocks in blocks of 256 again, and only those to the total.
#ifdef LONG_SUM
#define START_SUM(Type, sum, first)                    \
  Type sum = first, sum##_blocks = 0, sum##_terms = 0; \
  uint sum##_count = 0
#define ADD_TO(sum, term)                                                       \
  do {                                                                          \
    sum##_terms += term;                                                        \
    if (++sum##_count % 256 == 0) sum##_blocks += sum##_terms, sum##_terms = 0; \
    if (sum##_count % 65536 == 0) sum += sum##_blocks, sum##_blocks = 0;        \
  } while (0)
#define SUM_OF(sum) (sum + (sum##_blocks + sum##_terms))
#else
#define START_SUM(Type, sum, first) Type sum = first
#define ADD_TO(sum, term) sum += term
#define SUM_OF(sum) sum
#endif

// Whether a should replace b as the maximum, or as the minimum. NaN replaces any number, so that it propagates.
#define BEATS_MAX(a, b) ((a) > (b) || ((a) != (a) && (b) == (b)))
#define BEATS_MIN(a, b) ((a) < (b) || ((a) != (a) && (b) == (b)))

// One spatial axis of a window that slides over an image. The layout must match the host's `Axis`.
typedef struct {
  int length;                           // of the input
  Divisor steps;                        // the length of the output
  Divisor size;                         // the taps of the window
  int stride, dilation, before, after;  // `before` and `after` are the padding
} Axis;
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
