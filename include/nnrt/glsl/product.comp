#ifndef GL_ES
R"GLSL(
#endif
// A register-blocked GEMM, for matrix multiplications and, if the window of window.comp is defined, for convolutions. A
// convolution is an implicit GEMM: a row is an output pixel, and the sum runs over the taps and DEPTH channels of each.
//
// The output is BATCHES matrices of HEIGHT rows. An item accumulates a block of BLOCK rows by four columns. Where that
// gives too few items, SLICES of them each sum a part of the depth for one block (sliced-K), and add their partial sums
// through shared memory. A work-group then holds TEAMS blocks:
//
//     local index    0 ... TEAMS - 1 | TEAMS ... 2 * TEAMS - 1 | ...
//                    slice 0         | slice 1                 |
//
// Row k of the weights is at k * WEIGHT_PITCH. Each group of FILTERS columns reads its own DEPTH input channels. For a
// matrix multiplication, the host generates `row_offset` and `matrix_offset`, which find a row of x and a matrix of w.

const int BLOCKS = CEIL_DIV(HEIGHT, BLOCK);
const int TEAMS = GROUP / SLICES;
const int UNIT = DEPTH % 4 == 0 ? 4 : 1;

#if SLICES > 1
shared vec4 partial[BLOCK * GROUP];
#endif

#if DEPTH % 4 != 0
float x1(int offset, int column) { return x(offset + column); }
#endif

// A tap in the padding loads from offset 0 and is then replaced by zero, so that no branch separates a block's loads.
#ifdef SIZE
float unless(bool padding, float value) { return mix(value, 0.0, padding); }
vec4 unless(bool padding, vec4 value) { return mix(value, vec4(0), bvec4(padding)); }
#define INPUT(load, start, column) unless(start < 0, load(max(start, 0), column))
#else
#define INPUT(load, start, column) load(start, column)
#endif

void main() {
  int slice = local_index() / TEAMS;
  int item = group_index() * TEAMS + local_index() % TEAMS;
  bool wanted = item < BATCHES * BLOCKS * VECTORS;
  if (!wanted) item = 0;  // a surplus item stores nothing, but must still reach the barrier
  int column = item % VECTORS * 4;
  int batch = item / (VECTORS * BLOCKS);
  int first_row = batch * HEIGHT + item / VECTORS % BLOCKS * BLOCK;
  int last_row = batch * HEIGHT + HEIGHT - 1;
  int channel = column / FILTERS * DEPTH;

  vec4 sums[BLOCK];
  int starts[BLOCK];
  for (int i = 0; i < BLOCK; ++i) sums[i] = vec4(0);
#ifdef SIZE
  ivec4 corners[BLOCK];
  for (int i = 0; i < BLOCK; ++i) corners[i] = corner_of(min(first_row + i, last_row));
  for (int tap = 0; tap < TAPS; ++tap) {
    for (int i = 0; i < BLOCK; ++i) starts[i] = offset_of(corners[i], tap);
    int weights = tap * DEPTH * WEIGHT_PITCH;
#else
  {
    for (int i = 0; i < BLOCK; ++i) starts[i] = row_offset(min(first_row + i, last_row));
    int weights = matrix_offset(batch);
#endif
    for (int k = slice * UNIT; k < DEPTH; k += SLICES * UNIT) {
      int at = weights + k * WEIGHT_PITCH;
#if DEPTH % 4 == 0
      mat4 block = mat4(w4(at, column), w4(at + WEIGHT_PITCH, column), w4(at + 2 * WEIGHT_PITCH, column),
                        w4(at + 3 * WEIGHT_PITCH, column));
      for (int i = 0; i < BLOCK; ++i) sums[i] += block * INPUT(x4, starts[i], channel + k);
#else
      vec4 row = w4(at, column);
      for (int i = 0; i < BLOCK; ++i) sums[i] += row * INPUT(x1, starts[i], channel + k);
#endif
    }
  }

#if SLICES > 1
  for (int i = 0; i < BLOCK; ++i) partial[i * GROUP + local_index()] = sums[i];
  memoryBarrierShared();
  barrier();
  for (int i = slice; i < BLOCK; i += SLICES) {
    vec4 sum = vec4(0);
    for (int other = 0; other < SLICES; ++other) sum += partial[i * GROUP + other * TEAMS + local_index() % TEAMS];
    if (wanted && first_row + i <= last_row) emit4(first_row + i, column, sum);
  }
#else
  for (int i = 0; i < BLOCK; ++i) {
    if (wanted && first_row + i <= last_row) emit4(first_row + i, column, sums[i]);
  }
#endif
}
#ifndef GL_ES
)GLSL"
#endif
