#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// A GEMM on NVIDIA's tensor cores, for halves or, with DOT, for bytes. A work-group computes TILE_M x TILE_N outputs,
// and each warp BLOCK_M x BLOCK_N of them, as 16 x 8 pieces by the MMA instruction of nvidia.cl.
//
// Each step of the main loop consumes TILE_K_BYTES of the depth, in chunks of 16 bytes. Local memory is a ring of
// STAGES buffers, each with a tile of x [TILE_M, CHUNKS] and one of w [TILE_N, CHUNKS], filled by asynchronous copies:
//
//     | present: being multiplied | copies in flight | ... | vacant: last step's, now being refilled |
//
// With SPLIT above 1, that many sets of warps each sum a part of every step (sliced-K), which gives a small output more
// parallelism. Their partial tiles are added at the end.
//
// In a variant, BLOCK_M and BLOCK_N must be multiples of 16, TILE_K_BYTES must be 64, 128 or 256 and a multiple of 32 *
// SPLIT, ITEMS must be a multiple of CHUNKS, and STAGES must be at least 2.

#define WARPS_M (TILE_M / BLOCK_M)
#define WARPS_N (TILE_N / BLOCK_N)
#define ITEMS (32 * WARPS_M * WARPS_N * SPLIT)
#define CHUNKS (TILE_K_BYTES / 16)          // of 16 bytes, in a row of a tile
#define STAGE ((TILE_M + TILE_N) * CHUNKS)  // the chunks in one buffer
#define ROWS_AT_ONCE (ITEMS / CHUNKS)       // the rows fetched when each work-item takes one chunk
#define X_LOADS CEIL_DIV(TILE_M, ROWS_AT_ONCE)
#define W_LOADS CEIL_DIV(TILE_N, ROWS_AT_ONCE)
#define PANEL 32  // the columns in a panel of the packed weights

// The index of a chunk in a tile. An xor swizzle puts the eight rows that LOAD_MATRICES reads together in different
// banks.
#define CHUNK_AT(row, chunk) ((row)*CHUNKS + ((chunk) ^ (CHUNKS == 4 ? (row) / 2 % 4 : (row) % 8)))

#ifdef DOT
typedef int Sum;
#define PER_CHUNK 16
#define MULTIPLY(sums, a, b0, b1) MMA("m16n8k32.row.col.s32." X_SIGN "8.s8.s32", "+r", sums, a, b0, b1)
#define PADDING ((p.input_zero & 0xff) * 0x01010101u)
#define ELEMENT_BITS(pointer) (uchar) * (pointer)
#define FILTERED_CHUNK(x, origin, k, p) filtered_bytes(x, origin, k, p GENERATED_ARGS)
#else
typedef float Sum;
#define PER_CHUNK 8
#define MULTIPLY MMA_HALF
#define PADDING 0u
#define ELEMENT_BITS(pointer) (sizeof(X_STORED) == 2 ? (ushort) * (pointer) : narrow(*(pointer)))
#define FILTERED_CHUNK(x, origin, k, p) as_uint4(narrow8(filtered(x, origin, k, p GENERATED_ARGS)))
#endif
#define STEP (CHUNKS * PER_CHUNK)  // the elements of depth in one step

#if defined(FILTERED) && defined(DOT)
// `filtered` of product.cl for sixteen channels of bytes, without unpacking them. The inputs and the 16-bit weights of
// two taps are interleaved, so that one instruction adds both products. `sums_of_zeros` is the zero point's share of
// the sums.
INLINE uint4 filtered_bytes(global const X_STORED* x, Origin o, int k, Product p GENERATED_PARAMS) {
  const uint zeros = (UNFILTERED_ZERO & 0xff) * 0x01010101u;
  union {
    int16 all;
    int channel[16];
  } sums = {(int16)0}, sums_of_zeros = {(int16)0};
  UNROLL for (int tap = 0; tap < FILTER_TAPS; tap += 2) {
    union {
      uint4 all;
      uint word[4];
    } bytes[2] = {{(uint4)0}, {(uint4)0}};
    union {
      uint8 all;
      uint word[8];
    } weights[2] = {{(uint8)0}, {(uint8)0}};
    UNROLL for (int i = 0; i < 2 && tap + i < FILTER_TAPS; ++i) {
      int at;
      const bool inside = locate_filtered(o, tap + i, k, p, &at);
      const uint4 read = *(global const uint4*)(x + at);
      bytes[i].all = inside ? read : (uint4)zeros;
      weights[i].all = *(global const uint8*)(FILTER + ((tap + i) * p.depth + k));
    }
    UNROLL for (int c = 0; c < 16; c += 2) {
      const uint both = permute_bytes(bytes[0].word[c / 4], bytes[1].word[c / 4], c % 4 == 0 ? 0x5140 : 0x7362);
      const uint first = permute_bytes(weights[0].word[c / 2], weights[1].word[c / 2], 0x5410);
      const uint second = permute_bytes(weights[0].word[c / 2], weights[1].word[c / 2], 0x7632);
      ADD_TWO_PRODUCTS("lo.s32." X_SIGN "32", sums.channel[c], first, both);
      ADD_TWO_PRODUCTS("hi.s32." X_SIGN "32", sums.channel[c + 1], second, both);
      ADD_TWO_PRODUCTS("lo.s32." X_SIGN "32", sums_of_zeros.channel[c], first, zeros);
      ADD_TWO_PRODUCTS("lo.s32." X_SIGN "32", sums_of_zeros.channel[c + 1], second, zeros);
    }
  }
  return as_uint4(convert_uchar16(between(0, k, sums.all - sums_of_zeros.all GENERATED_ARGS)));
}
#endif

#ifdef FILTERED
#define fetch_x(to, x, origin, k, p) (*(to) = (k) < p.depth ? FILTERED_CHUNK(x, origin, k, p) : (uint4)PADDING)
#else
// Brings one chunk of x into local memory. An asynchronous copy needs a whole aligned chunk, and can pad only with
// zeros. Otherwise the chunk is stored directly, after being read UNIT channels at a time if need be.
INLINE void fetch_x(local uint4* to, global const X_STORED* x, Origin origin, int k, Product p) {
  int at;
#if UNIT == PER_CHUNK
  const bool inside = locate(origin, k, p, &at);
  if (PADDING == 0 || inside) {
    copy_async(SHARED_ADDRESS(to), x + (inside ? at : 0), inside);
  } else {
    *to = (uint4)PADDING;
  }
#else
  uint words[4] = {0, 0, 0, 0};
  UNROLL for (int i = 0; i < PER_CHUNK; i += UNIT) {
    const bool inside = locate(origin, k + i, p, &at);
    const int per_word = PER_CHUNK / 4;
    words[i / per_word] |= UNIT > 1 ? (inside ? *(global const uint*)(x + at) : PADDING)
                                    : (uint)(inside ? ELEMENT_BITS(x + at) : PADDING & 0xff)
                                          << i % per_word * (32 / per_word);
  }
  *to = (uint4)(words[0], words[1], words[2], words[3]);
#endif
}
#endif

// The output column, within the tile, whose weights go in this row of the staged w. MMA leaves each lane only two
// adjacent columns of every 8. This permutation makes its pairs from LANES / 2 pieces adjacent in the output, as one
// vector.
INLINE int column_in_row(int row) {
  const int within = row % (4 * LANES);
  return row - within + within % 8 / 2 * LANES + within / 8 * 2 + within % 2;
}

kernel GROUP(ITEMS, 1) void product_mma(TENSOR(x), TENSOR(w), Product p, Divisor column_tiles GENERATED_PARAMS) {
  local uint4 tiles[LARGER(STAGES * STAGE, SPLIT > 1 ? SPLIT * TILE_M * TILE_N / 4 : 0)] __attribute__((aligned(128)));
  OPEN(X_STORED, x);
  OPEN(W_STORED, w);
  x += x_matrix((int)get_group_id(2));
  w += get_group_id(2) * p.panels * p.padded_depth * PANEL;
  int first_row = get_group_id(0);
  const int first_column = split_off(&first_row, column_tiles) * TILE_N;
  first_row *= TILE_M;

  // This work-item fetches the same chunk of X_LOADS rows of x and of W_LOADS rows of w.
  const uint id = get_local_id(0);
  const uint chunk = id % CHUNKS;
  const uint own_row = id / CHUNKS;
  Origin origins[X_LOADS];
  int weights_at[W_LOADS];
  UNROLL for (int i = 0; i < X_LOADS; ++i) origins[i] = origin_of(first_row + own_row + i * ROWS_AT_ONCE, p);
  UNROLL for (int i = 0; i < W_LOADS; ++i) {
    const uint column = min(first_column + column_in_row(own_row + i * ROWS_AT_ONCE), p.panels * PANEL - 1);
    weights_at[i] =
        column / PANEL * PANEL * p.padded_depth + ((chunk / 4 * PANEL + column % PANEL) * 4 + chunk % 4) * PER_CHUNK;
  }

// Starts filling one buffer from depth k. It commits a group even past the depth, so that AWAIT_COPIES can count
// groups.
#define FETCH(stage, k)                                                                                          \
  if ((k) < p.depth) {                                                                                           \
    local uint4* const tile = tiles + (stage)*STAGE;                                                             \
    UNROLL for (int i = 0; i < X_LOADS; ++i) {                                                                   \
      const uint row = own_row + i * ROWS_AT_ONCE;                                                               \
      if (TILE_M % ROWS_AT_ONCE != 0 && row >= TILE_M) break;                                                    \
      fetch_x(tile + CHUNK_AT(row, chunk), x, origins[i], (k) + chunk * PER_CHUNK, p);                           \
    }                                                                                                            \
    UNROLL for (int i = 0; i < W_LOADS; ++i) {                                                                   \
      const uint row = own_row + i * ROWS_AT_ONCE;                                                               \
      if (TILE_N % ROWS_AT_ONCE != 0 && row >= TILE_N) break;                                                    \
      copy_async(SHARED_ADDRESS(tile + TILE_M * CHUNKS + CHUNK_AT(row, chunk)), w + (weights_at[i] + (k)*PANEL), \
                 true);                                                                                          \
    }                                                                                                            \
  }                                                                                                              \
  COMMIT_COPIES();

  const uint lane = id % 32;
  const uint slice = id / (32 * WARPS_M * WARPS_N);
  const uint warp_row = id / (32 * WARPS_N) % WARPS_M * BLOCK_M;
  const uint warp_column = id / 32 % WARPS_N * BLOCK_N;
  Sum sums[BLOCK_M / 16][BLOCK_N / 8][4] = {{{0}}};
#ifdef DOT
  const uint ones[4] = {0x01010101, 0x01010101, 0x01010101, 0x01010101};
  int row_sums[BLOCK_M / 16][4] = {{0}};
  int column_sums[BLOCK_N / 8][4] = {{0}};
#endif

  // Fills all buffers but one before the main loop starts.
  UNROLL for (int stage = 0; stage < STAGES - 1; ++stage){FETCH(stage, stage * STEP)} prefetch_weights(w, p);
  int present = 0;
  int vacant = STAGES - 1;
  for (int k = 0; k < p.depth; k += STEP) {
    AWAIT_COPIES(STAGES_IN_FLIGHT);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint xs = SHARED_ADDRESS(tiles + present * STAGE);
    const uint ws = xs + TILE_M * TILE_K_BYTES;
    UNROLL for (int step = 0; step < CHUNKS / 2 / SPLIT; ++step) {
      const uint first = 2 * (step * SPLIT + slice);
      uint a[BLOCK_M / 16][4];
      uint b[BLOCK_N / 16][4];
      const uint a_at = xs + 16 * CHUNK_AT(warp_row + lane % 16, first + lane / 16);
      const uint b_at = ws + 16 * CHUNK_AT(warp_column + lane / 16 * 8 + lane % 8, first + lane / 8 % 2);
      UNROLL for (int i = 0; i < BLOCK_M / 16; ++i) LOAD_MATRICES("", a[i], a_at + i * 16 * TILE_K_BYTES);
      UNROLL for (int j = 0; j < BLOCK_N / 16; ++j) LOAD_MATRICES("", b[j], b_at + j * 16 * TILE_K_BYTES);
      if (step == 0) {  // issued here to overlap with the latency of the loads above
        FETCH(vacant, k + (STAGES - 1) * STEP)
      }
      UNROLL for (int j = 0; j < BLOCK_N / 8; ++j) {
        UNROLL for (int i = 0; i < BLOCK_M / 16; ++i)
            MULTIPLY(sums[i][j], a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
      }
#ifdef DOT
      UNROLL for (int i = 0; WEIGHT_ZERO && i < BLOCK_M / 16; ++i) MULTIPLY(row_sums[i], a[i], ones[0], ones[0]);
      UNROLL for (int j = 0; j < BLOCK_N / 8; ++j)
          MULTIPLY(column_sums[j], ones, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
#endif
    }
    vacant = present;
    present = present == STAGES - 1 ? 0 : present + 1;
  }

#ifdef DOT
  // Corrects for the zero points: sum (a - za)(b - zb) = sum a b - zb sum (a - za) - za sum b. `row_sums` and
  // `column_sums` are sum a and sum b, found by multiplying by ones, and `summed` is the number of terms in this slice.
  const int summed = CEIL_DIV(p.depth, STEP) * (STEP / SPLIT);
#define SUM(i, j, e) \
  (sums[i][j][e] - p.weight_zero * (row_sums[i][e] - summed * p.input_zero) - p.input_zero * column_sums[j][e])
#else
#define SUM(i, j, e) sums[i][j][e]
#endif

  // The place in the tile of this lane's results: it holds one row in every 8, and one vector of columns in every 4.
#define ROW(i) (warp_row + (i)*8 + lane / 4)
#define COLUMN(j) (warp_column + ((j)*4 + lane % 4) * LANES)
#define PAIR(i, j) SUM((i) / 2, j, (i) % 2 * 2), SUM((i) / 2, j, (i) % 2 * 2 + 1)
#if LANES == 8
#define SUMS(i, j) (Result)(PAIR(i, 4 * (j)), PAIR(i, 4 * (j) + 1), PAIR(i, 4 * (j) + 2), PAIR(i, 4 * (j) + 3))
#else
#define SUMS(i, j) (Result)(PAIR(i, 2 * (j)), PAIR(i, 2 * (j) + 1))
#endif

#if SPLIT > 1
  local Result* const partial = (local Result*)tiles;
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < BLOCK_M / 8; ++i) {
    UNROLL for (int j = 0; j < BLOCK_N / (4 * LANES); ++j)
        partial[((slice * TILE_M + ROW(i)) * TILE_N + COLUMN(j)) / LANES] = SUMS(i, j);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  emit_partial_tiles(partial, first_row, first_column, ITEMS, p GENERATED_ARGS);
#else
  UNROLL for (int j = 0; j < BLOCK_N / (4 * LANES); ++j) {
    const int column = first_column + COLUMN(j);
    Outcome outcomes[BLOCK_M / 8];
    UNROLL for (int i = 0; i < BLOCK_M / 8; ++i) outcomes[i] = FINISH(first_row + (int)ROW(i), column, SUMS(i, j));
    UNROLL for (int i = 0; i < BLOCK_M / 8; ++i) WRITE(first_row + (int)ROW(i), column, outcomes[i]);
  }
#endif
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
