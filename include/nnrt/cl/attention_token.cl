#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Attention with a cache for one new token. It follows attention.cl and attention_cached.cl.
//
// The few heads alone would leave most of a GPU idle. So the cached keys of a head are cut into `parts`, and a
// work-group takes one: the grid's axes are parts and heads. Each leaves a partial result in `results`, and those are
// then joined. With COUNTS the last work-group of a head to finish does that, and otherwise `join_parts` does.
//
// In a work-group, each work-item scores one key. The work-items then form SLICES, each of which adds up a share of the
// values, with a work-item for each vector of four.

#define VECTORS (VALUE_DEPTH / 4)
#define SLICES (ITEMS / VECTORS)
#define SLICE ((int)get_local_id(0) / VECTORS)
#define VECTOR ((int)get_local_id(0) % VECTORS)

// The softmax over some of the keys, for one vector of the values.
typedef struct {
  float4 sum;
  float top, total;
} Partial;
#define NO_KEYS \
  { (float4)0, -INFINITY, 0 }

// Adds the partial result of other keys, after bringing both to one top.
INLINE void merge(Partial* into, float top, float total, float4 sum) {
  const float highest = fmax(into->top, top), decay = weight(into->top, highest), share = weight(top, highest);
  into->top = highest;
  into->total = into->total * decay + total * share;
  into->sum = into->sum * decay + sum * share;
}

// Gives the first slice the result of all.
INLINE void merge_slices(Partial* own, local float2* tops_and_totals, local float4* sums) {
  tops_and_totals[get_local_id(0)] = (float2)(own->top, own->total);
  sums[get_local_id(0)] = own->sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (SLICE > 0) return;
  float top, total;
  float4 sum;
  JOIN(SLICES, tops_and_totals[i * VECTORS], sums[i * VECTORS + VECTOR]);
  own->top = top, own->total = total, own->sum = sum;
}

// In `results` a part is its vectors, and then one that holds its top and its total.
#define OPEN_RESULTS()          \
  OPEN_TARGET(float4, results); \
  results += (int)get_group_id(1) * parts * (VECTORS + 1)

#if defined(COUNTS) || defined(JOIN_PARTS)
#ifndef COUNTS
#define load_fresh(at) (*(at))
#endif

INLINE void emit_head(global const float4* results, int parts, local float2* tops_and_totals,
                      local float4* sums GENERATED_PARAMS) {
  Partial all = NO_KEYS;
  for (int part = SLICE; part < parts && SLICE < SLICES; part += SLICES) {
    const float4 top_and_total = load_fresh(results + (part * (VECTORS + 1) + VECTORS));
    merge(&all, top_and_total.x, top_and_total.y, load_fresh(results + (part * (VECTORS + 1) + VECTOR)));
  }
  merge_slices(&all, tops_and_totals, sums);
  const float factor = normalizer(all.total);
  if (SLICE == 0) EMIT((int)get_group_id(1), 4 * VECTOR, NORMALIZED(float4, all.sum, factor));
}
#endif

#ifdef JOIN_PARTS

kernel GROUP(ITEMS, 1) void join_parts(TARGET(results), int parts GENERATED_PARAMS) {
  local float2 tops_and_totals[ITEMS];
  local float4 sums[ITEMS];
  OPEN_RESULTS();
  emit_head(results, parts, tops_and_totals, sums GENERATED_ARGS);
}

#else

// Writes four elements to a cache, whose rows need not be aligned.
#define STORE_FOUR(at, vector) vstore4(TO_CACHE(vector), 0, at)

// NVIDIA's GPUs have the registers to keep many loads in flight, and a phone's would spill them to memory. Mesa unrolls
// a short loop whatever it is told, so there the depth is read from the stride of the cache, which is dense.
#ifdef PTX
#define FOR_KEY_VECTORS(d) UNROLL for (int d = 0; d < DEPTH; d += 4)
#define UNROLL_VALUES _Pragma("unroll 8")
#else
#define FOR_KEY_VECTORS(d) for (int d = 0; d < p.k.token; d += 4)
#define UNROLL_VALUES NO_UNROLL
#endif

// `first_query` and `first_key` are where the generated prologues count the elements of q and of the new keys from.
kernel GROUP(ITEMS, 1) void attention_part(TENSOR(q), NEW_PARAMS, TARGET(k), TARGET(v),
                                           CACHE_PARAMS MASK_PARAM Attention p, int first_query, int first_key,
                                           int parts, TARGET(results) GENERATED_PARAMS) {
  local float4 query[DEPTH / 4], new_key[DEPTH / 4], sums[ITEMS];
  local float2 tops_and_totals[ITEMS];
  local float scores[ITEMS];
  OPEN_HEAD(Q_STORED, q);
  OPEN_NEW(CACHED_HEAD);
  OPEN_MASK();
  OPEN_RESULTS();
  READ_POSITION();
  const int id = get_local_id(0), part = get_group_id(0), head = get_group_id(1);
  const int length = CEIL_DIV(start - FIRST_KEY(0), parts);
  const int begin = FIRST_KEY(0) + part * length, end = min(begin + length, start);
#ifdef PTX  // The first keys and values travel while the query is made.
  if (begin + id < end) {
    PTX_PREFETCH_L2(k + (begin + id) * p.k.token);
    PTX_PREFETCH_L2(v + (begin + id) * p.v.token);
  }
#endif

  // Work-groups cannot wait for each other. So the first part of each head takes the new token from where it came, and
  // one of those that share a cached head appends it.
  const bool appends = part == 0 && head % GROUP_HEADS == 0;
  for (int d = 4 * id; d < DEPTH; d += 4 * ITEMS) {
    const float4 own = of_query(0, first_query + head * DEPTH + d, load_q(q + d) GENERATED_ARGS);
    const float4 key = of_key(0, first_key + CACHED_HEAD * DEPTH + d, load_new_k(new_k + d) GENERATED_ARGS);
    query[d / 4] = own, new_key[d / 4] = key;
    if (appends) STORE_FOUR(k + (start * p.k.token + d), key);
  }
  const float4 new_value = load_new_v(new_v + 4 * VECTOR);
  if (appends && SLICE == 0) STORE_FOUR(v + (start * p.v.token + 4 * VECTOR), new_value);
  barrier(CLK_LOCAL_MEM_FENCE);

  Partial own = NO_KEYS;
  for (int first = begin; first < end; first += ITEMS) {
    const int key = min(first + id, end - 1), count = min(ITEMS, end - first);
    float4 terms = 0;
    FOR_KEY_VECTORS(d) terms += query[d / 4] * load_k(k + (key * p.k.token + d));
    scores[id] = SCORE(terms.x + terms.y + terms.z + terms.w, 0, key);
    barrier(CLK_LOCAL_MEM_FENCE);

    float top = -INFINITY, total = 0;
    float4 sum = 0;
    for (int i = SLICE; i < count; i += SLICES) top = fmax(top, scores[i]);
    UNROLL_VALUES for (int i = SLICE; i < count; i += SLICES) {
      const float share = weight(scores[i], top);
      total += share;
      sum += share * load_v(v + ((first + i) * p.v.token + 4 * VECTOR));
    }
    merge(&own, top, total, sum);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (part == 0 && SLICE == 0) {
    float4 terms = 0;
    for (int d = 0; d < DEPTH / 4; ++d) terms += query[d] * new_key[d];
    merge(&own, SCORE(terms.x + terms.y + terms.z + terms.w, 0, start), 1, new_value);
  }

  merge_slices(&own, tops_and_totals, sums);
  if (SLICE == 0) results[part * (VECTORS + 1) + id] = own.sum;
  if (id == 0) results[part * (VECTORS + 1) + VECTORS] = (float4)(own.top, own.total, 0, 0);

#ifdef COUNTS
  local uint finished;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (id < 32) finished = count_warp_in(COUNTS + head, parts);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (finished == parts - 1) emit_head(results, parts, tops_and_totals, sums GENERATED_ARGS);
#endif
}

#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
