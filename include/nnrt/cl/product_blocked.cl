#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// A register-blocked GEMM with no local memory and no barrier, for CPUs and for GPUs such as Mali. It also takes the
// integer types that the other product kernels do not.
//
// Each work-item accumulates BLOCK_M rows by one panel of the packed weights, which is VECTORS vectors of LANES
// columns. For each element of the depth it adds an outer product:
//
//                       one row of the panel
//                       [ w0 ][ w1 ] ...
//     BLOCK_M    [x0]   [sums][sums]
//     inputs     [x1]   [sums][sums]
//
// For each tap it first finds a pointer to each row's input pixel. A tap in the padding points to `zeros`, a pixel
// filled with the zero point, so the inner loop has no bounds check. The weights have had their zero point subtracted
// already.
//
// A variant's block_n must be a multiple of its lanes, and its split must be 1. These forms have LANES of 4:
//
//     DOT              Bytes, four along the depth at once: see dot.cl. The weights keep their zero point.
//     HALF_PRODUCTS    Each UNIT products, 4 or 8, are added up as halves, and only their total is widened.
//     IMAGE            The weights are a 2-D image, with a row for each element of the depth and four columns in a
//     pixel.

#define PANEL (VECTORS * LANES)
#define OF_FOUR(vector, u) ((u) == 0 ? (vector).x : (u) == 1 ? (vector).y : (u) == 2 ? (vector).z : (vector).w)
#if UNIT == 1
#define ELEMENT(vector, u) (vector)
#elif UNIT == 4
#define ELEMENT OF_FOUR
#else
#define ELEMENT(vector, u) OF_FOUR((u) < 4 ? (vector).lo : (vector).hi, (u) % 4)
#endif

#ifdef HALF_PRODUCTS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef PASTE(half, UNIT) Inputs;
typedef half4 Weights;
#define load_inputs(at) (*(global const Inputs*)(at))
#define load_weights(at) (*(global const Weights*)(at))
#define read_weights read_imageh
#else
typedef X_VECTOR Inputs;
typedef Result Weights;
#define load_inputs load_x
#define load_weights(at) TO_RESULT(load_w(at))
#define read_weights read_imagef
#endif

// WEIGHTS(u, j) is vector j of the panel, u elements further along the depth, and ADVANCE moves on by UNIT of them.
#ifdef IMAGE
#define WEIGHTS_PARAM read_only image2d_t w
#define WEIGHTS(u, j) read_weights(w, nearest, pixel_of_w + (int2)(j, u))
#define ADVANCE() pixel_of_w.y += UNIT
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
#else
#define WEIGHTS_PARAM TENSOR(w)
#define WEIGHTS(u, j) load_weights(w + (u)*PANEL + (j)*LANES)
#define ADVANCE() w += UNIT * PANEL
#endif

kernel void product_blocked(TENSOR(x), WEIGHTS_PARAM, TENSOR(zeros), Product p GENERATED_PARAMS) {
  OPEN(X_STORED, x);
  OPEN(X_STORED, zeros);
  const int first_row = get_global_id(0) * BLOCK_M;
  const int panel = get_global_id(1);
  if (first_row >= p.rows || panel >= p.panels) return;
  x += x_matrix((int)get_group_id(2));
#ifdef IMAGE
  int2 pixel_of_w = (int2)(panel * VECTORS, (int)get_group_id(2) * p.padded_depth);
#else
  OPEN(W_STORED, w);
  w += (get_group_id(2) * p.panels + panel) * p.padded_depth * PANEL;
#endif
#ifdef DOT
  int row_sums[BLOCK_M] = {0};
#endif

  Origin origins[BLOCK_M];
  Result sums[BLOCK_M][VECTORS];
  UNROLL for (int i = 0; i < BLOCK_M; ++i) {
    origins[i] = origin_of(first_row + i, p);
    UNROLL for (int j = 0; j < VECTORS; ++j) sums[i][j] = 0;
  }

  for (int tap = 0; tap * p.channels.value < p.depth; ++tap) {
    global const X_STORED* pixels[BLOCK_M];
    UNROLL for (int i = 0; i < BLOCK_M; ++i) {
      int at;
      pixels[i] = locate_tap(origins[i], tap, p, &at) ? x + at : zeros;
    }
    for (int channel = 0; channel < p.channels.value; channel += UNIT, ADVANCE()) {
#if defined(DOT)
      int4 weights[VECTORS];
      UNROLL for (int j = 0; j < VECTORS; ++j) weights[j] = ((global const int4*)w)[j];
      UNROLL for (int i = 0; i < BLOCK_M; ++i) {
        const int bytes = *(global const int*)(pixels[i] + channel) ^ FLIP;
        UNROLL for (int j = 0; j < VECTORS; ++j) {
          sums[i][j] =
              (int4)(multiply_add(bytes, weights[j].x, sums[i][j].x), multiply_add(bytes, weights[j].y, sums[i][j].y),
                     multiply_add(bytes, weights[j].z, sums[i][j].z), multiply_add(bytes, weights[j].w, sums[i][j].w));
        }
        if (WEIGHT_ZERO) row_sums[i] = multiply_add(bytes, 0x01010101, row_sums[i]);
      }
#else
      Inputs inputs[BLOCK_M];
      UNROLL for (int i = 0; i < BLOCK_M; ++i) inputs[i] = load_inputs(pixels[i] + channel);
#ifdef HALF_PRODUCTS
      UNROLL for (int j = 0; j < VECTORS; ++j) {
        half4 totals[BLOCK_M];
        UNROLL for (int u = 0; u < UNIT; ++u) {
          const half4 weights = WEIGHTS(u, j);
          UNROLL for (int i = 0; i < BLOCK_M; ++i) totals[i] =
              u == 0 ? ELEMENT(inputs[i], u) * weights : ELEMENT(inputs[i], u) * weights + totals[i];
        }
        UNROLL for (int i = 0; i < BLOCK_M; ++i) sums[i][j] += convert_float4(totals[i]);
      }
#else
      UNROLL for (int u = 0; u < UNIT; ++u) {
        Weights weights[VECTORS];
        UNROLL for (int j = 0; j < VECTORS; ++j) weights[j] = WEIGHTS(u, j);
        UNROLL for (int i = 0; i < BLOCK_M; ++i) {
          UNROLL for (int j = 0; j < VECTORS; ++j) sums[i][j] +=
              ((SUM_TYPE)ELEMENT(inputs[i], u) - (INTEGER ? p.input_zero : 0)) * weights[j];
        }
      }
#endif
#endif
    }
  }

#ifdef DOT
  // Corrects for the zero points: sum (a - za)(b - zb) = sum a b - zb sum a - za sum (b - zb). The host has the last
  // sum.
  UNROLL for (int j = 0; j < VECTORS; ++j) {
    const int4 column_sums = vload4(panel * VECTORS + j, COLUMN_SUMS + get_group_id(2) * CEIL_DIV(p.columns, 32) * 32);
    UNROLL for (int i = 0; i < BLOCK_M; ++i) sums[i][j] -= p.weight_zero * row_sums[i] + p.input_zero * column_sums;
  }
#endif

  // A copy, so that the sums stay in registers although this loop is not unrolled.
  Result results[BLOCK_M * VECTORS];
  UNROLL for (int i = 0; i < BLOCK_M * VECTORS; ++i) results[i] = sums[i / VECTORS][i % VECTORS];
  NO_UNROLL for (int i = 0; i < BLOCK_M * VECTORS; ++i) {
    const int row = first_row + i / VECTORS;
    const int column = panel * PANEL + i % VECTORS * LANES;
    WRITE(row, column, FINISH(row, column, results[SHIFT_RESULTS ? 0 : i]));
#if SHIFT_RESULTS
    SHIFT_DOWN(results, BLOCK_M * VECTORS);
#endif
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
