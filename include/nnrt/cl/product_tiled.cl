#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// A GEMM for GPUs with fast local memory. A work-group computes TILE_M x TILE_N outputs, and each work-item keeps
// BLOCK_M x BLOCK_N of them in registers. A word is a float or, with DOT, four signed bytes; a quad is four words.
// With DOT it needs dot.cl.
//
// Each step of the main loop consumes TILE_K_WORDS words of the depth. Local memory is double-buffered, so a step needs
// only one barrier:
//
//     FETCH       the next tiles, from global memory into registers
//     multiply    the present tiles, from one buffer: x as [TILE_K_WORDS, TILE_M] and w as [TILE_K_WORDS, TILE_N]
//     STASH       the registers, into the other buffer
//     barrier
//
// A small output gives too few work-items to fill the device. So with SPLIT above 1, the work-group has that many
// slices, each of which sums its own part of every step (sliced-K), and their partial tiles are added at the end.
//
// In a variant, BLOCK_M, BLOCK_N, ITEMS_M and TILE_K_WORDS / SPLIT must be multiples of 4, ITEMS must be a multiple of
// QUADS, TILE_K_WORDS must divide 128, and the host's `stages` must be 2.

#define ITEMS_M (TILE_M / BLOCK_M)
#define ITEMS_N (TILE_N / BLOCK_N)
#define ITEMS (ITEMS_M * ITEMS_N * SPLIT)
#define QUADS (TILE_K_WORDS / 4)  // in one row of x, for one step
#define X_QUADS (TILE_M * QUADS)
#define W_QUADS (TILE_N * QUADS)
#define X_LOADS CEIL_DIV(X_QUADS, ITEMS)  // the quads that each work-item fetches for one step
#define W_LOADS CEIL_DIV(W_QUADS, ITEMS)
#define PANEL 32  // the columns in a panel of the packed weights

// x is transposed on its way into local memory, so work-items with different quads of one row would store to the same
// bank. To spread them, the row is xor-ed with this multiple of 4, which depends on the quad.
#define SWIZZLE(quad) ((quad)*LARGER(32 / QUADS, 4) & (SMALLER(TILE_M & -TILE_M, 32) - 1))

#ifdef DOT
typedef int Word;
typedef int4 Quad;
#define PER_WORD 4
#define load_weights(pointer) (*(global const int4*)(pointer))

// Loads sixteen bytes of a row of x from depth k, UNIT at a time; padding reads as the zero point. Flipping the top bit
// of an unsigned byte subtracts 128 and makes it signed. The host has already done the same to `input_zero`.
INLINE Quad gather(global const X_STORED* x, Origin origin, int k, Product p GENERATED_PARAMS) {
  const int flip = (X_STORED)-1 > 0 ? 0x80808080 : 0;
  const int padding = (p.input_zero & 0xff) * 0x01010101 ^ flip;
  int at;
#ifdef FILTERED
  return (k < p.depth ? as_int4(convert_uchar16(filtered(x, origin, k, p GENERATED_ARGS))) : (int4)padding) ^ flip;
#elif UNIT == 16
  return (locate(origin, k, p, &at) ? *(global const int4*)(x + at) : (int4)padding) ^ flip;
#else
  int words[4] = {0, 0, 0, 0};
  UNROLL for (int i = 0; i < 16; i += UNIT) {
    const bool inside = locate(origin, k + i, p, &at);
    words[i / 4] |= UNIT == 4 ? (inside ? *(global const int*)(x + at) : padding)
                              : (int)((uint)((inside ? x[at] : padding) & 0xff) << i % 4 * 8);
  }
  return (int4)(words[0], words[1], words[2], words[3]) ^ flip;
#endif
}
#else
typedef float Word;
typedef float4 Quad;
#define PER_WORD 1
#define load_weights load_w
#define multiply_add(a, b, sum) ((a) * (b) + (sum))

// Loads four elements of a row of x from depth k, as floats; padding reads as 0.
INLINE Quad gather(global const X_STORED* x, Origin origin, int k, Product p GENERATED_PARAMS) {
  int at;
#ifdef FILTERED
  return k < p.depth ? filtered(x, origin, k, p GENERATED_ARGS) : (float4)0;
#elif UNIT == 4
  return locate(origin, k, p, &at) ? load_x(x + at) : (float4)0;
#else
  float words[4];
  UNROLL for (int i = 0; i < 4; ++i) words[i] = locate(origin, k + i, p, &at) ? load_x(x + at) : 0;
  return (float4)(words[0], words[1], words[2], words[3]);
#endif
}
#endif

#define SPREAD(words, i, quad) \
  words[4 * (i)] = quad.x, words[4 * (i) + 1] = quad.y, words[4 * (i) + 2] = quad.z, words[4 * (i) + 3] = quad.w

kernel GROUP(ITEMS, 1) void product_tiled(TENSOR(x), TENSOR(w), Product p, Divisor column_tiles GENERATED_PARAMS) {
  local Quad tiles[LARGER(2 * (X_QUADS + W_QUADS), SPLIT > 1 ? SPLIT * TILE_M * TILE_N / 4 : 0)];
  OPEN(X_STORED, x);
  OPEN(W_STORED, w);
  x += x_matrix((int)get_group_id(2));
  w += get_group_id(2) * p.panels * p.padded_depth * PANEL;
  int first_row = get_group_id(0);
  const int first_column = split_off(&first_row, column_tiles) * TILE_N;
  first_row *= TILE_M;

  // For each step, this work-item fetches the quad at position `quad` in X_LOADS rows of x, and W_LOADS quads of
  // weights.
  const int id = get_local_id(0);
  const int quad = id % QUADS;
  Origin origins[X_LOADS];
  int weights_at[W_LOADS];
  UNROLL for (int i = 0; i < X_LOADS; ++i) origins[i] = origin_of(first_row + (id + i * ITEMS) / QUADS, p);
  UNROLL for (int i = 0; i < W_LOADS; ++i) {
    const int index = min(id + i * ITEMS, W_QUADS - 1);
    const int column = min(first_column + index % (TILE_N / 4) * 4, p.panels * PANEL - 4);
    weights_at[i] =
        column / PANEL * PANEL * p.padded_depth + (index / (TILE_N / 4) * PANEL + column % PANEL) * PER_WORD;
  }

  // The block that it computes: (m, n) among the ITEMS_M x ITEMS_N of its slice. Consecutive work-items form patches of
  // 4 x RUN_N blocks. They read the same few quads of x and w, which local memory can broadcast.
#define RUN_N (ITEMS_N % 8 == 0 ? 8 : ITEMS_N)
  const int slice = id / (ITEMS_M * ITEMS_N);
  const int patch = id % (ITEMS_M * ITEMS_N) / (4 * RUN_N);
  const int m = patch / (ITEMS_N / RUN_N) * 4 + id / (2 * RUN_N) % 2 * 2 + id % 2;
  const int n = patch % (ITEMS_N / RUN_N) * RUN_N + id / 2 % RUN_N;

  Word sums[BLOCK_M][BLOCK_N] = {{0}};
#ifdef DOT
  int row_sums[BLOCK_M] = {0};
  int column_sums[BLOCK_N] = {0};
#endif
  Quad next_x[X_LOADS];
  Quad next_w[W_LOADS];

#define FETCH(k)                                                          \
  UNROLL for (int i = 0; i < X_LOADS; ++i) next_x[i] =                    \
      gather(x, origins[i], (k) + quad * 4 * PER_WORD, p GENERATED_ARGS); \
  UNROLL for (int i = 0; i < W_LOADS; ++i) next_w[i] = load_weights(w + (weights_at[i] + (k)*PANEL));

#define STASH(tile)                                                                                            \
  UNROLL for (int i = 0; i < X_LOADS; ++i) {                                                                   \
    if (X_QUADS % ITEMS != 0 && id + i * ITEMS >= X_QUADS) break;                                              \
    local Word* to = (local Word*)(tile) + quad * 4 * TILE_M + ((id + i * ITEMS) / QUADS ^ SWIZZLE(quad));     \
    to[0] = next_x[i].x, to[TILE_M] = next_x[i].y, to[2 * TILE_M] = next_x[i].z, to[3 * TILE_M] = next_x[i].w; \
  }                                                                                                            \
  UNROLL for (int i = 0; i < W_LOADS; ++i) {                                                                   \
    if (W_QUADS % ITEMS == 0 || id + i * ITEMS < W_QUADS) (tile)[X_QUADS + id + i * ITEMS] = next_w[i];        \
  }

  FETCH(0)
  prefetch_weights(w, p);
  STASH(tiles)
  barrier(CLK_LOCAL_MEM_FENCE);
  // The offset in `tiles` of the buffer that is being multiplied.
  int present = 0;
  for (int k = 0; k < p.depth; k += TILE_K_WORDS * PER_WORD) {
    const bool more = k + TILE_K_WORDS * PER_WORD < p.depth;
    if (more) {
      FETCH(k + TILE_K_WORDS * PER_WORD)
    }
    UNROLL for (int step = 0; step < TILE_K_WORDS / SPLIT; ++step) {
      const int first = slice * (TILE_K_WORDS / SPLIT);
      local const Quad* xs = tiles + present + (first + step) * (TILE_M / 4);
      local const Quad* ws = tiles + present + X_QUADS + (first + step) * (TILE_N / 4);
      Word a[BLOCK_M];
      Word b[BLOCK_N];
      UNROLL for (int i = 0; i < BLOCK_M / 4; ++i) {
        const Quad four = xs[(m + i * ITEMS_M) ^ SWIZZLE(first / 4 + step / 4) / 4];
        SPREAD(a, i, four);
      }
      UNROLL for (int j = 0; j < BLOCK_N / 4; ++j) {
        const Quad four = ws[n + j * ITEMS_N];
        SPREAD(b, j, four);
      }
      UNROLL for (int i = 0; i < BLOCK_M; ++i) {
        UNROLL for (int j = 0; j < BLOCK_N; ++j) sums[i][j] = multiply_add(a[i], b[j], sums[i][j]);
      }
#ifdef DOT
      UNROLL for (int i = 0; i < BLOCK_M; ++i) row_sums[i] =
          multiply_add(a[i], 0x01010101, row_sums[i]) - 4 * p.input_zero;
      UNROLL for (int j = 0; j < BLOCK_N; ++j) column_sums[j] = multiply_add(b[j], 0x01010101, column_sums[j]);
#endif
    }
    present = X_QUADS + W_QUADS - present;
    if (more) {
      STASH(tiles + present)
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

#ifdef DOT
  // Corrects for the zero points: sum (a - za)(b - zb) = sum a b - zb sum (a - za) - za sum b. The last two sums are
  // `row_sums` and `column_sums`, which the main loop found as dot products with ones.
  UNROLL for (int i = 0; i < BLOCK_M; ++i) {
    UNROLL for (int j = 0; j < BLOCK_N; ++j) {
      sums[i][j] -= (WEIGHT_ZERO ? p.weight_zero * row_sums[i] : 0) + p.input_zero * column_sums[j];
    }
  }
#endif

// The place in the tile of the block's row i, and of its j-th four columns. Blocks are interleaved in fours on both
// axes.
#define ROW(i) ((m + (i) / 4 * ITEMS_M) * 4 + (i) % 4)
#define COLUMN(j) ((n + (j)*ITEMS_N) * 4)
#define SUMS(i, j) (Quad)(sums[i][4 * (j)], sums[i][4 * (j) + 1], sums[i][4 * (j) + 2], sums[i][4 * (j) + 3])
#if SPLIT > 1
  UNROLL for (int i = 0; i < BLOCK_M; ++i) {
    UNROLL for (int j = 0; j < BLOCK_N / 4; ++j) tiles[((slice * TILE_M + ROW(i)) * TILE_N + COLUMN(j)) / 4] =
        SUMS(i, j);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  emit_partial_tiles(tiles, first_row, first_column, ITEMS, p GENERATED_ARGS);
#else
  // The epilogue is applied to four rows before any is stored, so that the loads of their side operands can overlap.
  UNROLL for (int j = 0; j < BLOCK_N / 4; ++j) {
    const int column = first_column + COLUMN(j);
    UNROLL for (int four = 0; four < BLOCK_M; four += 4) {
      Outcome outcomes[4];
      UNROLL for (int i = 0; i < 4; ++i) outcomes[i] = FINISH(first_row + ROW(four + i), column, SUMS(four + i, j));
      UNROLL for (int i = 0; i < 4; ++i) WRITE(first_row + ROW(four + i), column, outcomes[i]);
    }
  }
#endif
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
