#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The product of a row of floats and a matrix, whose speed is that of reading the matrix. Each column of the weights is
// contiguous: floats, or the codes of product_packed.cl. The grid's axes are columns and rows.
//
// Such a product has too few outputs to fill a GPU with a work-item for each. So a work-group takes COLUMNS of them,
// and its ITEMS work-items share the depth in chunks of RUNS runs of 8, such that neighbours read adjacent memory.
//
// Each work-group prepares the row for itself. With EPSILON it normalises it, round its mean if CENTER is 1. The row
// then goes through the generated function `prologue`. With NORM_LAST that only scales it, so the norm's factor can be
// applied to the results instead, and the products need not wait for it.

#ifndef BITS
#define WEIGHT_PARAMS TENSOR(w)
#define OPEN_WEIGHTS() OPEN(W_STORED, w)
#define CHUNK_AT(column, chunk) (w + 8 * ((column)*chunks + (chunk)))
typedef float8 Chunk;
#define load_chunk load_w
#define run_of(chunk, run) (chunk)
#endif

// A team is the work-items that can add up their values with no local memory: a warp, a sub-group, or one alone.
#if defined(PTX) && ITEMS % 32 == 0
#define WARPS
#define MOST_TEAMS (ITEMS / 32)
#define TEAMS MOST_TEAMS
#define TEAM (get_local_id(0) / 32)
INLINE float team_sum(float value) {
  UNROLL for (int bit = 16; bit > 0; bit /= 2) value += exchange(value, bit);
  return value;
}
#define LEADS_TEAM (get_local_id(0) % 32 == 0)
#elif defined(SUB_GROUP_ADD)
#define MOST_TEAMS ITEMS
#define TEAMS get_num_sub_groups()
#define TEAM get_sub_group_id()
#define team_sum SUB_GROUP_ADD
#define LEADS_TEAM (get_sub_group_local_id() == 0)
#else
#define MOST_TEAMS ITEMS
#define TEAMS ITEMS
#define TEAM get_local_id(0)
#define team_sum(value) (value)
#define LEADS_TEAM true
#endif

// Mesa's llvmpipe crashes if a function that was not inlined asks for its sub-group, and INLINE leaves that to Mesa.
#define TEAM_INLINE static inline __attribute__((always_inline))

// A sum over the work-group takes two steps, with a barrier between them.
TEAM_INLINE void contribute(local float* by_team, float value) {
  value = team_sum(value);
  if (LEADS_TEAM) by_team[TEAM] = value;
}
TEAM_INLINE float collect(local const float* by_team) {
  float sum = 0;
  for (int team = 0; team < TEAMS; ++team) sum += by_team[team];
  return sum;
}

// The first of those steps, for the sum of each column.
TEAM_INLINE void contribute_all(local float (*by_team)[MOST_TEAMS], float* sums) {
#ifdef WARPS
  // In each round a lane hands half of its columns to another, and takes that one's share of the other half.
  const int lane = get_local_id(0) % 32;
  UNROLL for (int kept = COLUMNS / 2; kept > 0; kept /= 2) {
    const int bit = 32 * kept / COLUMNS;
    UNROLL for (int c = 0; c < COLUMNS / 2; ++c) {
      const float low = sums[c], high = sums[c + kept];
      if (c < kept) sums[c] = (lane & bit ? high : low) + exchange(lane & bit ? low : high, bit);
    }
  }
  UNROLL for (int bit = 16 / COLUMNS; bit > 0; bit /= 2) sums[0] += exchange(sums[0], bit);
  if (lane % (32 / COLUMNS) == 0) by_team[lane * COLUMNS / 32][TEAM] = sums[0];
#else
  UNROLL for (int c = 0; c < COLUMNS; ++c) contribute(by_team[c], sums[c]);
#endif
}

INLINE float2 add_products(float2 sum, float8 a, float8 b) {
  return sum + a.s01 * b.s01 + a.s23 * b.s23 + a.s45 * b.s45 + a.s67 * b.s67;
}

// Sets `result` to the mean over the row of a * b, which are expressions of the eight `values` of a run.
#define MEAN_OF(result, by_team, a, b)                        \
  {                                                           \
    float2 sum = 0;                                           \
    for (int run = item; run < RUNS * chunks; run += ITEMS) { \
      const float8 values = load_x(x + 8 * run);              \
      sum = add_products(sum, a, b);                          \
    }                                                         \
    contribute(by_team, sum.x + sum.y);                       \
    barrier(CLK_LOCAL_MEM_FENCE);                             \
    result = collect(by_team) / (8 * RUNS * chunks);          \
  }

kernel GROUP(ITEMS, 1) void product_row(TENSOR(x), WEIGHT_PARAMS, int pitch, int columns, int chunks GENERATED_PARAMS) {
  local float by_team[COLUMNS + 2][MOST_TEAMS];
  OPEN(X_STORED, x);
  OPEN_WEIGHTS();
  const int item = get_local_id(0), first = get_group_id(0) * COLUMNS, row = get_group_id(1);
  x += row * pitch;
#define COLUMN(c) min(first + (c), columns - 1)

  float mean = 0, factor = 1;
#if defined(EPSILON) && !defined(NORM_LAST)
#if CENTER
  MEAN_OF(mean, by_team[COLUMNS], values, 1.0f);
#endif
  MEAN_OF(factor, by_team[COLUMNS + 1], values - mean, values - mean);
  factor = 1 / sqrt(factor + EPSILON);
#endif

  float sums[COLUMNS] = {0};
  float2 squares = 0;
  NO_UNROLL for (int chunk = item; chunk < chunks; chunk += ITEMS) {
    Chunk weights[COLUMNS];
    UNROLL for (int c = 0; c < COLUMNS; ++c) weights[c] = load_chunk(CHUNK_AT(COLUMN(c), chunk));
    float2 products[COLUMNS] = {0}, total = 0;
    UNROLL for (int run = 0; run < RUNS; ++run) {
      const int at = 8 * (RUNS * chunk + run);
      const float8 given = load_x(x + at), values = prologue(row, at, (given - mean) * factor GENERATED_ARGS);
      squares = add_products(squares, given, given);
      total = add_products(total, values, 1.0f);
      UNROLL for (int c = 0; c < COLUMNS; ++c) products[c] = add_products(products[c], values, run_of(weights[c], run));
    }
    UNROLL for (int c = 0; c < COLUMNS; ++c) {
#ifdef BITS
      sums[c] +=
          SCALE(COLUMN(c), chunk) * (products[c].x + products[c].y - ZERO(COLUMN(c), chunk) * (total.x + total.y));
#else
      sums[c] += products[c].x + products[c].y;
#endif
    }
  }
  contribute_all(by_team, sums);
#ifdef NORM_LAST
  contribute(by_team[COLUMNS], squares.x + squares.y);
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int c = item; c < COLUMNS && first + c < columns; c += ITEMS) {
    float result = collect(by_team[c]);
#ifdef NORM_LAST
    result *= rsqrt(collect(by_team[COLUMNS]) / (8 * RUNS * chunks) + EPSILON);
#endif
    EMIT(row, first + c, result);
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
