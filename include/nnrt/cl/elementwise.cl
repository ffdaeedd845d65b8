#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// The kernels of elementwise tasks. The generated epilogue loads the operands and does all the arithmetic, so these
// only choose which elements each work-item takes, and pass 0 as the result.

#ifdef TILE
// For an operand whose consecutive rows are adjacent in memory, while the output's columns are. A work-group evaluates
// a TILE x TILE tile with neighbouring work-items on consecutive rows, and stores it with them on consecutive columns,
// so that both are coalesced. The extra column of `tile` avoids bank conflicts. `tiles` counts the tiles across the
// output.
kernel GROUP(TILE, TILE_STEP) void transpose(int rows, int columns, Divisor tiles GENERATED_PARAMS) {
  local Outcome tile[TILE][TILE + 1];
  int first_row = get_group_id(0);
  const int first_column = split_off(&first_row, tiles) * TILE;
  first_row *= TILE;
  const int x = get_local_id(0);
  UNROLL for (int i = 0; i < TILE; i += TILE_STEP) {
    const int y = get_local_id(1) + i;
    tile[y][x] = APPLY_EPILOGUE(min(first_row + x, rows - 1), min(first_column + y, columns - 1), 0);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < TILE; i += TILE_STEP) {
    const int y = get_local_id(1) + i;
    if (first_row + y < rows && first_column + x < columns) STORE(first_row + y, first_column + x, tile[x][y]);
  }
}
#else
// Each work-item takes one of the `vectors` vectors of a row.
kernel void elementwise(int rows, Divisor vectors GENERATED_PARAMS) {
  int row = get_global_id(0);
  const int column = split_off(&row, vectors) * LANES;
  if (row < rows) EMIT(row, column, 0);
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
