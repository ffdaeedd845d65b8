#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The product of one row of floats and a matrix. It needs sub_groups.cl.
//
// Such a product has too few outputs to fill a GPU with a work-item for each. So a work-group takes four columns, and
// its ITEMS work-items share the depth. The weights are packed in panels of four columns, so neighbours read adjacent
// memory.

#define ADD(a, b) ((a) + (b))

kernel GROUP(ITEMS, 1) void product_row(TENSOR(x), TENSOR(w), int depth GENERATED_PARAMS) {
  local float shared[ITEMS];
  OPEN(X_STORED, x);
  OPEN(W_STORED, w);
  const int column = get_group_id(0) * 4;
  w += column * depth;
  float4 sums = 0;
  _Pragma("unroll 4") for (int k = get_local_id(0); k < depth; k += ITEMS) sums += load_x(x + k) * load_w(w + 4 * k);
  GROUP_REDUCE(sums.x, shared, ADD);
  GROUP_REDUCE(sums.y, shared, ADD);
  GROUP_REDUCE(sums.z, shared, ADD);
  GROUP_REDUCE(sums.w, shared, ADD);
  if (get_local_id(0) == 0) EMIT(0, column, sums);
}
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
