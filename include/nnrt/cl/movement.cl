#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Kernels that move elements: pad if PAD is defined, scatter if SCATTER is, and otherwise gather. No index, whatever
// its value, makes them access memory outside a tensor.

#if defined(PAD)
// The layout must match the host's `PadAxis`.
typedef struct {
  Divisor length;            // of the output
  int size, stride, before;  // the input's length and stride, and the padding before it
} PadAxis;

typedef struct {
  PadAxis axes[8];
} PadAxes;

// The input position that supplies position i, which may be outside [0, size), or -1 for the constant. PAD is the mode:
// 0 constant, 1 reflect, 2 symmetric, 3 edge, 4 wrap.
INLINE int shown(int i, int size) {
  if (i >= 0 && i < size) return i;
  if (PAD == 0) return -1;
  if (PAD == 3 || size == 1) return i < 0 ? 0 : size - 1;
  const int period = PAD == 4 ? size : PAD == 1 ? 2 * size - 2 : 2 * size;
  const int phase = (i % period + period) % period;
  return phase < size ? phase : period - phase - (PAD == 2);
}

// Each work-item writes LANES of the `count` output elements. For the epilogue, the whole output is one row.
kernel void pad(TENSOR(x), int count, PadAxes p, X_NUMBER value GENERATED_PARAMS) {
  OPEN(X_STORED, x);
  if (get_global_id(0) * LANES >= count) return;
  int rest = get_global_id(0) * LANES;
  int at = 0;
  bool inside = true;
  UNROLL for (int axis = RANK - 1; axis >= 0; --axis) {
    const int entry = shown(split_off(&rest, p.axes[axis].length) - p.axes[axis].before, p.axes[axis].size);
    inside &= entry >= 0;
    at += entry * p.axes[axis].stride;
  }
  EMIT(0, get_global_id(0) * LANES, inside ? load_x(x + at) : (Result)value);
}

#elif defined(SCATTER)
// Copies x [rows, columns] to y, and combines row i of `updates` into row indices[i], for `count` indices. SCATTER is
// the kind: 0 replace, 1 add, 2 multiply, 3 maximum, 4 minimum.
//
// A work-item owns one column of the rows whose number is `owner` modulo `owners`, a power of two. It goes through all
// the indices in order and applies those for its own rows, so repeated indices need no atomics and results repeat.
kernel void scatter(TENSOR(x), TENSOR(indices), TENSOR(updates), TARGET(y), int rows, int count, int owners,
                    Divisor columns) {
  OPEN(X_STORED, x);
  OPEN(INDICES_STORED, indices);
  OPEN(UPDATES_STORED, updates);
  OPEN_TARGET(Y_STORED, y);
  int owner = get_global_id(0);
  const int column = split_off(&owner, columns);
  if (owner >= owners) return;
  for (int row = owner; row < rows; row += owners) {
    y[row * columns.value + column] = TO_Y(load_x(x + (row * columns.value + column)));
  }
  for (int i = 0; i < count; ++i) {
    const long row = indices[i] < 0 ? (long)indices[i] + rows : indices[i];
    if (row < 0 || row >= rows || (row & (owners - 1)) != owner) continue;
    const X_NUMBER a = load_y(y + (row * columns.value + column));
    const X_NUMBER b = load_updates(updates + (i * columns.value + column));
    const bool keeps = (SCATTER == 3 && !BEATS_MAX(b, a)) || (SCATTER == 4 && !BEATS_MIN(b, a));
    y[row * columns.value + column] = TO_Y(SCATTER == 1 ? a + b : SCATTER == 2 ? a * b : keeps ? a : b);
  }
}

#else
// x [batches, outer, size, inner] and indices [batches, picks] give [batches, outer, picks, inner]. Each work-item
// copies one vector of `inner`. A negative index counts from the end, and one that is still out of range is clamped.
kernel void gather(TENSOR(x), TENSOR(indices), int rows, int size, Divisor vectors, Divisor picks,
                   Divisor outer GENERATED_PARAMS) {
  OPEN(X_STORED, x);
  OPEN(INDICES_STORED, indices);
  int row = get_global_id(0);
  const int column = split_off(&row, vectors) * LANES;
  if (row >= rows) return;
  int block = row;
  const int pick = split_off(&block, picks);
  const long index = indices[quotient(block, outer) * picks.value + pick];
  const int entry = clamp(index < 0 ? index + size : index, 0L, size - 1L);
  EMIT(row, column, load_x(x + ((block * size + entry) * vectors.value * LANES + column)));
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
