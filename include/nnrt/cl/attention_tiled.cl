#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Fused attention for any GPU with fast local memory; attention.cl explains the method. A work-group takes QUERIES
// queries of one head. Its work-items form DOWN rows of ACROSS, and each row shares BLOCK queries. For each block of
// keys:
//
//     1. The keys are staged in `tile`. Each work-item scores its queries against four of them.
//     2. A row's work-items exchange their largest scores through `partial`, and write their weights to `weights`.
//        Meanwhile the values replace the keys in `tile`.
//     3. Each work-item adds weights times values to its VECTORS vectors of each query's result.
//
// Each work-item keeps the total of only its own weights, and those are added up at the end.

#define ACROSS 16
#define ITEMS (ACROSS * DOWN)
#define QUERIES (DOWN * BLOCK)
#define PITCH (LARGER(DEPTH, VALUE_DEPTH) / 4 | 1)  // in vectors; odd, so that rows start in different banks
#define VECTORS CEIL_DIV(VALUE_DEPTH / 4, ACROSS)

// Copies `rows` tokens from `first` into local memory. Tokens past `count` repeat the last; such keys get no weight,
// and such queries are not stored.
#define STAGE(tile, name, rows, depth, first, count)                                                       \
  UNROLL for (int i = id; i < CEIL_DIV((rows) * (depth / 4), ITEMS) * ITEMS; i += ITEMS) {                 \
    const int row = i / (depth / 4), vector = i % (depth / 4);                                             \
    if (row < (rows))                                                                                      \
      tile[row][vector] = load_##name(name + (min((first) + row, (count)-1) * p.name.token + 4 * vector)); \
  }

kernel GROUP(ITEMS, 1) void attention_tiled(TENSOR(q), TENSOR(k), TENSOR(v),
                                            CACHE_PARAMS MASK_PARAM Attention p GENERATED_PARAMS) {
  local float4 queries[QUERIES][PITCH];
  local float4 tile[KEYS][PITCH];  // keys, then values
  local float4 weights[QUERIES][KEYS / 4 + 1];
  local float4 partial[QUERIES][ACROSS / 4];
  OPEN_HEAD(Q_STORED, q);
  OPEN_KEYS();
  OPEN_MASK();
  const uint id = get_local_id(0);
  const int x = id / 2 % ACROSS;
  const int y = id / (2 * ACROSS) * 2 + id % 2;
  const int first_query = get_group_id(0) * QUERIES;
#define ROW(i) (y + (i)*DOWN)

  float tops[BLOCK], totals[BLOCK];
  float4 sums[BLOCK][VECTORS];
  UNROLL for (int i = 0; i < BLOCK; ++i) {
    tops[i] = -INFINITY, totals[i] = 0;
    UNROLL for (int j = 0; j < VECTORS; ++j) sums[i][j] = 0;
  }
  STAGE(queries, q, QUERIES, DEPTH, first_query, p.queries)

  for (int first_key = FIRST_KEY(first_query); first_key < END_KEY(first_query + QUERIES - 1); first_key += KEYS) {
    STAGE(tile, k, KEYS, DEPTH, first_key, p.keys)
    barrier(CLK_LOCAL_MEM_FENCE);
    float scores[BLOCK][4] = {{0}};
    _Pragma("unroll 4") for (int d = 0; d < DEPTH / 4; ++d) {
      float4 keys[4];
      UNROLL for (int j = 0; j < 4; ++j) keys[j] = tile[x + j * ACROSS][d];
      UNROLL for (int i = 0; i < BLOCK; ++i) {
        const float4 a = queries[ROW(i)][d];
        UNROLL for (int j = 0; j < 4; ++j) {
          scores[i][j] = a.x * keys[j].x + (a.y * keys[j].y + (a.z * keys[j].z + (a.w * keys[j].w + scores[i][j])));
        }
      }
    }
    UNROLL for (int i = 0; i < BLOCK; ++i) {
      float top = tops[i];
      UNROLL for (int j = 0; j < 4; ++j) {
        scores[i][j] = SCORE(scores[i][j], first_query + ROW(i), first_key + x + j * ACROSS);
        top = fmax(top, scores[i][j]);
      }
      ((local float*)partial[ROW(i)])[x] = top;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    STAGE(tile, v, KEYS, VALUE_DEPTH, first_key, p.keys)
    UNROLL for (int i = 0; i < BLOCK; ++i) {
      local const float4* all = partial[ROW(i)];
      const float4 four = fmax(fmax(all[0], all[1]), fmax(all[2], all[3]));
      const float top = fmax(fmax(four.x, four.y), fmax(four.z, four.w));
      const float decay = weight(tops[i], top);
      tops[i] = top;
      totals[i] *= decay;
      UNROLL for (int j = 0; j < VECTORS; ++j) sums[i][j] *= decay;
      UNROLL for (int j = 0; j < 4; ++j) {
        const float share = weight(scores[i][j], top);
        totals[i] += share;
        ((local float*)weights[ROW(i)])[x + j * ACROSS] = share;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int fours = CEIL_DIV(min(KEYS, p.keys - first_key), 4);
    _Pragma("unroll 4") for (int four = 0; four < fours; ++four) {
      UNROLL for (int j = 0; j < VECTORS; ++j) {
        float4 values[4];
        UNROLL for (int e = 0; e < 4; ++e) values[e] = tile[4 * four + e][min(x + j * ACROSS, VALUE_DEPTH / 4 - 1)];
        UNROLL for (int i = 0; i < BLOCK; ++i) {
          const float4 a = weights[ROW(i)][four];
          sums[i][j] = a.x * values[0] + (a.y * values[1] + (a.z * values[2] + (a.w * values[3] + sums[i][j])));
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  UNROLL for (int i = 0; i < BLOCK; ++i)((local float*)partial[ROW(i)])[x] = totals[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < BLOCK; ++i) {
    local const float4* all = partial[ROW(i)];
    const float4 four = all[0] + all[1] + all[2] + all[3];
    const float factor = normalizer(four.x + four.y + four.z + four.w);
    UNROLL for (int j = 0; j < VECTORS; ++j) {
      const int query = first_query + ROW(i), column = 4 * (x + j * ACROSS);
      if (query < p.queries && column < VALUE_DEPTH)
        EMIT(OUT_ROW(query), column, NORMALIZED(float4, sums[i][j], factor));
    }
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
