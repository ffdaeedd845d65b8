#ifndef GL_ES
R"GLSL(
#endif
// Macros and helpers for all shaders. The host's shader.hpp describes how a shader's text is put together.
//
// Sizes are macros: the output has ROWS x COLUMNS elements, where the columns are its last axis, and a work-group has
// GROUP invocations, also called items. The host generates these functions after this file, as each shader needs them:
//
//     name(offset)                  loads an element of the operand `name`
//     name4(offset, column)         loads four columns of the row at `offset`; lanes past its end repeat the last
//     emit(index, result)           applies the epilogue, and stores one element of the output
//     emit4(row, column, result)    does the same for four columns, skipping lanes past the last

layout(local_size_x = GROUP) in;

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define VECTORS CEIL_DIV(COLUMNS, 4)

// Work-groups are dispatched in two dimensions, since one may allow too few. There can be more items than work, so
// every shader checks its index.
int group_index() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int local_index() { return int(gl_LocalInvocationID.x); }
int item_index() { return group_index() * GROUP + local_index(); }

// A GLSL compiler may assume that no float is NaN or infinite, so these tests look at the bits.
uint magnitude_bits(float a) { return floatBitsToUint(a) & 0x7fffffffu; }
bool is_nan(float a) { return magnitude_bits(a) > 0x7f800000u; }
bool is_infinite(float a) { return magnitude_bits(a) == 0x7f800000u; }
bool is_finite(float a) { return magnitude_bits(a) < 0x7f800000u; }
bool is_negative(float a) { return floatBitsToInt(a) < 0; }
float copy_sign(float a, float b) { return uintBitsToFloat(magnitude_bits(a) | (floatBitsToUint(b) & 0x80000000u)); }

// Rounds to the nearest half-precision value, with ties to even. packHalf2x16 alone may round either way.
float round_to_half(float a) {
  uint bits = magnitude_bits(a);
  float normal = uintBitsToFloat((bits + 0xfffu + ((bits >> 13) & 1u)) & ~0x1fffu);
  float tiny = roundEven(abs(a) * 16777216.0) / 16777216.0;
  return is_nan(a) ? a : copy_sign(bits >= 0x477ff000u ? INFINITY : bits < 0x38800000u ? tiny : normal, a);
}
uint narrow(float a, float b) { return packHalf2x16(vec2(round_to_half(a), round_to_half(b))); }
uvec2 narrow(vec4 a) { return uvec2(narrow(a.x, a.y), narrow(a.z, a.w)); }
vec4 widen(uvec2 bits) { return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y)); }

// Truncates, and clamps to the range of int. NaN gives 0.
int saturate_to_int(float a) { return is_nan(a) ? 0 : a >= 2147483648.0 ? 0x7fffffff : int(max(a, -2147483648.0)); }
#ifndef GL_ES
)GLSL"
#endif
