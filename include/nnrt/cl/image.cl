#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Pooling, if POOL is defined, and otherwise resampling. In both, a work-item computes LANES channels of one output
// pixel.

// Declares `row`, the output pixel's index, and its first `channel`. `image` starts as `row`, and is the image's index
// once the kernel has split the pixel's coordinates off it.
#define FIND_PIXEL()                                    \
  int row = get_global_id(0);                           \
  const int channel = split_off(&row, vectors) * LANES; \
  if (row >= rows) return;                              \
  OPEN(X_STORED, x);                                    \
  int image = row

#ifdef POOL
// One axis of a window that starts at input position `start`. The taps from `first` up to, not including, `last` are
// inside the image, and `padded` of all its taps are inside the image or its padding.
typedef struct {
  int start, first, last, padded;
} Taps;

INLINE Taps taps_of(int step, Axis axis) {
  const int start = step * axis.stride - axis.before;
  const int size = axis.size.value;
  const Taps taps = {start, min(CEIL_DIV(max(-start, 0), axis.dilation), size),
                     min(CEIL_DIV(max(axis.length - start, 0), axis.dilation), size),
                     min(CEIL_DIV(max(axis.length + axis.after - start, 0), axis.dilation), size)};
  return taps;
}

// POOL is the kind: 0 maximum, 1 average over the image's pixels, 2 average that counts the padding, 3 sum. `start` is
// the initial value. An integer average rounds to nearest, with ties away from zero.
kernel void pool(TENSOR(x), int rows, int pitch, Divisor vectors, Axis along_z, Axis along_y, Axis along_x,
                 X_NUMBER start GENERATED_PARAMS) {
  FIND_PIXEL();
#ifndef DILATED
  along_z.dilation = along_y.dilation = along_x.dilation = 1;  // spares nine divisions
#endif
  const Taps across = taps_of(split_off(&image, along_x.steps), along_x);
  const Taps down = taps_of(split_off(&image, along_y.steps), along_y);
  const Taps deep = taps_of(split_off(&image, along_z.steps), along_z);
  START_SUM(Result, value, start);
  for (int k = deep.first; k < deep.last; ++k) {
    for (int i = down.first; i < down.last; ++i) {
      const int line = (image * along_z.length + deep.start + k * along_z.dilation) * along_y.length + down.start +
                       i * along_y.dilation;
      _Pragma("unroll 4") for (int j = across.first; j < across.last; ++j) {
        const Result next =
            load_x(x + ((line * along_x.length + across.start + j * along_x.dilation) * pitch + channel));
#if POOL == 0
        value = next > value || next != next ? next : value;
#else
        ADD_TO(value, next);
#endif
      }
    }
  }
#if POOL != 0
  value = SUM_OF(value);
#endif
#if POOL == 1 || POOL == 2
  const X_NUMBER count =
      max(1, POOL == 2 ? deep.padded * down.padded * across.padded
                       : (deep.last - deep.first) * (down.last - down.first) * (across.last - across.first));
  if (INTEGER) value += value < (Result)0 ? (Result)(-(count / 2)) : (Result)(count / 2);
  value /= count;
#endif
  EMIT(row, channel, value);
}

#else
// The sizes of one axis' tables of indices and weights, [1 or images, steps, taps]. The layout must match the host's.
typedef struct {
  int length;     // of the input
  Divisor steps;  // the length of the output
  int taps;
  int per_image;  // the entries from one image's table to the next; 0 if all share one
} Table;

// Each output pixel is a weighted sum of input pixels: `ys` and `xs` give their rows and columns, and a pixel's weight
// is the product of those of its row and its column. A weight of 0 skips the pixel, so that a NaN there does not
// spread.
kernel void resample(TENSOR(x), TENSOR(ys), TENSOR(y_weights), TENSOR(xs), TENSOR(x_weights), int rows, Divisor vectors,
                     Table down, Table across GENERATED_PARAMS) {
  FIND_PIXEL();
  OPEN(int, ys);
  OPEN(int, xs);
  OPEN(Y_WEIGHTS_STORED, y_weights);
  OPEN(X_WEIGHTS_STORED, x_weights);
  int first_x = split_off(&image, across.steps) * across.taps;
  int first_y = split_off(&image, down.steps) * down.taps;
  first_x += image * across.per_image;
  first_y += image * down.per_image;
  Result sum = 0;
  for (int i = first_y; i < first_y + down.taps; ++i) {
    const X_NUMBER y_weight = load_y_weights(y_weights + i);
    const int line = image * down.length + clamp(ys[i], 0, down.length - 1);
    for (int j = first_x; j < first_x + across.taps; ++j) {
      const X_NUMBER x_weight = load_x_weights(x_weights + j);
      const int pixel = line * across.length + clamp(xs[j], 0, across.length - 1);
      if (y_weight != 0 && x_weight != 0)
        sum += y_weight * x_weight * load_x(x + (pixel * vectors.value * LANES + channel));
    }
  }
  EMIT(row, channel, sum);
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
