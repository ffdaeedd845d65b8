#ifndef GL_ES
R"GLSL(
#endif
// Nothing but the fused expression, on LANES elements for each item.
void main() {
  int item = item_index();
  if (item >= ROWS * COLUMNS / LANES) return;
#if LANES == 4
  emit4(item / VECTORS, item % VECTORS * 4, vec4(0));
#else
  emit(item, 0.0);
#endif
}
#ifndef GL_ES
)GLSL"
#endif
