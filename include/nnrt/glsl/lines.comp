#ifndef GL_ES
R"GLSL(
#endif
// Reduction (if COMBINE is defined), softmax (if LOGARITHM is, as true or false) or else normalisation. x is [OUTER,
// LENGTH, INNER], and a line is the LENGTH elements along the middle axis.
//
// A team of TEAM items shares each line. In each pass, every member accumulates every TEAM-th element, and SHARE then
// combines the members' results. A reduction takes one pass. Softmax finds the maximum and then the sum of
// exponentials, and normalisation the mean (with CENTER) and then the variance, before a last pass stores the output.

const int TEAMS = GROUP / TEAM;

// Neighbouring items read adjacent elements: of one line if INNER is 1, and otherwise of adjacent lines. MEMBER_STEP is
// the distance in local indices from one member of a team to the next.
const int MEMBER_STEP = INNER == 1 ? 1 : TEAMS;
int member() { return local_index() / MEMBER_STEP % TEAM; }
int team() { return INNER == 1 ? local_index() / TEAM : local_index() % TEAMS; }

#if TEAM > 1
shared float partial[GROUP];

// An all-reduce: combines `value` over the team, in a fixed order, and leaves the result with each member.
#define SHARE(value, combine)                                   \
  {                                                             \
    int first = local_index() - member() * MEMBER_STEP;         \
    partial[local_index()] = value;                             \
    memoryBarrierShared();                                      \
    barrier();                                                  \
    value = partial[first];                                     \
    for (int i = 1; i < TEAM; ++i) {                            \
      value = combine(value, partial[first + i * MEMBER_STEP]); \
    }                                                           \
    barrier();                                                  \
  }
#else
#define SHARE(value, combine)
#endif

// Loops over the offsets of this member's elements.
#define EACH(at) for (int at = start + member() * INNER; at < end; at += TEAM * INNER)

// Adds in blocks of 256 terms, and those in blocks of 256 again, so that a long sum does not drift.
#if LENGTH > 512 * TEAM
#define ADD_EACH(total, at, term)                            \
  {                                                          \
    float terms = 0.0, blocks = 0.0;                         \
    int count = 0;                                           \
    EACH(at) {                                               \
      terms += term;                                         \
      if (++count % 256 == 0) blocks += terms, terms = 0.0;  \
      if (count % 65536 == 0) total += blocks, blocks = 0.0; \
    }                                                        \
    total += blocks + terms;                                 \
  }
#else
#define ADD_EACH(total, at, term) EACH(at) total += term;
#endif

void main() {
  int line = group_index() * TEAMS + team();
  bool wanted = line < OUTER * INNER;
  int start = line / INNER * LENGTH * INNER + line % INNER;
  int end = wanted ? start + LENGTH * INNER : 0;

#if defined(COMBINE)
  float total = IDENTITY;
#ifdef SUMS
  ADD_EACH(total, at, x(at))
#else
  EACH(at) total = COMBINE(total, x(at));
#endif
  SHARE(total, COMBINE)
#ifdef MEAN
  total = LENGTH == 0 ? NAN : total / float(max(LENGTH, 1));
#endif
  if (wanted && member() == 0) emit(line, total);

#elif defined(LOGARITHM)
  float top = -INFINITY;
  EACH(at) top = fn_max(top, x(at));
  SHARE(top, fn_max)
  float total = 0.0;
  ADD_EACH(total, at, fn_exp(x(at) - top))
  SHARE(total, fn_add)
  EACH(at) emit(at, LOGARITHM ? x(at) - top - fn_log(total) : fn_exp(x(at) - top) / total);

#else
  float mean = 0.0;
#ifdef CENTER
  ADD_EACH(mean, at, x(at))
  SHARE(mean, fn_add)
  mean /= float(LENGTH);
#endif
  float squares = 0.0;
  ADD_EACH(squares, at, (x(at) - mean) * (x(at) - mean))
  SHARE(squares, fn_add)
  float scale = fn_rsqrt(squares / float(LENGTH) + EPSILON);
  EACH(at) emit(at, (x(at) - mean) * scale);
#endif
}
#ifndef GL_ES
)GLSL"
#endif
