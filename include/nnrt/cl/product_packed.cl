#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Reads weights of BITS bits, in the layout of the host's `op::PackedMatMul`. With HAS_ZEROS each block has its own
// zero point. Weights are loaded in chunks of RUNS runs of 8, and a chunk never crosses a block. The weights of a run
// are (run_of - ZERO) * SCALE.

#if HAS_ZEROS
#define ZERO_PARAM TENSOR(zeros)
#define OPEN_ZEROS() OPEN(float, zeros)
#define ZERO(column, chunk) zeros[BLOCK_OF(column, chunk)]
#else
#define ZERO_PARAM float zero
#define OPEN_ZEROS()
#define ZERO(column, chunk) zero
#endif

#define WEIGHT_PARAMS TENSOR(codes), TENSOR(scales), ZERO_PARAM, int blocks, Divisor chunks_in_block
#define OPEN_WEIGHTS() \
  OPEN(uint, codes);   \
  OPEN(float, scales); \
  OPEN_ZEROS()
#define WORDS (RUNS * BITS / 4)
#define BLOCK_OF(column, chunk) ((column)*blocks + quotient(chunk, chunks_in_block))
#define SCALE(column, chunk) scales[BLOCK_OF(column, chunk)]
#define CHUNK_AT(column, chunk) (codes + ((column)*blocks * chunks_in_block.value + (chunk)) * WORDS)

typedef uint4 Chunk;

INLINE Chunk load_chunk(global const uint* at) {
#if WORDS == 4
  return *(global const uint4*)at;
#elif WORDS == 2
  return (uint4)(*(global const uint2*)at, 0, 0);
#else
  return (uint4)(*at, 0, 0, 0);
#endif
}

INLINE float8 run_of(Chunk chunk, int run) {
#if BITS == 4
  // Conversions are slow on a GPU. So each code becomes a part of the fraction of a power of two, which is chosen such
  // that the code's lowest bit is worth 1 where it lies. Subtracting that power leaves the code.
  const float4 powers = (float4)(0x1p23f, 0x1p19f, 0x1p15f, 0x1p11f);
  const uint4 masks = (uint4)(0xf, 0xf0, 0xf00, 0xf000);
  const uint word = run == 0 ? chunk.x : run == 1 ? chunk.y : run == 2 ? chunk.z : chunk.w;
  return (float8)(as_float4((word & masks) | as_uint4(powers)) - powers,
                  as_float4((word >> 16 & masks) | as_uint4(powers)) - powers);
#else
  return convert_float8(as_uchar8(run == 0 ? chunk.lo : chunk.hi));
#endif
}

#ifdef UNPACK
// For many rows: writes the weights out as floats [columns, 8 runs], for an ordinary product. RUNS is 1.
kernel void unpack_weights(WEIGHT_PARAMS, int columns, Divisor runs GENERATED_PARAMS) {
  OPEN_WEIGHTS();
  int column = get_global_id(0);
  const int run = split_off(&column, runs);
  if (column >= columns) return;
  EMIT(column, 8 * run, (run_of(load_chunk(CHUNK_AT(column, run)), 0) - ZERO(column, run)) * SCALE(column, run));
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
