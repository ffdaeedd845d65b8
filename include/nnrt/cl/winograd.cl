#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The three transforms of Winograd's F(4 x 4, 3 x 3), on the interpolation points 0, 1, -1, 2, -2 and infinity. For a 3
// x 3 filter g and a 6 x 6 patch d of the image, the 4 x 4 output is
//
//     A^T [ (G g G^T) * (B^T d B) ] A        where * is elementwise, and summed over the input channels
//
// That takes 36 multiplications in place of 144. The sums over channels are 36 matrix products, which the product
// kernels compute. The host defines FILTERS for G, INPUTS for B, or neither for A. Each `transform` below multiplies
// one strided vector by G, B^T or A^T, and its kernel applies it to the columns and then to the rows.

// Loops over the 36 points of a patch. Mesa unrolls no loop of more than 32 steps, so these are two.
#define EACH_POINT(i)                                      \
  UNROLL for (int i##_row = 0; i##_row < 36; i##_row += 6) \
      UNROLL for (int i##_step = 0, i = i##_row; i##_step < 6; ++i##_step, ++i)

#ifdef FILTERS
INLINE void transform(const float* g, int in_step, float* u, int out_step) {
  const float a = g[0], b = g[in_step], c = g[2 * in_step];
  u[0] = a / 4;
  u[out_step] = -(a + b + c) / 6;
  u[2 * out_step] = -(a - b + c) / 6;
  u[3 * out_step] = a / 24 + b / 12 + c / 6;
  u[4 * out_step] = a / 24 - b / 12 + c / 6;
  u[5 * out_step] = c;
}

// Transforms w [filters, 3, 3, channels] into u [36, filters, channels]. A work-item takes one channel of one filter.
kernel void winograd_filters(TENSOR(w), TARGET(u), int filters, Divisor channels) {
  OPEN(W_STORED, w);
  OPEN_TARGET(float, u);
  int filter = get_global_id(0);
  const int channel = split_off(&filter, channels);
  if (filter >= filters) return;
  float taps[9], half_way[18], points[36];
  UNROLL for (int i = 0; i < 9; ++i) taps[i] = load_w(w + (filter * 9 + i) * channels.value + channel);
  UNROLL for (int j = 0; j < 3; ++j) transform(taps + j, 3, half_way + j, 3);
  UNROLL for (int i = 0; i < 6; ++i) transform(half_way + 3 * i, 1, points + 6 * i, 1);
  EACH_POINT(i) u[(i * filters + filter) * channels.value + channel] = points[i];
}
#else
// The layout must match the host's `Patches`.
typedef struct {
  int count;                      // the patches in all images
  Divisor vectors, across, down;  // the vectors in a pixel, and the patches across and down an image
  Axis y, x;
} Patches;

// A work-item takes LANES channels of one patch, whose first output pixel is (first_y, first_x).
#define FIND_PATCH()                                        \
  int patch = get_global_id(0);                             \
  const int channel = split_off(&patch, p.vectors) * LANES; \
  if (patch >= p.count) return;                             \
  int image = patch;                                        \
  const int first_x = split_off(&image, p.across) * 4;      \
  const int first_y = split_off(&image, p.down) * 4;

#if defined(INPUTS)
INLINE void transform(Result* d, int step) {
  const Result d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step], d5 = d[5 * step];
  d[0] = 4 * d0 - 5 * d2 + d4;
  d[step] = (d4 - 4 * d2) + (d3 - 4 * d1);
  d[2 * step] = (d4 - 4 * d2) - (d3 - 4 * d1);
  d[3 * step] = (d4 - d2) + 2 * (d3 - d1);
  d[4 * step] = (d4 - d2) - 2 * (d3 - d1);
  d[5 * step] = 4 * d1 - 5 * d3 + d5;
}

// Transforms the image into [36, patches, channels]. Padding reads as 0.
kernel void winograd_inputs(TENSOR(x), int pitch, Patches p GENERATED_PARAMS) {
  OPEN(X_STORED, x);
  FIND_PATCH()
  Result points[36];
  EACH_POINT(i) {
    const int y = first_y + i / 6 - p.y.before;
    const int column = first_x + i % 6 - p.x.before;
    const bool inside = ((uint)y < (uint)p.y.length) & ((uint)column < (uint)p.x.length);
    points[i] = inside ? load_x(x + (((image * p.y.length + y) * p.x.length + column) * pitch + channel)) : (Result)0;
  }
  UNROLL for (int j = 0; j < 6; ++j) transform(points + j, 6);
  UNROLL for (int i = 0; i < 6; ++i) transform(points + 6 * i, 1);
  EACH_POINT(i) EMIT(i * p.count + patch, channel, points[i]);
}
#else
INLINE void transform(Result* m, int step) {
  const Result sum1 = m[step] + m[2 * step], difference1 = m[step] - m[2 * step];
  const Result sum2 = m[3 * step] + m[4 * step], difference2 = m[3 * step] - m[4 * step];
  m[0] += sum1 + sum2;
  m[step] = difference1 + 2 * difference2;
  m[2 * step] = sum1 + 4 * sum2;
  m[3 * step] = difference1 + 8 * difference2 + m[5 * step];
}

// Transforms the products [36, patches, filters] into output pixels, and applies the epilogue.
kernel void winograd_outputs(TENSOR(x), Patches p GENERATED_PARAMS) {
  OPEN(X_STORED, x);
  FIND_PATCH()
  Result points[36];
  EACH_POINT(i) points[i] = load_x(x + ((i * p.count + patch) * p.vectors.value * LANES + channel));
  UNROLL for (int j = 0; j < 6; ++j) transform(points + j, 6);
#ifdef RUSTICL  // Mesa does not unroll a loop round a long epilogue.
  Result results[16];
  UNROLL for (int i = 0; i < 4; ++i) transform(points + 6 * i, 1);
  UNROLL for (int i = 0; i < 16; ++i) results[i] = points[i / 4 * 6 + i % 4];
  for (int i = 0; i < 16; ++i) {
    const int y = first_y + i / 4, column = first_x + i % 4;
    if (y < p.y.steps.value && column < p.x.steps.value)
      EMIT((image * p.y.steps.value + y) * p.x.steps.value + column, channel, results[0]);
    SHIFT_DOWN(results, 16);
  }
#else
  UNROLL for (int i = 0; i < 4; ++i) {
    transform(points + 6 * i, 1);
    const int row = (image * p.y.steps.value + first_y + i) * p.x.steps.value + first_x;
    UNROLL for (int j = 0; j < 4; ++j) {
      if (first_y + i < p.y.steps.value && first_x + j < p.x.steps.value) EMIT(row + j, channel, points[6 * i + j]);
    }
  }
#endif
}
#endif
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
