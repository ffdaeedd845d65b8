#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Reads weights of BITS bits, in the layout of the host's `op::PackedMatMul`. With HAS_ZEROS each block has its own
// zero point. Weights are always taken in runs of 8, which never cross a block: a run is UNSCALED times SCALE.

#if HAS_ZEROS
#define ZERO_PARAM TENSOR(zeros)
#define OPEN_ZEROS() OPEN(float, zeros)
#define ZERO(block) zeros[block]
#else
#define ZERO_PARAM float zero
#define OPEN_ZEROS()
#define ZERO(block) zero
#endif

#define WEIGHT_PARAMS TENSOR(codes), TENSOR(scales), ZERO_PARAM, int blocks, Divisor runs_in_block
#define OPEN_WEIGHTS() \
  OPEN(uint, codes);   \
  OPEN(float, scales); \
  OPEN_ZEROS()
#define BLOCK_OF(column, run) ((column)*blocks + quotient(run, runs_in_block))
#define RUN_AT(column, run) (codes + ((column)*blocks * runs_in_block.value + (run)) * (BITS / 4))
#define UNSCALED(column, run) (codes_at(RUN_AT(column, run)) - ZERO(BLOCK_OF(column, run)))
#define SCALE(column, run) scales[BLOCK_OF(column, run)]

INLINE float8 codes_at(global const uint* run) {
#if BITS == 4
  // Conversions are slow on a GPU. So each code becomes a part of the fraction of a power of two, which is chosen such
  // that the code's lowest bit is worth 1 where it lies. Subtracting that power leaves the code.
  const float4 powers = (float4)(0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f);
  const uint4 masks = (uint4)(0xf, 0xf0, 0xf00, 0xf000);
  const uint word = *run;
  return (float8)(as_float4((word & masks) | as_uint4(powers)) - powers,
                  as_float4((word >> 16 & masks) | as_uint4(powers)) - powers);
#else
  return convert_float8(as_uchar8(vload2(0, run)));
#endif
}

#ifdef UNPACK
// For many rows: writes the weights out as floats [columns, 8 runs], for an ordinary product.
kernel void unpack_weights(WEIGHT_PARAMS, int columns, Divisor runs GENERATED_PARAMS) {
  OPEN_WEIGHTS();
  int column = get_global_id(0);
  const int run = split_off(&column, runs);
  if (column < columns) EMIT(column, 8 * run, UNSCALED(column, run) * SCALE(column, run));
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
