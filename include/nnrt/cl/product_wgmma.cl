#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// A GEMM on Hopper's tensor cores, for halves, bytes (DOT) or floats (TF32X3). A work-group stays on its compute unit
// and computes one tile of TILE_M x TILE_N outputs after another. Its warpgroups have different roles:
//
//     the loader --> a ring of STAGES buffers --> TEAMS teams, each of TILE_M / BLOCK_M warpgroups
//
// A buffer holds one step: 128 bytes of the depth, of a tile of x and one of w. It has two gates: the loader waits
// until it is vacant, and a team until it is filled. So the loader runs ahead, into the next tile. Two teams take
// alternate tiles, and one multiplies while the other runs its epilogue.
//
// With SPLIT above 1, each tile is that many jobs, which each sum a slice of the depth. That keeps more compute units
// busy with a small output. Whichever finishes last adds them up, so no work-group ever waits for another.
//
// No tile has an edge: the last down and the last across move back until they lie inside. For that, the packed weights
// repeat their last vector of columns up to a multiple of 32, and a matrix that is lower than a tile repeats its last
// row. Some results are therefore stored twice, with the same bits, and the epilogue has no branch to keep its loads
// from starting early.
//
// In a variant, BLOCK_M must be 64, or without TF32X3 128, and TILE_N a multiple of 32 up to 256. SPLIT must be 1 if
// TEAMS is 2.

#define PER_CHUNK (16 / (int)sizeof(X_STORED))
#define STEP (8 * PER_CHUNK)  // the elements of depth in one step
#define X_BYTES (TILE_M * 128)
#define W_BYTES (TILE_N * 128 * PARTS)  // PARTS is 2 where each weight is a high and a low part, and else 1
#define TEAM_WARPS (TILE_M / BLOCK_M * 4)
#define ITEMS (128 + TEAMS * TEAM_WARPS * 32)
#define SLABS (BLOCK_M / 64)  // of 64 rows, in a warpgroup's block
#define SUMS (TILE_N / 2)     // that a work-item holds of each slab

#ifdef DOT
#define SUM_KIND "+r"
#define FORM "k32.s32." X_SIGN "8.s8"
#define FLAGS ""
#else
#define SUM_KIND "+f"
#define FORM "k16.f32.f16.f16"
#define FLAGS ", 1, 1, 0, 0"
#endif

// Local memory is the ring, and then the gates.
#define BUFFER(at) (memory + (at).stage * (X_BYTES + W_BYTES))
#define FILLED(at) (memory + LOCAL_BYTES - 16 * STAGES + 16 * (at).stage)
#define VACANT(at) (FILLED(at) + 8)

// A place in the ring, and the parity of the laps before it.
typedef struct {
  uint stage, lap;
} Place;

INLINE Place place_of(uint step) { return (Place){step % STAGES, step / STAGES % 2}; }
INLINE Place after(Place at) { return at.stage == STAGES - 1 ? (Place){0, at.lap ^ 1} : (Place){at.stage + 1, at.lap}; }

// The layout must match the host's `WgmmaTiles`.
typedef struct {
  int count;             // in all matrices
  Divisor across, down;  // in one matrix
} Tiles;

typedef struct {
  int matrix, row, column;
} Corner;

INLINE Corner corner_of(int tile, Tiles tiles, Product p) {
  const int column = min(split_off(&tile, tiles.across) * TILE_N, p.panels * 32 - TILE_N);
  const int row = min(split_off(&tile, tiles.down) * TILE_M, max(p.rows - TILE_M, 0));
  return (Corner){tile, row, column};
}

// This work-group's jobs, and the step at which a slice starts.
#define JOB(turn) ((int)get_group_id(0) + (turn) * (int)get_num_groups(0))
#define IS_JOB(turn) (JOB(turn) < tiles.count * SPLIT)
#define SLICE_START(slice) ((uint)p.padded_depth / STEP * (slice) / SPLIT)

// The loader. Each work-item copies the same chunk of every 16th row of x. The weights were packed as the tensor cores
// read them, so a step's are one copy.
INLINE void load_tiles(uint memory, global const X_STORED* x, global const uchar* w, Product p,
                       Tiles tiles GENERATED_PARAMS) {
  const uint chunk = get_local_id(0) % 8, own_row = get_local_id(0) / 8;
  const uint step_bytes = p.panels * 32 * 128 * PARTS;
  Place at = {0, 0};
  for (int turn = 0; IS_JOB(turn); ++turn) {
    const Corner corner = corner_of(JOB(turn) / SPLIT, tiles, p);
    const uint slice = JOB(turn) % SPLIT;
    global const X_STORED* const matrix = x + x_matrix(corner.matrix);
    global const uchar* weights =
        w + (ulong)(corner.matrix * SLICE_START(SPLIT) + SLICE_START(slice)) * step_bytes + corner.column * 128 * PARTS;
    Origin origins[TILE_M / 16];
    UNROLL for (int i = 0; i < TILE_M / 16; ++i) origins[i] = origin_of(corner.row + own_row + 16 * i, p);
    NO_UNROLL for (uint step = SLICE_START(slice); step < SLICE_START(slice + 1); ++step) {
      await_gate(VACANT(at), at.lap ^ 1);
      if (get_local_id(0) == 0) copy_in_bulk(BUFFER(at) + X_BYTES, weights, W_BYTES, FILLED(at));
      UNROLL for (int i = 0; i < TILE_M / 16; ++i) {
        int offset;
        const bool inside = locate(origins[i], step * STEP + chunk * PER_CHUNK, p, &offset);
        const uint to = BUFFER(at) + SWIZZLED(own_row, chunk) + i * 16 * 128;
#ifdef PADDING  // a chunk of x's zero point for each work-item
        copy_async(to, inside ? matrix + offset : PADDING + 16 * get_local_id(0), true);
#else
        copy_async(to, matrix + (inside ? offset : 0), inside);
#endif
      }
      arrive_after_copies(FILLED(at));
      weights += step_bytes;
      at = after(at);
    }
  }
  COMMIT_COPIES();
  AWAIT_COPIES(0);
}

// Each warp of a team says when it has read all that it needs of a buffer.
INLINE void vacate(uint memory, Place at) {
  if (get_local_id(0) % 32 == 0) arrive_at(VACANT(at));
}

// `multiply` adds `steps` steps, from `at` on, to the sums of the block that starts at `first_row` of the tile. The
// other team may start once the last of them is under way, and is told so at the barrier `hand_over`, unless that is 0.
#define HAND_OVER() \
  if (TEAMS == 2 && hand_over != 0) PART_BARRIER("arrive", hand_over, ITEMS - 128)

#ifdef TF32X3
// Floats are split into two TF32 parts (see ptx.cl), and x w is x_low w_high + x_high w_low + x_high w_high. The tensor
// cores round their sums towards zero, and that error would grow with the depth. So they start each step from zero,
// with the small terms first, and the steps are added up outside them.
typedef struct {
  uint high[4][4], low[4][4];
} Parts;

// Waits for a buffer, and splits this warp's 16 rows of its x.
INLINE void take_parts(Parts* x, uint memory, Place at, uint first_row) {
  const uint lane = get_local_id(0) % 32, row = first_row + get_local_id(0) / 32 % 4 * 16 + lane % 16;
  await_gate(FILLED(at), at.lap);
  UNROLL for (int k = 0; k < 4; ++k) LOAD_MATRICES("", x->low[k], BUFFER(at) + SWIZZLED(row, 2 * k + lane / 16));
  UNROLL for (int k = 0; k < 4; ++k) {
    UNROLL for (int i = 0; i < 4; ++i) {
      const float2 parts = tf32_parts(as_float(x->low[k][i]));
      x->high[k][i] = as_uint(parts.x), x->low[k][i] = as_uint(parts.y);
    }
    SETTLE("+r", x->high[k], 4);
    SETTLE("+r", x->low[k], 4);
  }
}

#define PRODUCT(x_part, w_part, k, keep) \
  WGMMA_HELD(TILE_N, "k8.f32.tf32.tf32", of_step, x->x_part[k], ws + ((w_part)*1024 + (k)*32) / 16, keep, ", 1, 1")

// One step with the parts `x`. While the tensor cores work, it takes the `next` step's, if there is `more` to do.
INLINE void take_step(float* sums, const Parts* x, Parts* next, bool more, uint memory, Place* at, uint first_row) {
  const ulong ws = describe(BUFFER(*at) + X_BYTES, 2048);
  float of_step[SUMS];
  UNROLL for (int i = 0; i < SUMS; ++i) __asm__ volatile("" : "=f"(of_step[i]));  // the first product sets them
  START_PRODUCTS();
  PRODUCT(low, 0, 0, "0");
  UNROLL for (int k = 1; k < 4; ++k) PRODUCT(low, 0, k, "1");
  UNROLL for (int k = 0; k < 4; ++k) PRODUCT(high, 1, k, "1");
  UNROLL for (int k = 0; k < 4; ++k) PRODUCT(high, 0, k, "1");
  COMMIT_PRODUCTS();
  if (more) take_parts(next, memory, after(*at), first_row);
  AWAIT_PRODUCTS(0);
  SETTLE("+f", of_step, SUMS);
  vacate(memory, *at);
  UNROLL for (int i = 0; i < SUMS; ++i) sums[i] += of_step[i];
  *at = after(*at);
}

INLINE void multiply(float* sums, uint memory, Place at, int steps, uint first_row, uint hand_over) {
  Parts even, odd;
  take_parts(&even, memory, at, first_row);
  NO_UNROLL do {
    take_step(sums, &even, &odd, --steps > 0, memory, &at, first_row);
    if (steps == 0) break;
    take_step(sums, &odd, &even, --steps > 0, memory, &at, first_row);
  }
  while (steps > 0)
    ;
  HAND_OVER();
}
#else
// One step's products are started before the last step's are awaited, so the tensor cores never pause.
INLINE void multiply(SUM_TYPE* sums, uint memory, Place at, int steps, uint first_row, uint hand_over) {
  Place last = at;
  int step = 0;
  SETTLE(SUM_KIND, sums, SLABS * SUMS);
  NO_UNROLL do {
    await_gate(FILLED(at), at.lap);
    const ulong xs = describe(BUFFER(at) + first_row * 128, 1024), ws = describe(BUFFER(at) + X_BYTES, 1024);
    START_PRODUCTS();
    UNROLL for (int k = 0; k < 4; ++k) {
      UNROLL for (int slab = 0; slab < SLABS; ++slab) {
        WGMMA(TILE_N, FORM, sums + slab * SUMS, xs + (slab * 64 * 128 + k * 32) / 16, ws + k * 32 / 16, "1", FLAGS);
      }
    }
    COMMIT_PRODUCTS();
    AWAIT_PRODUCTS(1);
    if (step > 0) vacate(memory, last);
    last = at;
    at = after(at);
  }
  while (++step < steps)
    ;
  HAND_OVER();
  AWAIT_PRODUCTS(0);
  SETTLE(SUM_KIND, sums, SLABS * SUMS);
  vacate(memory, last);
}
#endif

#if SPLIT > 1
// Each warp leaves its sums in PARTIALS, and counts itself in. The last of those with the same outputs adds up all
// their sums in a fixed order, and returns true. Its count then wraps to zero, ready for the next run.
INLINE bool add_slices(float* sums, uint job GENERATED_PARAMS) {
  const uint lane = get_local_id(0) % 32, vectors = SLABS * SUMS / 4;
  const uint outputs = job / SPLIT * TEAM_WARPS + (get_local_id(0) / 32 - 4) % TEAM_WARPS;
  global float4* const partials = (global float4*)PARTIALS + (outputs * SPLIT * vectors * 32 + lane);
  UNROLL for (int i = 0; i < vectors; ++i) partials[(job % SPLIT * vectors + i) * 32] =
      (float4)(sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]);
  if (count_warp_in(COUNTS + outputs, SPLIT) != SPLIT - 1) return false;
  UNROLL for (int i = 0; i < vectors; ++i) {
    float4 total = load_fresh(partials + i * 32);
    UNROLL for (int slice = 1; slice < SPLIT; ++slice) total += load_fresh(partials + (slice * vectors + i) * 32);
    sums[4 * i] = total.x, sums[4 * i + 1] = total.y, sums[4 * i + 2] = total.z, sums[4 * i + 3] = total.w;
  }
  return true;
}
#endif

// A lane holds two adjacent columns of every 8, in two rows of each slab. The weights' columns were packed in an order
// that makes LANES / 2 such pairs adjacent in the output.
#define PAIR(s) (s)[0], (s)[1]
#if LANES == 8
#define VECTOR(s) (Result)(PAIR(s), PAIR((s) + 4), PAIR((s) + 8), PAIR((s) + 12))
#else
#define VECTOR(s) (Result)(PAIR(s), PAIR((s) + 4))
#endif

INLINE void emit_block(const SUM_TYPE* sums, Corner corner, uint first_row, Product p GENERATED_PARAMS) {
  const int lane = get_local_id(0) % 32;
  const int own_row = corner.row + first_row + get_local_id(0) / 32 % 4 * 16 + lane / 4;
  UNROLL for (int j = 0; j < TILE_N / (4 * LANES); ++j) {
    const int column = min(corner.column + (4 * j + lane % 4) * LANES, (p.columns - 1) / LANES * LANES);
#ifdef COLUMN_SUMS  // of the weights: sum (x - zero) w = sum x w - zero sum w
    const int8 excess = p.input_zero * *(global const int8*)(COLUMN_SUMS + corner.matrix * p.panels * 32 + column);
#else
    const Result excess = 0;
#endif
    UNROLL for (int i = 0; i < 2 * SLABS; ++i) {
      const int row = min(own_row + i / 2 * 64 + i % 2 * 8, p.rows - 1) * p.row_step + corner.matrix * p.matrix_step;
      EMIT(row, column, VECTOR(sums + i / 2 * SUMS + j * 2 * LANES + i % 2 * 2) - excess);
    }
  }
}

kernel GROUP(ITEMS, 1) void product_wgmma(TENSOR(x), TENSOR(w), Product p, Tiles tiles GENERATED_PARAMS) {
  uint memory;
  START_HOPPER_KERNEL(memory);
  KERNEL_DIRECTIVE(".minnctapersm", RESIDENT);
  if (get_local_id(0) < STAGES) {
    const Place own = {get_local_id(0), 0};
    make_gate(FILLED(own), 128 + 1);
    make_gate(VACANT(own), TEAM_WARPS);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint warpgroup = warpgroup_id();
  if (warpgroup == 0) {
#ifdef TEAM_REGISTERS
    SET_REGISTERS("dec", LOADER_REGISTERS);
#endif
    OPEN(X_STORED, x);
    OPEN(uchar, w);
    load_tiles(memory, x, w, p, tiles GENERATED_ARGS);
  } else {
#ifdef TEAM_REGISTERS
    SET_REGISTERS("inc", TEAM_REGISTERS);
#endif
    const uint team = (warpgroup - 1) / (TEAM_WARPS / 4), first_row = (warpgroup - 1) % (TEAM_WARPS / 4) * BLOCK_M;
    uint steps_before = team * SLICE_START(1);  // in the ring
    for (int turn = team; IS_JOB(turn); turn += TEAMS) {
      if (TEAMS == 2 && turn > 0) PART_BARRIER("sync", 1 + team, ITEMS - 128);
      SUM_TYPE sums[SLABS * SUMS];
      UNROLL for (int i = 0; i < SLABS * SUMS; ++i) sums[i] = 0;
      const uint steps = SLICE_START(JOB(turn) % SPLIT + 1) - SLICE_START(JOB(turn) % SPLIT);
      multiply(sums, memory, place_of(steps_before), steps, first_row, IS_JOB(turn + 1) ? 2 - team : 0);
      steps_before += TEAMS * steps;
#if SPLIT > 1
      if (!add_slices(sums, JOB(turn) GENERATED_ARGS)) continue;
#endif
      emit_block(sums, corner_of(JOB(turn) / SPLIT, tiles, p), first_row, p GENERATED_ARGS);
    }
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
