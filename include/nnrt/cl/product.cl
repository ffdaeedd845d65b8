#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// What the product (GEMM) kernels share: finding elements of x, and finishing the output. The host's product.hpp
// lists their macros and arguments.
//
// Each computes x [rows, depth] times w [depth, columns], and the grid's third axis counts batches or groups. For a
// convolution, x is the im2col matrix of the image. It is never stored, and `locate` finds its elements in the image:
//
//     row    is the output pixel (image, z, y, x)
//     k      is tap * channels + channel, where the tap is a position (z, y, x) in the window
//
// With SPATIAL_AXES of 0 there is no window, and x is a plain matrix. TRANSPOSED selects a transposed convolution.

// The layout must match the host's `ProductArguments`.
typedef struct {
  int rows, columns, depth;
  Divisor channels;             // the input channels of one group; for a plain matrix, the depth
  int pitch;                    // the elements from one pixel or row of x to the next
  int padded_depth, panels;     // of the packed weights
  int row_step, matrix_step;    // in the output's rows, to the next row and to the next group or batch
  int input_zero, weight_zero;  // the zero points, after any shift of the values into the signed range
  Axis z, y, x;
} Product;

// Where the window of one output pixel starts in the input. That may be in the padding.
typedef struct {
  int at;  // the offset in x of the window's first tap; if TRANSPOSED, of the image
  int z, y, x;
} Origin;

#ifdef TRANSPOSED
#define START(step, axis) ((step) + axis.before)
#else
#define START(step, axis) ((step)*axis.stride - axis.before)
#endif

// The origin of a row of x. Rows past the last repeat it, so that a tile may reach past the matrix.
INLINE Origin origin_of(int row, Product p) {
  Origin o = {0, 0, 0, 0};
  int rest = min(row, p.rows - 1);
#if SPATIAL_AXES > 0
  o.x = START(split_off(&rest, p.x.steps), p.x);
  o.y = START(split_off(&rest, p.y.steps), p.y);
#if SPATIAL_AXES == 3
  o.z = START(split_off(&rest, p.z.steps), p.z);
#endif
#ifdef TRANSPOSED
  rest *= p.z.length * p.y.length * p.x.length;
#else
  rest = ((rest * p.z.length + o.z) * p.y.length + o.y) * p.x.length + o.x;
#endif
#endif
  o.at = rest * p.pitch;
  return o;
}

// For a transposed convolution, along one axis: the input position that reaches the output position `start` (counted
// before cropping) through `tap`, or -1 if there is none.
INLINE int source_entry(int start, int tap, Axis axis) {
  const int spread = start - tap * axis.dilation;
  const int entry = spread / axis.stride;
  return spread >= 0 && entry * axis.stride == spread && entry < axis.length ? entry : -1;
}

// Sets `at` to the offset in x of a tap's first channel. Returns false if the tap has no input pixel, as in the
// padding.
INLINE bool locate_tap(Origin o, int tap, Product p, int* at) {
#if SPATIAL_AXES == 0
  *at = o.at;
  return true;
#else
  const int x = split_off(&tap, p.x.size);
  const int y = SPATIAL_AXES == 3 ? split_off(&tap, p.y.size) : tap;
  const int z = SPATIAL_AXES == 3 ? tap : 0;
#ifdef TRANSPOSED
  const int3 entry = (int3)(source_entry(o.x, x, p.x), source_entry(o.y, y, p.y), source_entry(o.z, z, p.z));
  *at = o.at + ((entry.z * p.y.length + entry.y) * p.x.length + entry.x) * p.pitch;
  return (entry.x | entry.y | entry.z) >= 0;
#else
  const int dx = x * p.x.dilation, dy = y * p.y.dilation, dz = z * p.z.dilation;
  *at = o.at + ((dz * p.y.length + dy) * p.x.length + dx) * p.pitch;
  return ((uint)(o.x + dx) < (uint)p.x.length) & ((uint)(o.y + dy) < (uint)p.y.length) &
         (SPATIAL_AXES < 3 || (uint)(o.z + dz) < (uint)p.z.length);
#endif
#endif
}

// Sets `at` to the offset of element k of the row with origin `o`. Returns false if it is padding, or past the depth.
INLINE bool locate(Origin o, int k, Product p, int* at) {
  int tap = SPATIAL_AXES == 0 ? 0 : k;
  const int channel = SPATIAL_AXES == 0 ? k : split_off(&tap, p.channels);
  const bool inside = locate_tap(o, tap, p, at);
  *at += channel;
  return inside & (k < p.depth);
}

// Prefetches the first 16 MiB of the weights into the L2 cache, on NVIDIA only, with all work-items sharing the job. A
// small output has too few work-groups to hide the latency of main memory if each fetches just a tile at a time.
INLINE void prefetch_weights(global const W_STORED* w, Product p) {
#ifdef PTX
  const int per_line = 128 / sizeof(W_STORED);
  const int count = min(p.panels * p.padded_depth * 32, (int)((16 << 20) / sizeof(W_STORED)));
  for (uint line = get_global_id(0); line < count / per_line; line += get_global_size(0)) {
    PTX_PREFETCH_L2(w + line * per_line);
  }
#endif
}

// For a separable convolution, the matrix x is the depthwise convolution of the tensor that the kernel is given, and is
// computed as it is loaded. The host's separable.hpp defines FILTERED, the type of a vector of its channels, and the
// rest.
#ifdef FILTERED
#define FILTER_TAPS (SIZE_Y * SIZE_X)

// Sets `at` to the offset of channel k under one tap of the depthwise filter. In the padding it sets 0 and returns
// false.
INLINE bool locate_filtered(Origin o, int tap, int k, Product p, int* at) {
  const int dy = tap / SIZE_X * p.y.dilation, dx = tap % SIZE_X * p.x.dilation;
  const bool inside = ((uint)(o.y + dy) < (uint)p.y.length) & ((uint)(o.x + dx) < (uint)p.x.length);
  *at = inside ? o.at + (dy * p.x.length + dx) * p.pitch + k : 0;
  return inside;
}

// The depthwise convolution at one pixel, for a vector of channels from k, after the generated expression `between`.
INLINE FILTERED filtered(global const X_STORED* x, Origin o, int k, Product p GENERATED_PARAMS) {
  FILTERED sum = 0;
  UNROLL for (int tap = 0; tap < FILTER_TAPS; ++tap) {
    int at;
    const bool inside = locate_filtered(o, tap, k, p, &at);
    const FILTERED value = load_x(x + at);
    sum += (inside ? value - UNFILTERED_ZERO : (FILTERED)0) * load_filter(FILTER + (tap * p.depth + k));
  }
  return between(0, k, sum GENERATED_ARGS);
}
#endif

// The epilogue sees the output as [batch, rows, columns] or as [rows, group, columns], with only the last axis as its
// columns, so no vector spans two groups. OUT_ROW gives the epilogue's row for a row of this work-group's matrix. A
// tile may reach past the matrix: FINISH applies the epilogue at a position clamped into it, and WRITE skips what is
// outside.
#define OUT_ROW(row) ((row)*p.row_step + (int)get_group_id(2) * p.matrix_step)
#define FINISH(row, column, sum) \
  APPLY_EPILOGUE(OUT_ROW(min(row, p.rows - 1)), min(column, (p.columns - 1) / LANES * LANES), sum)
#define WRITE(row, column, outcome) \
  if ((row) < p.rows && (column) < p.columns) STORE(OUT_ROW(row), column, outcome)

#if SPLIT > 1 && !defined(TEAMS)
// The reduction of sliced-K: adds the SPLIT partial tiles in `partial` [SPLIT, TILE_M, TILE_N], applies the epilogue
// and stores. The order of the additions is fixed, so results repeat exactly.
INLINE void emit_partial_tiles(local const Result* partial, int first_row, int first_column, int items,
                               Product p GENERATED_PARAMS) {
  const int vectors = TILE_M * TILE_N / LANES;
  for (int i = get_local_id(0); i < vectors; i += items) {
    Result sum = partial[i];
    UNROLL for (int slice = 1; slice < SPLIT; ++slice) sum += partial[slice * vectors + i];
    const int row = first_row + i / (TILE_N / LANES);
    const int column = first_column + i % (TILE_N / LANES) * LANES;
    WRITE(row, column, FINISH(row, column, sum));
  }
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
