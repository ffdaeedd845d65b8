#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Group normalisation of images [N, pixels, channels], in two kernels with the same grid: parts x slabs x N. A slab is
// some whole groups of GROUP_SIZE channels. A work-group has ACROSS x DOWN work-items, each with four channels of the
// slab, and takes every `parts`-th band of DOWN pixels.
//
//     find_moments        the mean and the spread of each channel, over one part of the pixels
//     normalize_groups    merges those of all parts, then those of a group's channels, and normalises its own part

#define ITEMS (ACROSS * DOWN)
#define SLAB_GROUPS (4 * ACROSS / GROUP_SIZE)

// `squares` is the sum of the squared distances from the mean. Merging such moments (Chan, Golub and LeVeque, 1979)
// needs one pass over the data, and unlike a sum of squares loses nothing if the mean is far from zero.
typedef struct {
  float count;
  float4 mean, squares;
} Moments;

INLINE Moments merged(Moments a, Moments b) {
  const float count = a.count + b.count, share = b.count / fmax(count, 1);
  const float4 distance = b.mean - a.mean, shift = distance * share;
  return (Moments){count, a.mean + shift, a.squares + b.squares + shift * (distance * a.count)};
}

// Local memory for the moments of each work-item.
typedef struct {
  float4 means[ITEMS], squares[ITEMS];
  float counts[ITEMS];
} Shared;

INLINE Moments moments_at(local const Shared* shared, int id) {
  return (Moments){shared->counts[id], shared->means[id], shared->squares[id]};
}
INLINE void put_moments(local Shared* shared, int id, Moments moments) {
  shared->counts[id] = moments.count, shared->means[id] = moments.mean, shared->squares[id] = moments.squares;
}

// Merges the moments of each column of work-items, in a fixed order. The results are the first ACROSS of `shared`.
INLINE void merge_down(Moments own, local Shared* shared) {
  const int id = get_local_id(0);
  put_moments(shared, id, own);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int rows = DOWN; rows > 1; rows = CEIL_DIV(rows, 2)) {
    if (id < rows / 2 * ACROSS)
      put_moments(shared, id, merged(moments_at(shared, id), moments_at(shared, id + CEIL_DIV(rows, 2) * ACROSS)));
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

#define COLUMN (4 * ((int)get_group_id(1) * ACROSS + (int)get_local_id(0) % ACROSS))
#define EACH_PIXEL(row)                                                                                            \
  _Pragma("unroll 4") for (int row = get_group_id(2) * pixels + get_group_id(0) * DOWN + get_local_id(0) / ACROSS; \
                           row < ((int)get_group_id(2) + 1) * pixels; row += get_num_groups(0) * DOWN)
// The moments of a part lie in scratch memory as three vectors for each four channels.
#define PARTIAL(part) (partials + 3 * (((get_group_id(2) * get_num_groups(0) + (part)) * channels + COLUMN) / 4))

#ifdef FIND_MOMENTS
kernel GROUP(ITEMS, 1) void find_moments(TENSOR(x), TARGET(partials), int pixels, int channels) {
  local Shared shared;
  OPEN(X_STORED, x);
  OPEN_TARGET(float4, partials);
  Moments own = {0, (float4)0, (float4)0};
  EACH_PIXEL(row) own = merged(own, (Moments){1, load_x(x + row * channels + COLUMN), (float4)0});
  merge_down(own, &shared);
  if (get_local_id(0) < ACROSS) {
    const Moments all = moments_at(&shared, get_local_id(0));
    global float4* const to = PARTIAL(get_group_id(0));
    to[0] = all.count, to[1] = all.mean, to[2] = all.squares;
  }
}

#else
kernel GROUP(ITEMS, 1) void normalize_groups(TENSOR(x), TENSOR(partials), int pixels, int channels,
                                             float epsilon GENERATED_PARAMS) {
  local Shared shared;
  local float2 groups[SLAB_GROUPS];  // the mean, and the factor
  OPEN(X_STORED, x);
  OPEN(float4, partials);
  const int id = get_local_id(0);
  Moments own = {0, (float4)0, (float4)0};
  for (int part = id / ACROSS; part < get_num_groups(0); part += DOWN) {
    global const float4* const from = PARTIAL(part);
    own = merged(own, (Moments){from[0].x, from[1], from[2]});
  }
  merge_down(own, &shared);

  for (int group = id; group < SLAB_GROUPS; group += ITEMS) {
    local const float* const means = (local const float*)shared.means + group * GROUP_SIZE;
    local const float* const squares = (local const float*)shared.squares + group * GROUP_SIZE;
    float mean = 0, within = 0, between = 0;
    for (int i = 0; i < GROUP_SIZE; ++i) mean += means[i] - means[0], within += squares[i];
    mean = means[0] + mean / GROUP_SIZE;
    for (int i = 0; i < GROUP_SIZE; ++i) between += (means[i] - mean) * (means[i] - mean);
    groups[group] = (float2)(mean, 1 / sqrt((within / pixels + between) / GROUP_SIZE + epsilon));
  }
  barrier(CLK_LOCAL_MEM_FENCE);

#define OF_LANE(lane) groups[(id % ACROSS * 4 + lane) / GROUP_SIZE]
  const float8 pairs = (float8)(OF_LANE(0), OF_LANE(1), OF_LANE(2), OF_LANE(3));
  EACH_PIXEL(row) EMIT(row, COLUMN, (load_x(x + row * channels + COLUMN) - pairs.even) * pairs.odd);
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
