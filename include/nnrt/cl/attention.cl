#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// What the attention kernels share. Both go through the keys KEYS at a time, and keep for each query the largest score
// so far and the sum of weights relative to it. So the matrix of scores is never stored.

#define KEYS 64
#define LOG2_E 1.4426950409f

typedef struct {
  int batch, token, head;
} Strides;

typedef struct {
  int queries, keys, heads;
  float scale;
  Strides q, k, v, mask;
  int mask_key;
} Attention;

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

#define SCORE(dot, query, key) ((dot)*p.scale + ((key) < p.keys ? MASK(query, key) : -INFINITY))
#define OUT_ROW(query) (((int)get_group_id(2) * p.queries + (query)) * p.heads + (int)get_group_id(1))

// exp(score - top), which is 0 while every key so far is hidden.
INLINE float weight(float score, float top) { return exp2((score - (top == -INFINITY ? 0 : top)) * LOG2_E); }

// The total of a query's weights is 0 if every key is hidden, and NaN if a score is. The host says which of those
// cases give 0, by ZERO_IF_HIDDEN and ZERO_IF_NAN. The others give NaN.
INLINE float normalizer(float total) { return ZERO_IF_HIDDEN && total == 0 ? 0 : 1 / total; }
#define NORMALIZED(Type, sums, factor) (ZERO_IF_NAN && isnan(factor) ? (Type)0 : (sums) * (factor))
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
