#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Packs the weights of a product, w [matrices, depth, columns] with any strides, so that a kernel finds the columns
// that it works on in one stretch of memory. The columns are cut into panels, and the depth into runs:
//
//     packed [matrix, panel, run, column in the panel, element in the run]
//
// With panels of 2 columns and runs of 2, the weights are stored in this order:
//
//              column 0  1    2  3
//     depth 0         0  2    8 10
//           1         1  3    9 11
//           2         4  6   12 14
//           3         5  7   13 15
//
// `shift` is subtracted from every weight. Padding is filled with the zero point, `zero`, so it adds nothing to a sum.
//
// With WGMMA_LANES there is one panel, a run is 128 bytes, and they are laid out as product_wgmma.cl needs them:
//
//   - the 16-byte chunks of a run are swizzled by the column's place
//   - the columns are reordered, so that a work-item's results form vectors of WGMMA_LANES
//   - the vectors of columns past the last repeat it
//   - with TF32X3, the high parts of each eight columns are followed by their low parts

// Each work-item writes one of the `count` packed elements. `run` and `panel` are sizes; `runs` and `panels` are
// counts.
kernel void pack(TENSOR(w), TARGET(packed), int count, int depth, int columns, int depth_stride, int column_stride,
                 Divisor run, Divisor panel, Divisor runs, Divisor panels, int zero, int shift GENERATED_PARAMS) {
  OPEN(W_STORED, w);
  OPEN_TARGET(PACKED, packed);
  int rest = get_global_id(0);
  if (rest >= count) return;
  int k = split_off(&rest, run);
  int column = split_off(&rest, panel);
#ifdef WGMMA_LANES
  k ^= column % 8 * run.value / 8;
#ifdef TF32X3
  const bool low = column / 8 % 2;
  column = column / 16 * 8 + column % 8;
#endif
  const int within = column % (4 * WGMMA_LANES);
  const int vector = min((column - within) / WGMMA_LANES + within % 8 / 2, (columns - 1) / WGMMA_LANES);
  column = vector * WGMMA_LANES + within / 8 * 2 + within % 2;
#endif
  k += split_off(&rest, runs) * run.value;
  column += split_off(&rest, panels) * panel.value;
  const bool inside = k < depth && column < columns;
  const W_NUMBER value = inside ? load_w(w + w_matrix(rest) + k * depth_stride + column * column_stride) : zero;
#ifdef TF32X3
  packed[get_global_id(0)] = low ? tf32_parts(value).y : tf32_parts(value).x;
#else
  packed[get_global_id(0)] = TO_PACKED(value - shift);
#endif
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
