#ifndef GL_ES
R"GLSL(
#endif
// The shader of elementwise tasks. The generated epilogue loads the operands and does all the arithmetic, so each item
// only calls it, for LANES elements.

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
