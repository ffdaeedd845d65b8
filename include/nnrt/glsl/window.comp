#ifndef GL_ES
R"GLSL(
#endif
// Finds the input pixels under a window that slides over an image, for convolution and pooling.
//
// These macros are ivec3 of depth, height and width: LENGTHS is the input's size and STEPS the output's; SIZE, STRIDE
// and DILATION describe the window; and BEFORE and AFTER are the padding. PITCH is the elements from one pixel to the
// next.

const int TAPS = SIZE.x * SIZE.y * SIZE.z;

ivec3 coordinates(int index, ivec3 sizes) {
  return ivec3(index / (sizes.z * sizes.y) % sizes.x, index / sizes.z % sizes.y, index % sizes.z);
}

// The input position of the first tap of an output pixel's window, in xyz, and the index of its image, in w.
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
