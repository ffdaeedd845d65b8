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
  k += split_off(&rest, runs) * run.value;
  column += split_off(&rest, panels) * panel.value;
  const bool inside = k < depth && column < columns;
  const W_NUMBER value = inside ? load_w(w + w_matrix(rest) + k * depth_stride + column * column_stride) : zero;
  packed[get_global_id(0)] = TO_PACKED(value - shift);
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
