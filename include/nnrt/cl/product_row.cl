#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The product of a row of floats and a matrix, whose speed is that of reading the matrix. Each column of the weights is
// contiguous: floats, or the codes of product_packed.cl. The grid's axes are columns and rows.
//
// Such a product has too few outputs to fill a GPU with a work-item for each. So a work-group takes COLUMNS of them,
// and its ITEMS work-items share the depth in runs of 8, such that neighbours read adjacent memory.
//
// Each work-group prepares the row for itself. With EPSILON it normalises it, round its mean if CENTER is 1. The row
// then goes through the generated function `prologue`.

#ifndef BITS
#define WEIGHT_PARAMS TENSOR(w)
#define OPEN_WEIGHTS() OPEN(W_STORED, w)
#define RUN_AT(column, run) (w + 8 * ((column)*runs + (run)))
#define UNSCALED(column, run) load_w(RUN_AT(column, run))
#define SCALE(column, run) 1.0f
#endif

// A team is the work-items that can add up their values with no local memory: a warp, a sub-group, or one alone.
#if defined(PTX) && ITEMS % 32 == 0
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

// A sum over the work-group takes two steps, with a barrier between them.
INLINE void contribute(local float* by_team, float value) {
  value = team_sum(value);
  if (LEADS_TEAM) by_team[TEAM] = value;
}
INLINE float collect(local const float* by_team) {
  float sum = 0;
  for (int team = 0; team < TEAMS; ++team) sum += by_team[team];
  return sum;
}

INLINE float dot8(float8 a, float8 b) { return dot(a.lo, b.lo) + dot(a.hi, b.hi); }

// Sets `result` to the mean over the row of `term`, an expression of the eight `values` of a run that gives their sum.
#define MEAN_OF(result, by_team, term)               \
  {                                                  \
    float sum = 0;                                   \
    for (int run = item; run < runs; run += ITEMS) { \
      const float8 values = load_x(x + 8 * run);     \
      sum += term;                                   \
    }                                                \
    contribute(by_team, sum);                        \
    barrier(CLK_LOCAL_MEM_FENCE);                    \
    result = collect(by_team) / (8 * runs);          \
  }

kernel GROUP(ITEMS, 1) void product_row(TENSOR(x), WEIGHT_PARAMS, int pitch, int columns, int runs GENERATED_PARAMS) {
  local float by_team[COLUMNS + 2][MOST_TEAMS];
  OPEN(X_STORED, x);
  OPEN_WEIGHTS();
  const int item = get_local_id(0), first = get_group_id(0) * COLUMNS, row = get_group_id(1);
  x += row * pitch;
#define COLUMN(c) min(first + (c), columns - 1)

  float mean = 0, factor = 1;
#ifdef EPSILON
#ifdef PTX  // The first weights travel while the row is normalised.
  UNROLL for (int c = 0; c < COLUMNS; ++c) PTX_PREFETCH_L2(RUN_AT(COLUMN(c), min(item, runs - 1)));
#endif
#if CENTER
  MEAN_OF(mean, by_team[COLUMNS], dot8(values, 1.0f));
#endif
  MEAN_OF(factor, by_team[COLUMNS + 1], dot8(values - mean, values - mean));
  factor = 1 / sqrt(factor + EPSILON);
#endif

  float sums[COLUMNS] = {0};
  for (int run = item; run < runs; run += ITEMS) {
    const float8 values = prologue(row, 8 * run, (load_x(x + 8 * run) - mean) * factor GENERATED_ARGS);
    UNROLL for (int c = 0; c < COLUMNS; ++c) sums[c] += SCALE(COLUMN(c), run) * dot8(values, UNSCALED(COLUMN(c), run));
  }
  UNROLL for (int c = 0; c < COLUMNS; ++c) contribute(by_team[c], sums[c]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int c = item; c < COLUMNS && first + c < columns; c += ITEMS) EMIT(row, first + c, collect(by_team[c]));
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
