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
// A variant's block_n must be a multiple of its lanes, and its split must be 1.

#define PANEL (VECTORS * LANES)

#ifdef HALF_PRODUCTS  // halves stay packed in their registers and are multiplied as they are; UNIT and LANES are 4
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half Input;
typedef half4 Inputs;
typedef half4 Weights;
#define load_inputs(at) as_half4(*(global const ushort4*)(at))
#define load_weights load_inputs
#define multiply(input, weights) convert_float4((input) * (weights))
#else
typedef X_NUMBER Input;
typedef X_VECTOR Inputs;
typedef Result Weights;
#define load_inputs load_x
#define load_weights(at) TO_RESULT(load_w(at))
#define multiply(input, weights) ((SUM_TYPE)(input) - (INTEGER ? p.input_zero : 0)) * (weights)
#endif

kernel void product_blocked(TENSOR(x), TENSOR(w), TENSOR(zeros), Product p GENERATED_PARAMS) {
  OPEN(X_STORED, x);
  OPEN(W_STORED, w);
  OPEN(X_STORED, zeros);
  const int first_row = get_global_id(0) * BLOCK_M;
  const int panel = get_global_id(1);
  if (first_row >= p.rows || panel >= p.panels) return;
  x += x_matrix((int)get_group_id(2));
  w += (get_group_id(2) * p.panels + panel) * p.padded_depth * PANEL;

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
    for (int channel = 0; channel < p.channels.value; channel += UNIT) {
      union {
        Inputs all;
        Input each[UNIT];
      } inputs[BLOCK_M];
      UNROLL for (int i = 0; i < BLOCK_M; ++i) inputs[i].all = load_inputs(pixels[i] + channel);
      UNROLL for (int u = 0; u < UNIT; ++u, w += PANEL) {
        Weights weights[VECTORS];
        UNROLL for (int j = 0; j < VECTORS; ++j) weights[j] = load_weights(w + j * LANES);
        UNROLL for (int i = 0; i < BLOCK_M; ++i) {
          UNROLL for (int j = 0; j < VECTORS; ++j) sums[i][j] += multiply(inputs[i].each[u], weights[j]);
        }
      }
    }
  }

  // A copy, so that the sums stay in registers although this loop is not unrolled.
  Result results[BLOCK_M * VECTORS];
  UNROLL for (int i = 0; i < BLOCK_M * VECTORS; ++i) results[i] = sums[i / VECTORS][i % VECTORS];
  _Pragma("unroll 1") for (int i = 0; i < BLOCK_M * VECTORS; ++i) {
    const int row = first_row + i / VECTORS;
    const int column = panel * PANEL + i % VECTORS * LANES;
    WRITE(row, column, FINISH(row, column, results[i]));
  }
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
