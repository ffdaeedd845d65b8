#ifndef GL_ES
R"GLSL(
#endif
// The elementwise functions in GLSL. The generated epilogue calls `fn_` followed by a function's name in
// ops/functions.hpp, so a new function of floats there needs a definition here. The host searches this text for
// " fn_NAME(float " or " fn_NAME(int ", and refuses an expression that calls a function with no such definition.
//
// GLSL leaves its built-in functions undefined outside their domains, and allows large errors in its trigonometry. So
// special values are handled explicitly, and series replace the built-in functions that are not accurate enough.

const float PI = 3.14159265;
const float LN2 = 0.69314718;

bool ordered(float a, float b) { return !is_nan(a) && !is_nan(b); }

bool fn_is_nan(float a) { return is_nan(a); }
bool fn_equal(float a, float b) { return ordered(a, b) && a == b; }
bool fn_not_equal(float a, float b) { return !fn_equal(a, b); }
bool fn_less(float a, float b) { return ordered(a, b) && a < b; }
bool fn_less_equal(float a, float b) { return ordered(a, b) && a <= b; }

float fn_neg(float a) { return -a; }
float fn_abs(float a) { return abs(a); }
float fn_sign(float a) { return is_nan(a) ? a : sign(a); }
float fn_floor(float a) { return floor(a); }
float fn_ceil(float a) { return ceil(a); }
float fn_round(float a) { return roundEven(a); }
float fn_round_away(float a) { return is_finite(a) ? trunc(a) + (abs(a - trunc(a)) >= 0.5 ? sign(a) : 0.0) : a; }
float fn_add(float a, float b) { return a + b; }
float fn_sub(float a, float b) { return a - b; }
float fn_mul(float a, float b) { return a * b; }
float fn_div(float a, float b) { return a / b; }
float fn_min(float a, float b) { return ordered(a, b) ? min(a, b) : NAN; }
float fn_max(float a, float b) { return ordered(a, b) ? max(a, b) : NAN; }
float fn_prelu(float a, float b) { return a < 0.0 ? a * b : a; }

// GLSL's division is not exact, so an integer quotient could come out just too low and be floored to one less.
float fn_floor_div(float a, float b) {
  float nearest = roundEven(a / b);
  return fn_equal(nearest * b, a) ? nearest : floor(a / b);
}
// Long division of the mantissas, which is exact.
float fn_remainder(float a, float b) {
  if (!is_finite(a) || is_nan(b) || b == 0.0) return NAN;
  if (abs(a) < abs(b)) return a;
  int high, low;
  uint rest = uint(frexp(abs(a), high) * 16777216.0);
  uint divisor = uint(frexp(abs(b), low) * 16777216.0);
  for (rest %= divisor; high > low; --high) rest = (rest << 1) % divisor;
  return copy_sign(ldexp(float(rest) / 16777216.0, low), a);
}
float fn_floor_mod(float a, float b) {
  float rest = fn_remainder(a, b);
  return rest != 0.0 && (a < 0.0) != (b < 0.0) ? rest + b : rest;
}

float fn_sqrt(float a) { return a < 0.0 ? NAN : sqrt(a); }
float fn_rsqrt(float a) { return magnitude_bits(a) == 0u ? copy_sign(INFINITY, a) : a < 0.0 ? NAN : inversesqrt(a); }
float fn_exp(float a) { return is_nan(a) ? a : exp(a); }
float fn_log(float a) { return fn_equal(a, 0.0) ? -INFINITY : a < 0.0 ? NAN : is_finite(a) ? log(a) : a; }
// log(1 + a), by a series where a is small enough for 1 + a to lose its low digits.
float log_one_plus(float a) {
  float s = a / (2.0 + a);
  float q = s * s;
  return fn_less(abs(a), 0.25) ? 2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q / 7.0))) : fn_log(1.0 + a);
}
float fn_pow(float a, float b) {
  if (fn_equal(b, 0.0) || fn_equal(a, 1.0) || (fn_equal(a, -1.0) && is_infinite(b))) return 1.0;
  if (!ordered(a, b) || (a < 0.0 && is_finite(a) && floor(b) != b)) return NAN;
  bool extreme = a == 0.0 || is_infinite(a) || is_infinite(b);
  float size = extreme ? ((abs(a) > 1.0) == (b > 0.0) ? INFINITY : 0.0) : exp2(b * log2(abs(a)));
  return is_finite(b) && fract(b * 0.5) == 0.5 ? copy_sign(size, a) : size;
}

// sin(a + quarters * pi / 2). The angle is reduced by a multiple of pi / 2, which is split into three parts so that the
// leading products are exact (Cody and Waite's method). Taylor series then give the sine and cosine of the remainder.
float turned_sine(float a, int quarters) {
  float turns = roundEven(a * (2.0 / PI));
  float r = clamp(((a - turns * 1.5703125) - turns * 4.8375129699707e-4) - turns * 7.5497899549e-8, -1.0, 1.0);
  float q = r * r;
  float sine = r * (1.0 - q / 6.0 * (1.0 - q / 20.0 * (1.0 - q / 42.0 * (1.0 - q / 72.0))));
  float cosine = 1.0 - q / 2.0 * (1.0 - q / 12.0 * (1.0 - q / 30.0 * (1.0 - q / 56.0)));
  int quadrant = int(mod(turns, 4.0)) + quarters;
  float value = (quadrant & 1) == 0 ? sine : cosine;
  return !is_finite(a) ? NAN : (quadrant & 2) == 0 ? value : -value;
}
float fn_sin(float a) { return turned_sine(a, 0); }
float fn_cos(float a) { return turned_sine(a, 1); }
float fn_tan(float a) { return fn_sin(a) / fn_cos(a); }
float fn_atan2(float a, float b) {
  float low = min(abs(a), abs(b));
  float high = max(abs(a), abs(b));
  float t = high == 0.0 ? 0.0 : low == high ? 1.0 : low / high;
  // Halving the angle twice leaves a short series.
  t /= 1.0 + sqrt(1.0 + t * t);
  t /= 1.0 + sqrt(1.0 + t * t);
  float q = t * t;
  float angle = 4.0 * t * (1.0 - q * (1.0 / 3.0 - q * (0.2 - q * (1.0 / 7.0 - q / 9.0))));
  if (abs(a) > abs(b)) angle = PI / 2.0 - angle;
  return ordered(a, b) ? copy_sign(is_negative(b) ? PI - angle : angle, a) : NAN;
}
float fn_atan(float a) { return fn_atan2(a, 1.0); }
float fn_asin(float a) { return fn_atan2(a, abs(fn_sqrt((1.0 - a) * (1.0 + a)))); }
float fn_acos(float a) { return fn_atan2(abs(fn_sqrt((1.0 - a) * (1.0 + a))), a); }

float fn_cosh(float a) { return fn_exp(a - LN2) + fn_exp(-a - LN2); }
float fn_sinh(float a) {
  float q = a * a;
  if (fn_less(q, 0.25)) return a * (1.0 + q / 6.0 * (1.0 + q / 20.0 * (1.0 + q / 42.0)));
  return fn_exp(a - LN2) - fn_exp(-a - LN2);
}
float fn_tanh(float a) {
  float q = a * a;
  float series = a * (1.0 - q * (1.0 / 3.0 - q * (2.0 / 15.0 - q * (17.0 / 315.0))));
  return fn_less(q, 0.04) ? series : copy_sign(1.0 - 2.0 / (fn_exp(2.0 * abs(a)) + 1.0), a);
}
float fn_asinh(float a) {
  float x = abs(a);
  return copy_sign(x > 1e4 ? fn_log(x) + LN2 : log_one_plus(x + x * x / (1.0 + sqrt(1.0 + x * x))), a);
}
float fn_acosh(float a) {
  return a < 1.0 ? NAN : a > 1e4 ? fn_log(a) + LN2 : log_one_plus(a - 1.0 + sqrt((a - 1.0) * (a + 1.0)));
}
float fn_atanh(float a) { return 0.5 * (log_one_plus(a) - log_one_plus(-a)); }

// Taylor's series near zero, and formula 7.1.26 of Abramowitz and Stegun elsewhere.
float fn_erf(float a) {
  float q = a * a;
  float series = 1.12837917 * a * (1.0 - q * (1.0 / 3.0 - q * (0.1 - q * (1.0 / 42.0 - q / 216.0))));
  float t = 1.0 / (1.0 + 0.3275911 * abs(a));
  float rest = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return fn_less(q, 0.16) ? series : copy_sign(1.0 - rest * fn_exp(-q), a);
}
float fn_sigmoid(float a) { return 1.0 / (1.0 + fn_exp(-a)); }
float fn_softplus(float a) { return fn_max(a, 0.0) + log_one_plus(fn_exp(-abs(a))); }
float fn_silu(float a) { return a * fn_sigmoid(a); }
float fn_hard_swish(float a) { return a * clamp(a / 6.0 + 0.5, 0.0, 1.0); }
float fn_gelu(float a) { return 0.5 * a * (1.0 + fn_erf(a * 0.70710678)); }
float fn_gelu_tanh(float a) { return a * fn_sigmoid(1.5957691 * (a + 0.044715 * a * a * a)); }

// The functions of integers: only those that masks, indices and random numbers need.
bool fn_equal(int a, int b) { return a == b; }
bool fn_not_equal(int a, int b) { return a != b; }
bool fn_less(int a, int b) { return a < b; }
bool fn_less_equal(int a, int b) { return a <= b; }
int fn_add(int a, int b) { return a + b; }
int fn_sub(int a, int b) { return a - b; }
int fn_mul(int a, int b) { return a * b; }
int fn_min(int a, int b) { return min(a, b); }
int fn_max(int a, int b) { return max(a, b); }
int fn_bit_and(int a, int b) { return a & b; }
int fn_bit_or(int a, int b) { return a | b; }
int fn_bit_xor(int a, int b) { return a ^ b; }
int fn_shift_right(int a, int b) { return a >> (uint(b) < 32u ? b : 31); }
int fn_bit_cast(float a) { return floatBitsToInt(a); }
#ifndef GL_ES
)GLSL"
#endif
