#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The arithmetic of recurrent cells, for one unit. The formulas are those of the host's recurrent_steps.hpp.
//
// The host defines CELL, GATES, UNITS and OUTPUTS, and a flag for each option. Floats and integers have the same
// functions, so that the kernels need not tell them apart.

#define RNN 0
#define GRU 1
#define LSTM 2
#define INTEGER_LSTM 3

#define COLUMNS (GATES * UNITS)
#define WIDTH LARGER(UNITS, OUTPUTS)
#define FORGET (GATES - 3)  // the place of an LSTM's forget gate; the cell and output gates follow it

// The rows of `vectors`.
#define VECTOR LARGER(COLUMNS, OUTPUTS)
#define BIAS(column) vectors[column]
#define PEEPHOLE(column) vectors[VECTOR + (column)]
#define NORM(column) vectors[2 * VECTOR + (column)]
#define PROJECTION_BIAS(column) vectors[3 * VECTOR + (column)]

// Every function of a cell takes these.
#define CELL_PARAMS const Numbers *numbers, global const Number *vectors, global const short *tables
#define CELL_ARGS &given, vectors, tables

#if CELL != INTEGER_LSTM

typedef float Number;

// The layout must match the host's `Clips`.
typedef struct {
  float gate, cell, projection;
} Numbers;

#define OUTPUT_ZERO 0
#define HIDDEN_ZERO 0
#define ONE 1

// Unlike `clamp`, these keep NaN.
INLINE float clip(float x, float bound) { return bound <= 0 ? x : x > bound ? bound : x < -bound ? -bound : x; }
INLINE float activate(int function, float x) {
  return function == 0 ? 1 / (1 + exp(-x)) : function == 1 ? tanh(x) : function == 2 && x < 0 ? 0 : x;
}

INLINE float add_input(CELL_PARAMS, int gate, float sum, float input) { return sum + input; }
INLINE float add_peephole(CELL_PARAMS, int gate, float sum, float seen) { return sum + seen; }
INLINE float open_gate(CELL_PARAMS, float sum) { return activate(GATE, clip(sum, numbers->gate)); }
INLINE float open_candidate(CELL_PARAMS, float sum) { return activate(CANDIDATE, clip(sum, numbers->gate)); }
INLINE float next_cell(CELL_PARAMS, float kept, float cell, float taken, float candidate) {
  return clip(kept * cell + taken * candidate, numbers->cell);
}
INLINE float show_cell(CELL_PARAMS, float shown, float cell) { return shown * activate(OUTPUT, cell); }
INLINE float finish_projection(CELL_PARAMS, float sum) { return clip(sum, numbers->projection); }

// What layer normalisation needs to know of one gate's sums.
typedef struct {
  float mean, factor;
} Moments;

INLINE Moments find_moments(CELL_PARAMS, int gate, local const float* sums) {
  float mean = 0;
  for (int unit = 0; unit < UNITS; ++unit) mean += sums[unit];
  mean /= UNITS;
  float squares = 0;
  for (int unit = 0; unit < UNITS; ++unit) squares += (sums[unit] - mean) * (sums[unit] - mean);
  return (Moments){mean, 1 / sqrt(squares / UNITS + 1e-8f)};
}

INLINE float normalized(CELL_PARAMS, int gate, int column, float sum, Moments moments) {
  return (sum - moments.mean) * moments.factor * NORM(column) + BIAS(column);
}

#else

typedef int Number;

// The layouts must match those in the host's `op::Recurrent`.
typedef struct {
  int mantissa, shift, limit;
} Factor;
typedef struct {
  Factor factor;
  int zero, low, high;
} Requantization;
typedef struct {
  Factor recurrent[4], peephole[4], norm[4];
  int least_variance[4];
  Requantization hidden, output;
  int cell_bits, cell_low, cell_high;
} Numbers;

#define OUTPUT_ZERO given.output.zero
#define HIDDEN_ZERO given.hidden.zero
#define ONE 32767
#define LOOK_UP(table, x) tables[(table)*65536 + ((x)&0xffff)]

INLINE int saturate16(int x) { return clamp(x, -32768, 32767); }
INLINE int shift_up(int x, int n) { return (uint)x << n; }
INLINE int shift_down(int x, int n) { return n == 0 ? x : ((long)x - (x < 0) + (1L << (n - 1))) >> n; }  // ties away
INLINE int high_half(int a, int b) { return ((long)a * b + (1L << 30)) >> 31; }

INLINE int scaled(int x, Factor factor) {
  const int raised = shift_up(clamp(x, -factor.limit, factor.limit), max(factor.shift, 0));
  return shift_down(high_half(raised, factor.mantissa), max(-factor.shift, 0));
}
INLINE int requantized(int x, Requantization to) { return clamp(scaled(x, to.factor) + to.zero, to.low, to.high); }

INLINE int add_input(CELL_PARAMS, int gate, int sum, int input) {
  return saturate16(scaled(sum, numbers->recurrent[gate]) + input);
}
INLINE int add_peephole(CELL_PARAMS, int gate, int sum, int seen) {
  return saturate16(sum + scaled(seen, numbers->peephole[gate]));
}
INLINE int open_gate(CELL_PARAMS, int sum) { return LOOK_UP(0, sum); }
INLINE int open_candidate(CELL_PARAMS, int sum) { return LOOK_UP(1, sum); }
INLINE int next_cell(CELL_PARAMS, int kept, int cell, int taken, int candidate) {
  const int sum = shift_down(kept * cell, 15) + shift_down(taken * candidate, 30 - numbers->cell_bits);
  return clamp(sum, numbers->cell_low, numbers->cell_high);
}
INLINE int show_cell(CELL_PARAMS, int shown, int cell) {
  return requantized(shown * LOOK_UP(2, cell), numbers->hidden);
}
INLINE int finish_projection(CELL_PARAMS, int sum) { return requantized(sum, numbers->output); }

// The mean has 10 fraction bits. The factor is 1 / sqrt(variance), by Newton's method as in TFLite.
typedef struct {
  int mean, variance;
  Factor factor;
} Moments;

INLINE Moments find_moments(CELL_PARAMS, int gate, local const int* sums) {
  long total = 0, squares = 0;
  for (int unit = 0; unit < UNITS; ++unit) {
    total += sums[unit];
    squares += sums[unit] * sums[unit];
  }
  const long mean = total * 1024 / UNITS;
  int variance = (squares * ((1 << 20) / UNITS) - mean * mean) / (1 << 20);
  if (variance < 1) variance = numbers->least_variance[gate];

  int square = variance, shift = 11;
  for (; square >= 1 << 29; square /= 4) ++shift;
  for (; square < 1 << 27; square *= 4) --shift;
  const int halved = shift_down(square / 2, 1);
  int y = 1 << 28;
  for (int i = 0; i < 5; ++i) {
    const int cube = shift_up(high_half(high_half(y, y), y), 6);
    y = shift_up(high_half(3 << 27, y) - high_half(halved, cube), 3);
  }
  return (Moments){mean, variance, {shift_up(high_half(y, 1518500250), max(-shift, 0)), min(-shift, 0), INT_MAX}};
}

INLINE int normalized(CELL_PARAMS, int gate, int column, int sum, Moments moments) {
  const int centred = sum * 1024 - moments.mean;
  const long wide =
      (long)(moments.variance > 1 ? scaled(centred, moments.factor) : centred) * NORM(column) + BIAS(column);
  return saturate16(scaled((wide + (wide < 0 ? -512 : 512)) / 1024, numbers->norm[gate]));
}

#endif

// What both kernels take, and how they find their way in tensors of [times, batch, DIRECTIONS, size].
#define RECURRENT_PARAMS                                                                                        \
  TENSOR(x), TENSOR(weights), TENSOR(state), TENSOR(lengths), TENSOR(vectors), TARGET(y), int steps, int batch, \
      int reverse, Numbers given
#define OPEN_RECURRENT()                    \
  OPEN(X_STORED, x);                        \
  OPEN(WEIGHTS_STORED, weights);            \
  OPEN(STATE_STORED, state);                \
  OPEN(int, lengths);                       \
  OPEN(Number, vectors);                    \
  OPEN_TARGET(Y_STORED, y);                 \
  weights += direction * OUTPUTS * COLUMNS; \
  vectors += direction * 4 * VECTOR
#define AT(time, row, size) ((((time)*batch + (row)) * DIRECTIONS + direction) * (size))
#define TIME(step) ((DIRECTIONS == 2 ? direction : reverse) ? steps - 1 - (step) : (step))
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
