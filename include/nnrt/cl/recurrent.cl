#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// A whole sequence of any recurrent cell in one launch, on any device. It needs recurrent_cells.cl.
//
// A work-group of ITEMS takes one row of the batch in one direction, and keeps its state in local memory. Each step is
// a few phases with barriers between them. A row that has ended goes through them too, but keeps its state.

#define EACH(i, count) for (int i = get_local_id(0); i < (count); i += ITEMS)
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

// sums[0 : count] = (factors[0 : depth] - zero) times a matrix whose rows are `pitch` apart.
#if ITEMS == 1  // A CPU runs along the rows, which it can do in vectors.
#define MULTIPLY(sums, count, factors, zero, depth, load, matrix, pitch)    \
  EACH(j, count)(sums)[j] = 0;                                              \
  for (int k = 0; k < (depth); ++k) {                                       \
    const Number factor = factors[k] - zero;                                \
    EACH(j, count)(sums)[j] += factor * load((matrix) + (k * (pitch) + j)); \
  }
#else
#define MULTIPLY(sums, count, factors, zero, depth, load, matrix, pitch) \
  EACH(j, count) {                                                       \
    Number sum = 0;                                                      \
    _Pragma("unroll 16") for (int k = 0; k < (depth); ++k) sum +=        \
        (factors[k] - zero) * load((matrix) + (k * (pitch) + j));        \
    (sums)[j] = sum;                                                     \
  }
#endif

// Completes the sums of one of an LSTM's gates: adds the step's input and the peephole, and normalises.
#if HAS_NORM
#define NORMALIZE(gate)                                                       \
  SYNC();                                                                     \
  const Moments moments = find_moments(CELL_ARGS, gate, sums + (gate)*UNITS); \
  SYNC();                                                                     \
  EACH(u, UNITS) SUM(gate) = normalized(CELL_ARGS, gate, (gate)*UNITS + u, SUM(gate), moments)
#else
#define NORMALIZE(gate)
#endif
#define SUM(gate) sums[(gate)*UNITS + u]
#define INPUT(gate) load_x(input + ((gate)*UNITS + u))
#define COMPLETE(gate)                                                                              \
  {                                                                                                 \
    EACH(u, UNITS) {                                                                                \
      SUM(gate) = add_input(CELL_ARGS, gate, SUM(gate), INPUT(gate));                               \
      if (HAS_PEEPHOLE && (gate) != FORGET + 1) {                                                   \
        SUM(gate) = add_peephole(CELL_ARGS, gate, SUM(gate), cell[u] * PEEPHOLE((gate)*UNITS + u)); \
      }                                                                                             \
    }                                                                                               \
    NORMALIZE(gate);                                                                                \
  }

kernel GROUP(ITEMS, 1) void recurrent(RECURRENT_PARAMS, TENSOR(projection), TENSOR(tables)) {
  local Number sums[VECTOR], output[OUTPUTS], cell[UNITS], hidden[UNITS];
  const int row = get_group_id(0);
  const int direction = get_group_id(1);
  OPEN_RECURRENT();
  OPEN(PROJECTION_STORED, projection);
  OPEN(short, tables);

  EACH(i, OUTPUTS) output[i] = load_state(state + (AT(0, row, WIDTH) + i));
  EACH(u, UNITS) cell[u] = load_state(state + (AT(1, row, WIDTH) + u));

  for (int step = 0; step < steps; ++step) {
    const int time = TIME(step);
    const bool live = time < lengths[row];
    global const X_STORED* input = x + AT(time, row, COLUMNS);
    SYNC();
    MULTIPLY(sums, (CELL == GRU && !RESET_AFTER ? 2 * UNITS : COLUMNS), output, OUTPUT_ZERO, OUTPUTS, load_weights,
             weights, COLUMNS);
    SYNC();

#if CELL == RNN
    if (live) EACH(u, UNITS) output[u] = open_candidate(CELL_ARGS, SUM(0) + INPUT(0));

#elif CELL == GRU
    EACH(u, UNITS) {
      UNROLL for (int gate = 0; gate < 2; ++gate) SUM(gate) =
          open_gate(CELL_ARGS, SUM(gate) + BIAS(gate * UNITS + u) + INPUT(gate));
      hidden[u] = SUM(1) * output[u];
    }
#if !RESET_AFTER
    SYNC();
    MULTIPLY(sums + 2 * UNITS, UNITS, hidden, 0, UNITS, load_weights, weights + 2 * UNITS, COLUMNS);
#endif
    if (live) EACH(u, UNITS) {
        const float remembered = (SUM(2) + BIAS(2 * UNITS + u)) * (RESET_AFTER ? SUM(1) : 1);
        const float candidate = open_candidate(CELL_ARGS, remembered + INPUT(2));
        output[u] = candidate + SUM(0) * (output[u] - candidate);
      }

#else
#if GATES == 4
    COMPLETE(0);
#endif
    COMPLETE(FORGET);
    COMPLETE(FORGET + 1);
    if (live) EACH(u, UNITS) {
        const Number kept = open_gate(CELL_ARGS, SUM(FORGET));
        const Number taken = GATES == 3 ? ONE - kept : open_gate(CELL_ARGS, SUM(0));
        cell[u] = next_cell(CELL_ARGS, kept, cell[u], taken, open_candidate(CELL_ARGS, SUM(FORGET + 1)));
      }
    COMPLETE(FORGET + 2);
    EACH(u, UNITS) hidden[u] = show_cell(CELL_ARGS, open_gate(CELL_ARGS, SUM(FORGET + 2)), cell[u]);
#if PROJECTS
    SYNC();
    MULTIPLY(sums, OUTPUTS, hidden, HIDDEN_ZERO, UNITS, load_projection, projection + direction * UNITS * OUTPUTS,
             OUTPUTS);
    if (live) EACH(i, OUTPUTS) output[i] = finish_projection(CELL_ARGS, sums[i] + PROJECTION_BIAS(i));
#else
    if (live) EACH(u, UNITS) output[u] = hidden[u];
#endif
#endif

    EACH(i, WIDTH) y[AT(time, row, WIDTH) + i] = live && i < OUTPUTS ? output[i] : 0;
  }

  EACH(i, WIDTH) {
    y[AT(steps, row, WIDTH) + i] = i < OUTPUTS ? output[i] : 0;
    y[AT(steps + 1, row, WIDTH) + i] = CELL >= LSTM && i < UNITS ? cell[i] : 0;
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
