#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Fused attention on NVIDIA's tensor cores, for halves; attention.cl explains the method. Each warp takes 16 queries of
// one head and keeps them in registers, while the work-group stages each block of keys and values in local memory.
//
// MMA gives the scores q k^T in the same layout across lanes that it takes its left operand in. So they become the
// weights of the second product without leaving the registers. Each lane holds parts of two queries, and four adjacent
// lanes share them (see MMA in nvidia.cl), so maxima and totals are combined by two shuffles.

#define ITEMS (32 * WARPS)
#define PITCH(depth) ((depth) / 8 + 1)  // in chunks of 16 bytes; odd, so that rows start in different banks

// Starts copying a block of keys or values into local memory, as one group of copies. Tokens past the last repeat it.
#define STAGE(tile, name, depth)                                                            \
  for (uint i = id; i < KEYS * (depth / 8); i += ITEMS) {                                   \
    const int row = i / (depth / 8), chunk = i % (depth / 8);                               \
    copy_async(SHARED_ADDRESS(&tile[row][chunk]),                                           \
               name + (min(first_key + row, p.keys - 1) * p.name.token + 8 * chunk), true); \
  }                                                                                         \
  COMMIT_COPIES();

kernel GROUP(ITEMS, 1) void attention_mma(TENSOR(q), TENSOR(k), TENSOR(v), MASK_PARAM Attention p GENERATED_PARAMS) {
  local uint4 keys[KEYS][PITCH(DEPTH)];
  local uint4 values[KEYS][PITCH(VALUE_DEPTH)];
  OPEN_HEAD(ushort, q);
  OPEN_HEAD(ushort, k);
  OPEN_HEAD(ushort, v);
  OPEN_MASK();
  const uint id = get_local_id(0);
  const uint lane = id % 32;
  const int query = (get_group_id(0) * WARPS + id / 32) * 16 + lane / 4;  // and query + 8
  const int pair = lane % 4 * 2;

  uint queries[DEPTH / 16][4];
  UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
    UNROLL for (int e = 0; e < 4; ++e) {
      queries[d][e] =
          *(global const uint*)(q + (min(query + e % 2 * 8, p.queries - 1) * p.q.token + d * 16 + e / 2 * 8 + pair));
    }
  }
  float tops[2] = {-INFINITY, -INFINITY};
  float totals[2] = {0, 0};
  float sums[VALUE_DEPTH / 8][4] = {{0}};

  for (int first_key = 0; first_key < p.keys; first_key += KEYS) {
    STAGE(keys, k, DEPTH)
    STAGE(values, v, VALUE_DEPTH)
    AWAIT_COPIES(1);  // the keys have arrived; the values may still be in flight
    barrier(CLK_LOCAL_MEM_FENCE);

    float scores[KEYS / 8][4] = {{0}};
    UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
      UNROLL for (int j = 0; j < KEYS / 16; ++j) {
        uint b[4];
        LOAD_MATRICES("", b, SHARED_ADDRESS(&keys[j * 16 + lane / 16 * 8 + lane % 8][2 * d + lane / 8 % 2]));
        MMA_HALF(scores[2 * j], queries[d], b[0], b[1]);
        MMA_HALF(scores[2 * j + 1], queries[d], b[2], b[3]);
      }
    }

    uint weights[KEYS / 16][4];
    UNROLL for (int i = 0; i < 2; ++i) {
      float top = tops[i];
      UNROLL for (int j = 0; j < KEYS / 4; ++j) {
        float* score = &scores[j / 2][2 * i + j % 2];
        *score = SCORE(*score, query + 8 * i, first_key + j / 2 * 8 + pair + j % 2);
        top = fmax(top, *score);
      }
      top = fmax(top, exchange(top, 1));
      top = fmax(top, exchange(top, 2));
      const float decay = weight(tops[i], top);
      tops[i] = top;
      totals[i] *= decay;
      UNROLL for (int j = 0; j < VALUE_DEPTH / 4; ++j) sums[j / 2][2 * i + j % 2] *= decay;
      UNROLL for (int j = 0; j < KEYS / 8; ++j) {
        const float2 shares = (float2)(weight(scores[j][2 * i], top), weight(scores[j][2 * i + 1], top));
        totals[i] += shares.x + shares.y;
        weights[j / 2][j % 2 * 2 + i] = as_uint(narrow2(shares));
      }
    }

    AWAIT_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int j = 0; j < KEYS / 16; ++j) {
      UNROLL for (int d = 0; d < VALUE_DEPTH / 16; ++d) {
        uint b[4];
        LOAD_MATRICES(".trans", b, SHARED_ADDRESS(&values[j * 16 + lane % 16][2 * d + lane / 16]));
        MMA_HALF(sums[2 * d], weights[j], b[0], b[1]);
        MMA_HALF(sums[2 * d + 1], weights[j], b[2], b[3]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  UNROLL for (int i = 0; i < 2; ++i) {
    totals[i] += exchange(totals[i], 1);
    const float factor = normalizer(totals[i] + exchange(totals[i], 2));
    UNROLL for (int d = 0; d < VALUE_DEPTH / 8; ++d) {
      const float2 result = NORMALIZED(float2, (float2)(sums[d][2 * i], sums[d][2 * i + 1]), factor);
      if (query + 8 * i < p.queries) EMIT(OUT_ROW(query + 8 * i), d * 8 + pair, result);
    }
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
