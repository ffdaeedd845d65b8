#ifndef GL_ES
R"GLSL(
#endif
// Depthwise convolution, and other grouped convolutions in which four adjacent filters may read different input
// channels. A group has FILTERS filters and DEPTH input channels. Each item computes four channels of one output pixel,
// with the window of window.comp. Weight k of a tap is in row tap * DEPTH + k, and rows are WEIGHT_PITCH apart.

void main() {
  int item = item_index();
  if (item >= ROWS * VECTORS) return;
  int column = item % VECTORS * 4;
  ivec4 corner = corner_of(item / VECTORS);
  ivec4 channels = min(column + ivec4(0, 1, 2, 3), COLUMNS - 1) / FILTERS * DEPTH;
  vec4 sum = vec4(0);
  for (int tap = 0; tap < TAPS; ++tap) {
    int start = offset_of(corner, tap);
    if (start < 0) continue;
#if FILTERS == 1 && DEPTH == 1
    sum += x4(start, column) * w4(tap * WEIGHT_PITCH, column);
#else
    for (int k = 0; k < DEPTH; ++k) {
      ivec4 at = start + channels + k;
      sum += vec4(x(at.x), x(at.y), x(at.z), x(at.w)) * w4((tap * DEPTH + k) * WEIGHT_PITCH, column);
    }
#endif
  }
  emit4(item / VECTORS, column, sum);
}
#ifndef GL_ES
)GLSL"
#endif
