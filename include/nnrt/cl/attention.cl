#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// What the fused attention kernels share. They compute softmax(scale * q k^T + mask) v without storing the matrix
// of scores, by an online softmax. Each goes through the keys KEYS at a time, and keeps three things for each query:
//
//     top      the largest score so far
//     total    the sum of the weights so far, where a weight is exp(score - top)
//     sums     the sum of the values so far, each times its weight
//
// When a block of keys raises `top`, the other two are first scaled by exp(old top - new top). The result is sums /
// total.
//
// The grid's axes are blocks of queries, heads and batches. DEPTH is the head size of q and k, and VALUE_DEPTH that of
// v.

#define KEYS 64
#define LOG2_E 1.4426950409f

// The layouts of these two must match those in the host's attention.hpp. Strides are in elements.
typedef struct {
  int batch, token, head;
} Strides;

typedef struct {
  int queries, keys, heads;
  float scale;
  Strides q, k, v, mask;
  int mask_key;  // the mask's stride along the keys; `mask.token` is that along the queries
} Attention;

// Makes a pointer to this work-group's batch and head of a tensor.
#define OPEN_HEAD(type, name) \
  OPEN(type, name);           \
  name += (int)get_group_id(2) * p.name.batch + (int)get_group_id(1) * p.name.head

// With GROUP_HEADS, k and v are caches, and that many adjacent heads share one of theirs. The queries are the tokens
// from a position on, and each sees the `window` keys that end with its own. OPEN_KEYS reads the position, and sets
// `p.keys` to the number that are cached. FIRST_KEY and END_KEY bound the keys that a query sees.
#ifdef GROUP_HEADS
#define CACHE_PARAMS TENSOR(position), int window,
#define CACHED_HEAD ((int)get_group_id(1) / GROUP_HEADS)
#define READ_POSITION()                                      \
  OPEN(int, position);                                       \
  const int start = clamp(*position, 0, p.keys - p.queries); \
  p.keys = start + p.queries
#define OPEN_KEYS()            \
  OPEN(K_STORED, k);           \
  OPEN(V_STORED, v);           \
  k += CACHED_HEAD * p.k.head; \
  v += CACHED_HEAD * p.v.head; \
  READ_POSITION()
#define END_KEY(query) min(start + (query) + 1, p.keys)
#define FIRST_KEY(query) max(END_KEY(query) - window, 0)
#define SEES(query, key) ((key) >= FIRST_KEY(query) && (key) < END_KEY(query))
#else
#define CACHE_PARAMS
#define OPEN_KEYS()       \
  OPEN_HEAD(K_STORED, k); \
  OPEN_HEAD(V_STORED, v)
#define END_KEY(query) p.keys
#define FIRST_KEY(query) 0
#define SEES(query, key) ((key) < p.keys)
#endif

#ifdef MASK_STORED
#define MASK_PARAM TENSOR(mask),
#define OPEN_MASK() OPEN_HEAD(MASK_STORED, mask)
#define MASK(query, key) \
  load_mask(mask + (min(query, p.queries - 1) * p.mask.token + min(key, p.keys - 1) * p.mask_key))
#else
#define MASK_PARAM
#define OPEN_MASK()
#define MASK(query, key) 0.0f
#endif

// Keys that a query does not see score minus infinity, and so get no weight.
#define SCORE(dot, query, key) ((dot)*p.scale + (SEES(query, key) ? MASK(query, key) : -INFINITY))
#define OUT_ROW(query) (((int)get_group_id(2) * p.queries + (query)) * p.heads + (int)get_group_id(1))

// exp(score - top). While every key so far is masked out, both are minus infinity, and this gives 0 rather than NaN.
INLINE float weight(float score, float top) { return exp2((score - (top == -INFINITY ? 0 : top)) * LOG2_E); }

// Sets `top`, `total` and `sum` from `count` partial results, after bringing those to one top. The other two arguments
// are expressions of `i`: a vector that starts with the top and the total of part i, and its sums.
#define JOIN(count, top_and_total, sums)                                \
  top = -INFINITY, total = 0, sum = 0;                                  \
  for (int i = 0; i < (count); ++i) top = fmax(top, (top_and_total).x); \
  for (int i = 0; i < (count); ++i) {                                   \
    const float decay = weight((top_and_total).x, top);                 \
    total += decay * (top_and_total).y;                                 \
    sum += decay * (sums);                                              \
  }

// The factor 1 / total. The total is 0 if every key is masked out, and NaN if a score is NaN. The result is then 0 if
// the host set ZERO_IF_HIDDEN or ZERO_IF_NAN respectively, and otherwise NaN.
INLINE float normalizer(float total) { return ZERO_IF_HIDDEN && total == 0 ? 0 : 1 / total; }
#define NORMALIZED(Type, sums, factor) (ZERO_IF_NAN && isnan(factor) ? (Type)0 : (sums) * (factor))
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
