#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Fused attention for a single query, as when a decoder takes one token; attention.cl explains the method. A work-group
// takes one head, and its work-items share out the keys. For each block of ITEMS keys:
//
//     1. Each work-item scores one key.
//     2. The work-items form SLICES rows, with one item for each vector of the result. A row adds up every SLICES-th
//        value, under a `top` and a `total` of its own.
//
// At the end the rows' sums are brought to one top and added.

#define VECTORS (VALUE_DEPTH / 4)
#define SLICES (ITEMS / VECTORS)

kernel GROUP(ITEMS, 1) void attention_single(TENSOR(q), TENSOR(k), TENSOR(v), MASK_PARAM Attention p GENERATED_PARAMS) {
  local float scores[ITEMS];
  local float2 tops_and_totals[ITEMS];
  local float4 partial[ITEMS];
  OPEN_HEAD(Q_STORED, q);
  OPEN_HEAD(K_STORED, k);
  OPEN_HEAD(V_STORED, v);
  OPEN_MASK();
  const int id = get_local_id(0), slice = id / VECTORS, column = id % VECTORS * 4;

  float top = -INFINITY, total = 0;
  float4 sum = 0;
  for (int first_key = 0; first_key < p.keys; first_key += ITEMS) {
    const int own_key = min(first_key + id, p.keys - 1);
    float4 terms = 0;
    UNROLL for (int d = 0; d < DEPTH; d += 4) terms += load_q(q + d) * load_k(k + (own_key * p.k.token + d));
    scores[id] = SCORE(terms.x + terms.y + terms.z + terms.w, 0, first_key + id);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int count = min(ITEMS, p.keys - first_key);
    const float old_top = top;
    for (int i = slice; i < count; i += SLICES) top = fmax(top, scores[i]);
    const float decay = weight(old_top, top);
    total *= decay;
    sum *= decay;
    _Pragma("unroll 8") for (int i = slice; i < count; i += SLICES) {
      const float share = weight(scores[i], top);
      total += share;
      sum += share * load_v(v + ((first_key + i) * p.v.token + column));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // Work-items beyond the last whole row have repeated some of the first row's work, and are left out here.
  tops_and_totals[id] = (float2)(top, total);
  partial[id] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (slice > 0) return;
  JOIN(SLICES, tops_and_totals[i * VECTORS], partial[i * VECTORS + id]);
  const float factor = normalizer(total);
  EMIT(OUT_ROW(0), column, NORMALIZED(float4, sum, factor));
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
