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

#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
