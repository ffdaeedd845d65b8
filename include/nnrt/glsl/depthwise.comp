#ifndef GL_ES
R"GLSL(
#endif
// Convolutions whose neighbouring filters read different channels: each run of FILTERS reads its own DEPTH of them.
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
