#ifndef GL_ES
R"GLSL(
#endif
// Resampling by tables. Each item computes four channels of one output pixel, as a weighted sum of input pixels. `rows`
// and `columns` give their positions, and a pixel's weight is the product of those of its row and its column.
//
// These macros are ivec2, with x for the height and y for the width: IMAGE and RESULT are the sizes of the input and
// the output, TAPS is the entries for each output position, and TABLES is 1 if all images share a table, or else their
// number.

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
