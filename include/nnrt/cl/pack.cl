#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Packs w [matrix, depth, columns], of any strides, as [matrix, panel, depth / run, panel's columns, run]. A kernel
// then reads the columns that it works on from one stretch of memory. The padding adds nothing to a sum.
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
