#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The kernels that only attention with a cache has; attention.cl explains the method and the macros. Here `k` and `v`
// are the caches, and `new_k` and `new_v` the keys and values of the tokens that are being added.

#define NEW_PARAMS TENSOR(new_k), TENSOR(new_v), Strides new_k_strides, Strides new_v_strides
#define OPEN_NEW(head_index)                \
  OPEN(NEW_K_STORED, new_k);                \
  OPEN(NEW_V_STORED, new_v);                \
  OPEN_TARGET(K_STORED, k);                 \
  OPEN_TARGET(V_STORED, v);                 \
  new_k += (head_index)*new_k_strides.head; \
  new_v += (head_index)*new_v_strides.head; \
  k += (head_index)*p.k.head;               \
  v += (head_index)*p.v.head

#define LOAD_FOUR(name, d) \
  (float4)(load_##name(name + d), load_##name(name + d + 1), load_##name(name + d + 2), load_##name(name + d + 3))

#if defined(APPEND)

// Copies the new keys and values into the caches. The grid's axes are elements and cached heads.
kernel void append_to_cache(NEW_PARAMS, TARGET(k), TARGET(v), CACHE_PARAMS Attention p) {
  OPEN_NEW((int)get_group_id(1));
  READ_POSITION();
  const int token = get_global_id(0) / LARGER(DEPTH, VALUE_DEPTH), d = get_global_id(0) % LARGER(DEPTH, VALUE_DEPTH);
  if (token >= p.queries) return;
  if (d < DEPTH) k[(start + token) * p.k.token + d] = TO_CACHE(load_new_k(new_k + (token * new_k_strides.token + d)));
  if (d < VALUE_DEPTH)
    v[(start + token) * p.v.token + d] = TO_CACHE(load_new_v(new_v + (token * new_v_strides.token + d)));
}

#elif defined(PLAIN)

// For any device and any head size: one work-item for each query and head, and no local memory.
kernel void attention_plain(TENSOR(q), TENSOR(k), TENSOR(v), CACHE_PARAMS MASK_PARAM Attention p GENERATED_PARAMS) {
  OPEN_HEAD(Q_STORED, q);
  OPEN_KEYS();
  OPEN_MASK();
  const int query = get_global_id(0);
  if (query >= p.queries) return;
  float top = -INFINITY, total = 0;
  float sums[VALUE_DEPTH] = {0};
  for (int key = FIRST_KEY(query); key < END_KEY(query); ++key) {
    float dot = 0;
    for (int d = 0; d < DEPTH; ++d) dot += load_q(q + (query * p.q.token + d)) * load_k(k + (key * p.k.token + d));
    const float score = SCORE(dot, query, key), old_top = top;
    top = fmax(top, score);
    const float decay = weight(old_top, top), share = weight(score, top);
    total = total * decay + share;
    for (int d = 0; d < VALUE_DEPTH; ++d) sums[d] = sums[d] * decay + share * load_v(v + (key * p.v.token + d));
  }
  const float factor = normalizer(total);
  for (int d = 0; d < VALUE_DEPTH; ++d) EMIT(OUT_ROW(query), d, NORMALIZED(float, sums[d], factor));
}

#elif defined(ITEMS)

// For one new token, whose few heads alone would leave most of a GPU idle. The keys of a head are cut into `parts`, and
// a work-group takes one: the grid's axes are parts and heads. It works as attention_single.cl does, and leaves its
// `sums`, `top` and `total` for `join_parts`.
//
// It appends the token too. Work-groups cannot wait for each other, so all of them read the new key and value from
// where they came, and one for each cached head copies them.
#define VECTORS (VALUE_DEPTH / 4)
#define SLICES (ITEMS / VECTORS)

kernel GROUP(ITEMS, 1) void attention_part(TENSOR(q), NEW_PARAMS, TARGET(k), TARGET(v),
                                           CACHE_PARAMS MASK_PARAM Attention p, int parts, TARGET(results)) {
  local float scores[ITEMS];
  local float2 tops_and_totals[ITEMS];
  local float4 partial[ITEMS];
  OPEN_HEAD(Q_STORED, q);
  OPEN_NEW(CACHED_HEAD);
  OPEN_MASK();
  OPEN_TARGET(float4, results);
  READ_POSITION();
  const int id = get_local_id(0), slice = id / VECTORS, column = id % VECTORS * 4;
  if (get_group_id(0) == 0 && get_group_id(1) % GROUP_HEADS == 0) {
    for (int d = id; d < DEPTH; d += ITEMS) k[start * p.k.token + d] = TO_CACHE(load_new_k(new_k + d));
    for (int d = id; d < VALUE_DEPTH; d += ITEMS) v[start * p.v.token + d] = TO_CACHE(load_new_v(new_v + d));
  }

  const int length = CEIL_DIV(p.keys - FIRST_KEY(0), parts);
  const int begin = FIRST_KEY(0) + (int)get_group_id(0) * length, end = min(begin + length, p.keys);
  float top = -INFINITY, total = 0;
  float4 sum = 0;
  for (int first_key = begin; first_key < end; first_key += ITEMS) {
    const int key = first_key + id;
    float4 terms = 0;
    if (key < min(end, start)) {
      UNROLL for (int d = 0; d < DEPTH; d += 4) terms += load_q(q + d) * load_k(k + (key * p.k.token + d));
    } else if (key == start) {
      UNROLL for (int d = 0; d < DEPTH; d += 4) terms += load_q(q + d) * LOAD_FOUR(new_k, d);
    }
    scores[id] = SCORE(terms.x + terms.y + terms.z + terms.w, 0, key);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int count = min(ITEMS, end - first_key);
    const float old_top = top;
    for (int i = slice; i < count; i += SLICES) top = fmax(top, scores[i]);
    const float decay = weight(old_top, top);
    total *= decay;
    sum *= decay;
    _Pragma("unroll 8") for (int i = slice; i < count; i += SLICES) {
      const float share = weight(scores[i], top);
      total += share;
      sum += share *
             (first_key + i < start ? load_v(v + ((first_key + i) * p.v.token + column)) : LOAD_FOUR(new_v, column));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  tops_and_totals[id] = (float2)(top, total);
  partial[id] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (slice > 0) return;
  JOIN(SLICES, tops_and_totals[i * VECTORS], partial[i * VECTORS + id]);
  results += ((int)get_group_id(1) * parts + (int)get_group_id(0)) * (VECTORS + 1);
  results[id] = sum;
  if (id == 0) results[VECTORS] = (float4)(top, total, 0, 0);
}

#else

// One work-item for each vector of the result.
kernel void join_parts(TENSOR(results), int heads, int parts GENERATED_PARAMS) {
  OPEN(float4, results);
  const int vectors = VALUE_DEPTH / 4, head = get_global_id(0) / vectors, vector = get_global_id(0) % vectors;
  if (head >= heads) return;
  results += head * parts * (vectors + 1);
  float top, total;
  float4 sum;
  JOIN(parts, results[i * (vectors + 1) + vectors], results[i * (vectors + 1) + vector]);
  const float factor = normalizer(total);
  EMIT(head, 4 * vector, NORMALIZED(float4, sum, factor));
}

#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
