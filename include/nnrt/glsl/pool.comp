#ifndef GL_ES
R"GLSL(
#endif
// Pooling, with the window of window.comp. Each item computes four channels of one output pixel. The host defines one
// of MAX, SUM, AVERAGE, which counts the taps inside the image, and PADDED_AVERAGE, which also counts those in its
// padding.

void main() {
  int item = item_index();
  if (item >= ROWS * VECTORS) return;
  int column = item % VECTORS * 4;
  ivec4 corner = corner_of(item / VECTORS);
#ifdef MAX
  vec4 total = vec4(-INFINITY);
#else
  vec4 total = vec4(0);
#endif
  vec4 blocks = vec4(0);  // A long sum is added up in blocks, so that small terms are not lost beside a large total.
  int count = 0;
  for (int tap = 0; tap < TAPS; ++tap) {
    int start = offset_of(corner, tap);
#if defined(AVERAGE)
    count += int(start >= 0);
#elif defined(PADDED_AVERAGE)
    count += int(all(lessThan(place_of(corner, tap), LENGTHS + AFTER)));
#endif
    if (start < 0) continue;
    vec4 value = x4(start, column);
#ifdef MAX
    for (int lane = 0; lane < 4; ++lane) total[lane] = fn_max(total[lane], value[lane]);
#else
    total += value;
    if (tap % 256 == 255) {
      blocks += total;
      total = vec4(0);
    }
#endif
  }
#ifndef MAX
  total += blocks;
#endif
  emit4(item / VECTORS, column, total / float(max(count, 1)));
}
#ifndef GL_ES
)GLSL"
#endif
