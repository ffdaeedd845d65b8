#ifndef GL_ES
R"GLSL(
#endif
// A window that slides over an image. The macros are ivec3 of depth, height and width: LENGTHS of the input, STEPS of
// the output, and the window's SIZE, STRIDE, DILATION, BEFORE and AFTER. PITCH leads from one pixel to the next.

const int TAPS = SIZE.x * SIZE.y * SIZE.z;

ivec3 coordinates(int index, ivec3 sizes) {
  return ivec3(index / (sizes.z * sizes.y) % sizes.x, index / sizes.z % sizes.y, index % sizes.z);
}

// Where the window of an output pixel starts; w is its image.
ivec4 corner_of(int pixel) {
  return ivec4(coordinates(pixel, STEPS) * STRIDE - BEFORE, pixel / (STEPS.x * STEPS.y * STEPS.z));
}

ivec3 place_of(ivec4 corner, int tap) { return corner.xyz + coordinates(tap, SIZE) * DILATION; }

// The offset of the input pixel under a tap, or -1 in the padding.
int offset_of(ivec4 corner, int tap) {
  ivec3 at = place_of(corner, tap);
  bool inside = all(lessThan(uvec3(at), uvec3(LENGTHS)));
  return inside ? (((corner.w * LENGTHS.x + at.x) * LENGTHS.y + at.y) * LENGTHS.z + at.z) * PITCH : -1;
}
#ifndef GL_ES
)GLSL"
#endif
