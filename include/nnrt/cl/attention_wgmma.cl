#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Fused attention on Hopper's tensor cores, for halves; attention.cl explains the method. Each warpgroup takes 64
// queries of one head. The blocks of keys and values pass through a ring of STAGES buffers in local
// memory, where the tensor cores read them. As in attention_mma.cl, the scores become the weights of the second product
// without leaving the registers, and four adjacent lanes share two queries.
//
// The softmax takes as long as the products, so several work-groups share a compute unit and fill each other's gaps.

#define ITEMS (128 * WARPGROUPS)
#define TILE_BYTES (64 * 128)  // 64 tokens, and 64 elements of their depth
#define KEY_TILES CEIL_DIV(DEPTH, 64)
#define VALUE_TILES CEIL_DIV(VALUE_DEPTH, 64)

// Local memory is the ring, and then the queries.
#define KEYS_AT(block) (memory + (block) % STAGES * (KEY_TILES + VALUE_TILES) * TILE_BYTES)
#define VALUES_AT(block) (KEYS_AT(block) + KEY_TILES * TILE_BYTES)
#define QUERIES_AT(warpgroup) (memory + (STAGES * (KEY_TILES + VALUE_TILES) + (warpgroup)*KEY_TILES) * TILE_BYTES)

// The offset of the 16 elements of depth from `16 * d` on, among tiles that lie end to end.
#define DEPTH_AT(d) ((d) / 4 * TILE_BYTES + (d) % 4 * 32)

// Starts copying the 64 tokens from `first` on, with `items` work-items sharing the job. What is not there is zeros.
INLINE void fetch_tokens(uint to, global const ushort* from, int first, int tokens, int stride, int depth, int items) {
  const uint chunk = get_local_id(0) % 8, own_row = get_local_id(0) % items / 8;
  UNROLL for (int d = 0; d < depth; d += 64) {
    UNROLL for (int row = 0; row < 64; row += items / 8) {
      const int token = first + own_row + row;
      const bool inside = token < tokens && d + 8 * chunk < depth;
      copy_async(to + d / 64 * TILE_BYTES + row * 128 + SWIZZLED(own_row, chunk),
                 from + (inside ? token * stride + d + 8 * (int)chunk : 0), inside);
    }
  }
}

// Commits a group even past the last key, so that AWAIT_COPIES can count groups.
#define FETCH(block)                                                                        \
  if ((block)*KEYS < p.keys) {                                                              \
    fetch_tokens(KEYS_AT(block), k, (block)*KEYS, p.keys, p.k.token, DEPTH, ITEMS);         \
    fetch_tokens(VALUES_AT(block), v, (block)*KEYS, p.keys, p.v.token, VALUE_DEPTH, ITEMS); \
  }                                                                                         \
  COMMIT_COPIES()

// Which of a lane's two queries, and which key after its first, the sum `i` belongs to.
#define QUERY_OF(i) ((i) / 2 % 2)
#define KEY_OF(i) ((i) / 4 * 8 + (i) % 2)

kernel GROUP(ITEMS, 1) void attention_wgmma(TENSOR(q), TENSOR(k), TENSOR(v), MASK_PARAM Attention p GENERATED_PARAMS) {
  uint memory;
  START_HOPPER_KERNEL(memory);
  KERNEL_DIRECTIVE(".minnctapersm", RESIDENT);
  OPEN_HEAD(ushort, q);
  OPEN_HEAD(ushort, k);
  OPEN_HEAD(ushort, v);
  OPEN_MASK();
  const uint lane = get_local_id(0) % 32, warp_row = get_local_id(0) / 32 % 4 * 16,
             warpgroup = WARPGROUPS == 1 ? 0 : warpgroup_id();
  const int first_query = (get_group_id(0) * WARPGROUPS + warpgroup) * 64;
  const int query = first_query + warp_row + lane / 4;  // and query + 8
  const int pair = lane % 4 * 2;

  fetch_tokens(QUERIES_AT(warpgroup), q, first_query, p.queries, p.q.token, DEPTH, 128);
  UNROLL for (uint block = 0; block < STAGES - 1; ++block) { FETCH(block); }
  // The queries stay in local memory. In registers, NVIDIA's assembler (13.0) lets the weights overwrite them.
  const ulong queries = describe(QUERIES_AT(warpgroup), 1024);

  float tops[2] = {-INFINITY, -INFINITY};
  float totals[2] = {0, 0};
  float scores[32] = {0};
  float sums[VALUE_TILES * 32] = {0};
  uint block = 0;
  NO_UNROLL do {
    AWAIT_COPIES(STAGES_IN_FLIGHT);
    SHOW_TO_TENSOR_CORES();
    barrier(CLK_LOCAL_MEM_FENCE);
    const ulong keys = describe(KEYS_AT(block), 1024), values = describe(VALUES_AT(block), 1024);
    START_PRODUCTS();
    WGMMA(64, "k16.f32.f16.f16", scores, queries, keys, "0", ", 1, 1, 0, 0");
    UNROLL for (int d = 1; d < DEPTH / 16; ++d)
        WGMMA(64, "k16.f32.f16.f16", scores, queries + DEPTH_AT(d) / 16, keys + DEPTH_AT(d) / 16, "1", ", 1, 1, 0, 0");
    COMMIT_PRODUCTS();
    FETCH(block + STAGES - 1);
    const int key = block * KEYS + pair;
#ifdef MASK_STORED
    // The mask is loaded while the tensor cores work. MASK_ROWS is 1 if all queries share it, and else 2.
    float masks[MASK_ROWS][16];
    UNROLL for (int i = 0; i < 16 * MASK_ROWS; ++i) masks[i / 16][i % 16] =
        MASK(query + i / 16 * 8, key + i % 16 / 2 * 8 + i % 2);
#endif
    AWAIT_PRODUCTS(0);
    SETTLE("+f", scores, 32);
#ifdef MASK_STORED
    UNROLL for (int i = 0; i < 32; ++i) scores[i] =
        scores[i] * p.scale + masks[QUERY_OF(i) % MASK_ROWS][i / 4 * 2 + i % 2];
    const float to_exponent = LOG2_E;
#else
    const float to_exponent = p.scale * LOG2_E;  // the scale is positive, so it can wait
#endif
    if ((block + 1) * KEYS > p.keys) {
      UNROLL for (int i = 0; i < 32; ++i) scores[i] = key + KEY_OF(i) < p.keys ? scores[i] : -INFINITY;
    }

    uint weights[KEYS / 16][4];
    UNROLL for (int i = 0; i < 2; ++i) {
      float top = tops[i];
      UNROLL for (int j = 0; j < 8; ++j) top = fmax(top, fmax(scores[4 * j + 2 * i], scores[4 * j + 2 * i + 1]));
      top = fmax(top, exchange(top, 1));
      top = fmax(top, exchange(top, 2));
      const float base = top == -INFINITY ? 0 : top;  // as in `weight`
      const float decay = quick_exp2((tops[i] - base) * to_exponent);
      tops[i] = top;
      totals[i] *= decay;
      UNROLL for (int j = 0; j < VALUE_TILES * 16; ++j) sums[j / 2 * 4 + 2 * i + j % 2] *= decay;
      UNROLL for (int j = 0; j < 8; ++j) {
        const float2 exponents = ((float2)(scores[4 * j + 2 * i], scores[4 * j + 2 * i + 1]) - base) * to_exponent;
        const float2 shares = (float2)(quick_exp2(exponents.x), quick_exp2(exponents.y));
        totals[i] += shares.x + shares.y;
        weights[j / 2][j % 2 * 2 + i] = as_uint(narrow2(shares));
      }
    }

    // The values lie by token, so the tensor cores are told to transpose them.
    SETTLE("+f", sums, VALUE_TILES * 32);
    UNROLL for (int j = 0; j < KEYS / 16; ++j) SETTLE("+r", weights[j], 4);
    START_PRODUCTS();
    UNROLL for (int j = 0; j < KEYS / 16; ++j) {
      UNROLL for (int tile = 0; tile < VALUE_TILES; ++tile) {
        WGMMA_HELD(64, "k16.f32.f16.f16", sums + 32 * tile, weights[j],
                   values + (tile * TILE_BYTES + j * 16 * 128) / 16, "1", ", 1, 1, 1");
      }
    }
    COMMIT_PRODUCTS();
    AWAIT_PRODUCTS(0);
    SETTLE("+f", sums, VALUE_TILES * 32);
  }
  while (++block * KEYS < p.keys)
    ;

  UNROLL for (int i = 0; i < 2; ++i) {
    totals[i] += exchange(totals[i], 1);
    const float factor = normalizer(totals[i] + exchange(totals[i], 2));
    UNROLL for (int d = 0; d < VALUE_DEPTH / 8; ++d) {
      const float2 sum = (float2)(sums[4 * d + 2 * i], sums[4 * d + 2 * i + 1]);
      if (query + 8 * i < p.queries) EMIT(OUT_ROW(query + 8 * i), d * 8 + pair, NORMALIZED(float2, sum, factor));
    }
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
