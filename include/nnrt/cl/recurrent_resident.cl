#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// A whole sequence of a plain float cell in one launch, with the weights held in registers. It needs
// recurrent_cells.cl.
//
// The units are dealt out to a team of PARTS work-groups, OWN to each. A work-item holds DEPTH weights of one column,
// and SPLIT work-items share a column. A team takes ROWS rows of the batch at a time. In each step, every work-group:
//
//   1. collects the last output of all units
//   2. multiplies it by its weights, and leaves the partial sums in local memory
//   3. runs the cell for its own units, and posts their outputs
//
// A team of several parts posts to a mailbox in global memory. An entry holds a value and the number of its step in one
// 64-bit word, so a reader needs no fence: it waits until it sees the number. Two mailboxes take turns, which is enough
// since no part can get two steps ahead of another. This relies on all parts running at the same time, which OpenCL
// does not promise: the host uses it only on NVIDIA's GPUs, with no more work-groups than compute units.

#ifdef CLEAR

kernel void clear_mailboxes(TARGET(mail), int count) {
  OPEN_TARGET(ulong, mail);
  if (get_global_id(0) < count) mail[get_global_id(0)] = 0;
}

#else

#define ITEMS (GATES * OWN * SPLIT)
#define PADDED (SPLIT * DEPTH)            // the units, and zeros after them
#define CELLS CEIL_DIV(ROWS* OWN, ITEMS)  // the pairs of a row and a unit for which a work-item runs the cell
#define MAILBOX(step, row) (mail + (((step) % 2 * batch + (row)) * DIRECTIONS + direction) * UNITS)

// Waits for the value that is posted in `step`. After some seconds it gives up for good, so that a fault ends in NaN
// and not in a hang.
INLINE float receive(volatile global const ulong* entry, int step, int* patience) {
  do {
    const ulong word = *entry;
    if (word >> 32 == step + 1) return as_float((uint)word);
  } while (*patience > 0 && --*patience > 0);
  return NAN;
}

kernel GROUP(ITEMS, 1) void recurrent_resident(RECURRENT_PARAMS, TARGET(mail)) {
  local float4 vectors_of_last[ROWS][PADDED / 4];
  local float partial[ROWS][ITEMS];
  local float* const last = (local float*)vectors_of_last;
  const int item = get_local_id(0);
  const int first_unit = get_group_id(0) * OWN;
  const int direction = get_group_id(1);
  OPEN_RECURRENT();
  volatile global ulong* const mail = (volatile global ulong*)(mail_buffer + mail_offset);
  global const short* const tables = 0;

  // Work-items are ordered by unit, then by gate, and then by their share of the depth.
  const int first_k = item / (GATES * OWN) * DEPTH;
  const int column = item / OWN % GATES * UNITS + min(first_unit + item % OWN, UNITS - 1);
  float4 held[DEPTH / 4];
#define WEIGHT(k) (first_k + (k) < UNITS ? load_weights(weights + ((first_k + (k)) * COLUMNS + column)) : 0)
  UNROLL for (int k = 0; k < DEPTH; k += 4) held[k / 4] =
      (float4)(WEIGHT(k), WEIGHT(k + 1), WEIGHT(k + 2), WEIGHT(k + 3));

// Loops over this work-item's cells. Each is the unit `u` of the row `row`, which is number `r` in the team.
#define EACH_CELL                                                                                                     \
  UNROLL for (int c = 0; c < CELLS;                                                                                   \
              ++c) for (int r = (item + c * ITEMS) / OWN, row = first_row + r, u = first_unit + item % OWN, once = 1; \
                        once && r < rows && u < UNITS; once = 0)

  for (int first_row = get_group_id(2) * ROWS; first_row < batch; first_row += get_num_groups(2) * ROWS) {
    const int rows = min(ROWS, batch - first_row);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < ROWS * PADDED; i += ITEMS) {
      const bool real = i / PADDED < rows && i % PADDED < UNITS;
      last[i] = real ? load_state(state + (AT(0, first_row + i / PADDED, UNITS) + i % PADDED)) : 0;
    }
    float outputs[CELLS], cells[CELLS], inputs[CELLS][GATES];
    int ends[CELLS];
    EACH_CELL {
      outputs[c] = load_state(state + (AT(0, row, UNITS) + u));
      cells[c] = CELL == LSTM ? load_state(state + (AT(1, row, UNITS) + u)) : 0;
      ends[c] = lengths[row];
    }

    int patience = 1 << 24;
    for (int step = 0; step < steps; ++step) {
      const int time = TIME(step);
      EACH_CELL UNROLL for (int gate = 0; gate < GATES; ++gate) inputs[c][gate] =
          load_x(x + (AT(time, row, COLUMNS) + gate * UNITS + u));
      if (PARTS > 1 && step > 0) {
        for (int i = item; i < rows * UNITS; i += ITEMS) {
          last[i / UNITS * PADDED + i % UNITS] =
              receive(MAILBOX(step - 1, first_row + i / UNITS) + i % UNITS, step - 1, &patience);
        }
        if (patience > 0) patience = 1 << 24;
      }
      barrier(CLK_LOCAL_MEM_FENCE);

      for (int r = 0; r < ROWS; ++r) {
        float4 sum = 0;
        UNROLL for (int k = 0; k < DEPTH / 4; ++k) sum += vectors_of_last[r][first_k / 4 + k] * held[k];
        partial[r][item] = (sum.x + sum.y) + (sum.z + sum.w);
      }
      barrier(CLK_LOCAL_MEM_FENCE);

      EACH_CELL {
        float sums[GATES];
        UNROLL for (int gate = 0; gate < GATES; ++gate) {
          sums[gate] = CELL == GRU ? BIAS(gate * UNITS + u) : inputs[c][gate];
          UNROLL for (int share = 0; share < SPLIT; ++share) sums[gate] +=
              partial[r][(share * GATES + gate) * OWN + item % OWN];
        }
        float cell = cells[c];
#if CELL == RNN
        const float output = open_candidate(CELL_ARGS, sums[0]);
#elif CELL == GRU
        const float reset = open_gate(CELL_ARGS, sums[1] + inputs[c][1]);
        const float candidate = open_candidate(CELL_ARGS, reset * sums[2] + inputs[c][2]);
        const float output = candidate + open_gate(CELL_ARGS, sums[0] + inputs[c][0]) * (outputs[c] - candidate);
#else
#define OPEN_GATE(gate) open_gate(CELL_ARGS, HAS_PEEPHOLE ? sums[gate] + cell* PEEPHOLE((gate)*UNITS + u) : sums[gate])
        const float kept = OPEN_GATE(FORGET);
        cell = next_cell(CELL_ARGS, kept, cell, GATES == 3 ? 1 - kept : OPEN_GATE(0),
                         open_candidate(CELL_ARGS, sums[FORGET + 1]));
        const float output = show_cell(CELL_ARGS, OPEN_GATE(FORGET + 2), cell);
#endif
        const bool live = time < ends[c];
        if (live) outputs[c] = output, cells[c] = cell;
        if (PARTS > 1) MAILBOX(step, row)[u] = (ulong)(step + 1) << 32 | as_uint(outputs[c]);
        if (PARTS == 1) last[r * PADDED + u] = outputs[c];
        y[AT(time, row, UNITS) + u] = live ? output : 0;
      }
    }

    EACH_CELL {
      y[AT(steps, row, UNITS) + u] = outputs[c];
      y[AT(steps + 1, row, UNITS) + u] = cells[c];
    }
  }
}

#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
