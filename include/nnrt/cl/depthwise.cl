#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Depthwise convolution. A work-item computes BLOCK_Y x BLOCK_X output pixels of LANES channels. Their windows overlap,
// so it goes row by row through the SPAN_Y x SPAN_X input pixels that they cover, and loads each only once. Along one
// axis, for a block of 2 and a window of 3:
//
//     inputs      0 1 2 3
//     output 0    a b c        a, b and c are the taps
//     output 1      a b c
//
// The window is given by macros, so that these loops unroll. The weights are [taps, channels], with their zero point
// subtracted.

#define SPAN_Y ((BLOCK_Y - 1) * STRIDE_Y + (SIZE_Y - 1) * DILATION_Y + 1)
#define SPAN_X ((BLOCK_X - 1) * STRIDE_X + (SIZE_X - 1) * DILATION_X + 1)

// READS says whether output `step` of the block reads position `i` of the span along AXIS, and TAP through which tap.
#define OFFSET(i, step, AXIS) ((i) - (step)*STRIDE_##AXIS)
#define TAP(i, step, AXIS) (OFFSET(i, step, AXIS) / DILATION_##AXIS)
#define READS(i, step, AXIS) \
  (OFFSET(i, step, AXIS) >= 0 && OFFSET(i, step, AXIS) % DILATION_##AXIS == 0 && TAP(i, step, AXIS) < SIZE_##AXIS)

// `multiplier` is the filters for each input channel; if it is above 1, LANES is 1. `vectors` is the channels / LANES,
// and `blocks_x` and `blocks_y` count the blocks across and down an output image.
kernel GROUP(ITEMS, 1) void depthwise(TENSOR(x), TENSOR(w), int images, int pitch, int input_zero, Divisor multiplier,
                                      Divisor vectors, Divisor blocks_x, Divisor blocks_y, Axis along_y,
                                      Axis along_x GENERATED_PARAMS) {
  OPEN(X_STORED, x);
  OPEN(W_STORED, w);
  int image = get_global_id(0);
  const int channel = split_off(&image, vectors) * LANES;
  const int first_x = split_off(&image, blocks_x) * BLOCK_X;
  const int first_y = split_off(&image, blocks_y) * BLOCK_Y;
  if (image >= images) return;
  const int top = first_y * STRIDE_Y - along_y.before;
  const int left = first_x * STRIDE_X - along_x.before;
  const int corner = ((image * along_y.length + top) * along_x.length + left) * pitch +
                     (LANES == 1 ? quotient(channel, multiplier) : channel);

#define WEIGHT(tap_y, tap_x) TO_RESULT(load_w(w + (((tap_y)*SIZE_X + (tap_x)) * vectors.value * LANES + channel)))
#define INSIDE(i, j) (((uint)(top + (i)) < (uint)along_y.length) & ((uint)(left + (j)) < (uint)along_x.length))
#define AT(i, j) (x + (corner + ((i)*along_x.length + (j)) * pitch))
#ifdef HALF_VECTOR  // Widening under the condition would make each load a branch, and they would not overlap.
#define INPUT(i, j) PASTE(widen, LANES)(INSIDE(i, j) ? *(global const HALF_VECTOR*)AT(i, j) : (HALF_VECTOR)0)
#else
#define INPUT(i, j) (INSIDE(i, j) ? TO_RESULT(load_x(AT(i, j))) - (INTEGER ? input_zero : 0) : (Result)0)
#endif

  Result sums[BLOCK_Y][BLOCK_X];
  UNROLL for (int i = 0; i < BLOCK_Y * BLOCK_X; ++i) sums[i / BLOCK_X][i % BLOCK_X] = 0;
#if BLOCK_Y * BLOCK_X == 1
  for (int i = 0; i < SIZE_Y; ++i) {  // the window may be large, so the compiler decides what to unroll
    for (int j = 0; j < SIZE_X; ++j) sums[0][0] += INPUT(i * DILATION_Y, j * DILATION_X) * WEIGHT(i, j);
  }
#else
  UNROLL for (int i = 0; i < SPAN_Y; ++i) {
    Result inputs[SPAN_X];
    UNROLL for (int j = 0; j < SPAN_X; ++j) inputs[j] = INPUT(i, j);
    UNROLL for (int y = 0; y < BLOCK_Y; ++y) {
      if (!READS(i, y, Y)) continue;
      UNROLL for (int tap = 0; tap < SIZE_X; ++tap) {
        const Result weight = WEIGHT(TAP(i, y, Y), tap);
        UNROLL for (int j = 0; j < BLOCK_X; ++j) sums[y][j] += inputs[j * STRIDE_X + tap * DILATION_X] * weight;
      }
    }
  }
#endif

#define EMIT_PIXEL(y, j, sum)                                                                      \
  const int row = (image * along_y.steps.value + first_y + y) * along_x.steps.value + first_x + j; \
  if (first_y + y < along_y.steps.value && first_x + j < along_x.steps.value) EMIT(row, channel, sum)
#ifdef RUSTICL  // Mesa does not unroll a loop round a long epilogue.
  Result results[BLOCK_Y * BLOCK_X];
  UNROLL for (int i = 0; i < BLOCK_Y * BLOCK_X; ++i) results[i] = sums[i / BLOCK_X][i % BLOCK_X];
  for (int i = 0; i < BLOCK_Y * BLOCK_X; ++i) {
    EMIT_PIXEL(i / BLOCK_X, i % BLOCK_X, results[0]);
    SHIFT_DOWN(results, BLOCK_Y * BLOCK_X);
  }
#else
  UNROLL for (int y = 0; y < BLOCK_Y; ++y) {
    UNROLL for (int j = 0; j < BLOCK_X; ++j) { EMIT_PIXEL(y, j, sums[y][j]); }
  }
#endif
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
