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

// The layouts of these two must match those in the host's `attention_recipe`. Strides are in elements.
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

// Keys past the last score minus infinity, and so get no weight.
#define SCORE(dot, query, key) ((dot)*p.scale + ((key) < p.keys ? MASK(query, key) : -INFINITY))
#define OUT_ROW(query) (((int)get_group_id(2) * p.queries + (query)) * p.heads + (int)get_group_id(1))

// exp(score - top). While every key so far is masked out, both are minus infinity, and this gives 0 rather than NaN.
INLINE float weight(float score, float top) { return exp2((score - (top == -INFINITY ? 0 : top)) * LOG2_E); }

// The factor 1 / total. The total is 0 if every key is masked out, and NaN if a score is NaN. The result is then 0 if
// the host set ZERO_IF_HIDDEN or ZERO_IF_NAN respectively, and otherwise NaN.
INLINE float normalizer(float total) { return ZERO_IF_HIDDEN && total == 0 ? 0 : 1 / total; }
#define NORMALIZED(Type, sums, factor) (ZERO_IF_NAN && isnan(factor) ? (Type)0 : (sums) * (factor))
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
