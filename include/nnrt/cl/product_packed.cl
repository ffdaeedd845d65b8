#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Products with weights of BITS bits, in the layout of the host's `op::PackedMatMul`. With HAS_ZEROS each block has its
// own zero point. Weights are always taken in runs of 8, which never cross a block.

#define PACKED_PARAMS \
  TENSOR(codes), TENSOR(scales), TENSOR(zeros), float zero, int columns, int runs, int blocks, Divisor runs_in_block
#define OPEN_PACKED()  \
  OPEN(uint, codes);   \
  OPEN(float, scales); \
  OPEN(float, zeros)

INLINE float8 codes_of(global const uint* column, int run) {
#if BITS == 4
  return convert_float8((uint8)column[run] >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28) & 15);
#else
  return convert_float8(as_uchar8(vload2(run, column)));
#endif
}

// Declares `weights`, the run `run` of the column `column`.
#define LOAD_WEIGHTS(column, run)                                                                     \
  const int block = (column)*blocks + quotient(run, runs_in_block);                                   \
  const float8 run_codes = codes_of(codes + (column)*blocks * runs_in_block.value * (BITS / 4), run); \
  const float8 weights = (run_codes - (HAS_ZEROS ? zeros[block] : zero)) * scales[block]

#ifdef SPAN

// For a few rows. SPAN work-items share a column, so that they read adjacent words, and a work-group takes COLUMNS.
kernel GROUP(SPAN* COLUMNS, 1) void product_packed(PACKED_PARAMS, TENSOR(x), int pitch GENERATED_PARAMS) {
  local float partial[SPAN * COLUMNS];
  OPEN_PACKED();
  OPEN(X_STORED, x);
  const int item = get_local_id(0);
  const int column = get_group_id(0) * COLUMNS + item / SPAN;
  const int row = get_group_id(1);

  float8 sums = 0;
  _Pragma("unroll 4") for (int run = item % SPAN; column < columns && run < runs; run += SPAN) {
    LOAD_WEIGHTS(column, run);
    sums += weights * load_x(x + (row * pitch + 8 * run));
  }
  const float4 halved = sums.lo + sums.hi;
  partial[item] = (halved.x + halved.y) + (halved.z + halved.w);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item % SPAN != 0 || column >= columns) return;
  float sum = 0;
  UNROLL for (int i = 0; i < SPAN; ++i) sum += partial[item + i];
  EMIT(row, column, sum);
}

#else

// For many rows: writes the weights out as floats [columns, 8 runs], for an ordinary product.
kernel void unpack_weights(PACKED_PARAMS, Divisor runs_in_column GENERATED_PARAMS) {
  OPEN_PACKED();
  int column = get_global_id(0);
  const int run = split_off(&column, runs_in_column);
  if (column >= columns) return;
  LOAD_WEIGHTS(column, run);
  EMIT(column, 8 * run, weights);
}

#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
