#ifndef GL_ES
R"GLSL(
#endif
// Resampling by tables, of four channels of one pixel for each item. IMAGE and RESULT are ivec2 of height and width,
// and so are each axis' number of TABLES and of TAPS.
void main() {
  int item = item_index();
  if (item >= ROWS * VECTORS) return;
  int column = item % VECTORS * 4;
  int pixel = item / VECTORS;
  int image = pixel / (RESULT.x * RESULT.y);
  ivec2 first = (image % TABLES * RESULT + ivec2(pixel / RESULT.y, pixel) % RESULT) * TAPS;
  vec4 sum = vec4(0);
  for (int s = 0; s < TAPS.x; ++s) {
    for (int t = 0; t < TAPS.y; ++t) {
      vec2 weights = vec2(row_weights(first.x + s), column_weights(first.y + t));
      if (weights.x == 0.0 || weights.y == 0.0) continue;
      ivec2 at = clamp(ivec2(rows(first.x + s), columns(first.y + t)), ivec2(0), IMAGE - 1);
      sum += weights.x * weights.y * x4(((image * IMAGE.x + at.x) * IMAGE.y + at.y) * COLUMNS, column);
    }
  }
  emit4(pixel, column, sum);
}
#ifndef GL_ES
)GLSL"
#endif
