#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
#ifdef TILE
// For operands that are dense along the rows while the output is dense along the columns: a tile is read one way and
// written the other, so that both are coalesced.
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
kernel void elementwise(int rows, Divisor vectors GENERATED_PARAMS) {
  int row = get_global_id(0);
  const int column = split_off(&row, vectors) * LANES;
  if (row < rows) EMIT(row, column, 0);
}
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
