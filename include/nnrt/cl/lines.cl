#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Kernels that work along the middle axis of x [outer, size, inner]. A work-group takes LINES lines, with SPAN items on
// each. Neighbouring items read neighbouring memory: along the line if inner is 1 (ALONG), and across lines otherwise.

#ifdef ALONG
#define LINE_IN_GROUP (get_local_id(0) / SPAN)
#define PLACE (get_local_id(0) % SPAN)
#define NEXT 1
#else
#define LINE_IN_GROUP (get_local_id(0) % LINES)
#define PLACE (get_local_id(0) / LINES)
#define NEXT LINES
#endif

// Items past the last line repeat it, so that all reach the barriers, and store nothing.
#define FIND_LINE()                                         \
  const int line = get_group_id(0) * LINES + LINE_IN_GROUP; \
  const bool real = line < lines;                           \
  int outer = min(line, lines - 1);                         \
  const int within = split_off(&outer, inner);              \
  const int place = PLACE;                                  \
  OPEN(X_STORED, x);                                        \
  x += outer * size * inner.value + within

#define EACH(i) for (int i = place * LANES; i < size; i += SPAN * LANES)
#define X(i) load_x(x + (i)*inner.value)
#define LINE_KERNEL kernel GROUP(LINES* SPAN, 1) void
#define LINE_PARAMS TENSOR(x), int lines, int size, Divisor inner

// Combines `value` over the items of a line, in a fixed order, and gives each the result.
#if SPAN == 1
#define SHARE(Type, value, shared, combine) (void)shared
#else
#define FAN (SPAN >= 64 ? 16 : SPAN >= 16 ? 4 : 1)
#define SHARE(Type, value, shared, combine)                                                        \
  {                                                                                                \
    local Type* const first = shared + get_local_id(0) - place * NEXT;                             \
    first[place * NEXT] = value;                                                                   \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    if (place < FAN) {                                                                             \
      for (int i_ = FAN; i_ < SPAN; i_ += FAN) value = combine(value, first[(place + i_) * NEXT]); \
      first[place * NEXT] = value;                                                                 \
    }                                                                                              \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    value = first[0];                                                                              \
    for (int i_ = 1; i_ < FAN; ++i_) value = combine(value, first[i_ * NEXT]);                     \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
  }
#endif

#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#if LANES == 1
#define FOLD(combine, v) (v)
#else
#define FOLD(combine, v) combine(combine((v).x, (v).y), combine((v).z, (v).w))
#endif

#if defined(SOFTMAX)
LINE_KERNEL softmax(LINE_PARAMS GENERATED_PARAMS) {
  local float shared[LINES * SPAN];
  FIND_LINE();
  Result tops = -INFINITY;
  EACH(i) tops = fmax(tops, X(i));
  float top = FOLD(fmax, tops);
  SHARE(float, top, shared, fmax);
  START_SUM(Result, totals, 0);
  EACH(i) ADD_TO(totals, exp(X(i) - top));
  float total = FOLD(ADD, SUM_OF(totals));
  SHARE(float, total, shared, ADD);
  const float last = LOGARITHM ? log(total) : 1 / total;
  if (real) EACH(i) EMIT(outer, i * inner.value + within, LOGARITHM ? X(i) - top - last : exp(X(i) - top) * last);
}

#elif defined(NORMALIZE)
// An item with at most HELD vectors keeps them in registers, and reads memory once.
#if HELD > 0
#undef EACH
#define EACH(i) UNROLL for (int n_ = 0, i = place * LANES; n_ < HELD; ++n_, i += SPAN * LANES) if (i < size)
#define VALUE(i) held[n_]
#else
#define VALUE X
#endif

LINE_KERNEL normalize_lines(LINE_PARAMS, float epsilon GENERATED_PARAMS) {
  local float shared[LINES * SPAN];
  FIND_LINE();
#if HELD > 0
  Result held[HELD];
  UNROLL for (int n = 0; n < HELD; ++n) held[n] = X(min((place + n * SPAN) * LANES, size - LANES));
#endif
  float mean = 0;
#if CENTER
  START_SUM(Result, sums, 0);
  EACH(i) ADD_TO(sums, VALUE(i));
  mean = FOLD(ADD, SUM_OF(sums));
  SHARE(float, mean, shared, ADD);
  mean /= size;
#endif
  START_SUM(Result, squares, 0);
  EACH(i) ADD_TO(squares, (VALUE(i) - mean) * (VALUE(i) - mean));
  float variance = FOLD(ADD, SUM_OF(squares));
  SHARE(float, variance, shared, ADD);
  const float factor = 1 / sqrt(variance / size + epsilon);
  if (real) EACH(i) EMIT(outer, i * inner.value + within, (VALUE(i) - mean) * factor);
}

#elif defined(COMBINE)
#define LARGEST(a, b) (BEATS_MAX(b, a) ? (b) : (a))
#define SMALLEST(a, b) (BEATS_MIN(b, a) ? (b) : (a))

LINE_KERNEL reduce(LINE_PARAMS, X_NUMBER start GENERATED_PARAMS) {
  local X_NUMBER shared[LINES * SPAN];
  FIND_LINE();
#if SUMS
  START_SUM(X_NUMBER, total, start);
  _Pragma("unroll 4") EACH(i) ADD_TO(total, X(i));
  X_NUMBER value = SUM_OF(total);
#else
  X_NUMBER value = start;
  _Pragma("unroll 4") EACH(i) {
    const X_NUMBER next = X(i);
    value = COMBINE(value, next);
  }
#endif
  SHARE(X_NUMBER, value, shared, COMBINE);
  if (real && place == 0) EMIT(outer, within, MEAN && (size > 0 || !INTEGER) ? value / size : value);
}

#elif defined(CUMSUM)
// Each item sums one stretch of the line, and then goes through it again from the total of those before.
LINE_KERNEL cumsum(LINE_PARAMS GENERATED_PARAMS) {
  local X_NUMBER shared[LINES * SPAN];
  FIND_LINE();
  const int first = min(place * CEIL_DIV(size, SPAN), size);
  const int last = min(first + CEIL_DIV(size, SPAN), size);
  X_NUMBER before = 0;
#if SPAN > 1
  START_SUM(X_NUMBER, stretch, 0);
  for (int i = first; i < last; ++i) ADD_TO(stretch, X(i));
  shared[get_local_id(0)] = SUM_OF(stretch);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int earlier = place; earlier > 0; --earlier) before += shared[get_local_id(0) - earlier * NEXT];
#endif
  START_SUM(X_NUMBER, total, before);
  for (int i = first; real && i < last; ++i) {
    ADD_TO(total, X(i));
    EMIT(outer, i * inner.value + within, SUM_OF(total));
  }
}

#else
// The rest pick entries in the order that OUTRANKS gives, and the lower index first among equals.
typedef struct {
  X_NUMBER value;
  int index;  // -1 for none
} Entry;

INLINE bool precedes(Entry a, Entry b) {
  return a.index >= 0 &&
         (b.index < 0 || OUTRANKS(a.value, b.value) || (!OUTRANKS(b.value, a.value) && a.index < b.index));
}
INLINE Entry better(Entry a, Entry b) { return precedes(b, a) ? b : a; }

#if defined(SUPPRESS)
INLINE float overlap(float4 a, float4 b) {
  const float2 common = fmax(fmin(fmax(a.lo, a.hi), fmax(b.lo, b.hi)) - fmax(fmin(a.lo, a.hi), fmin(b.lo, b.hi)), 0.0f);
  const float both = common.x * common.y;
  return both > 0 ? both / (fabs((a.z - a.x) * (a.w - a.y)) + fabs((b.z - b.x) * (b.w - b.y)) - both) : 0;
}

// Each round keeps the best box that is left, and the next strikes out those that it hides.
LINE_KERNEL suppress(LINE_PARAMS, TENSOR(boxes), TARGET(left), Divisor classes, int limit, float max_overlap,
                     float min_score GENERATED_PARAMS) {
  local Entry shared[LINES * SPAN];
  FIND_LINE();
  OPEN(BOXES_STORED, boxes);
  OPEN_TARGET(uchar, left);
  boxes += quotient(outer, classes) * size * 4;
  left += outer * size;
  Entry kept = {0, -1};
  for (int round = 0; round < limit; ++round) {
    Entry best = {0, -1};
    if (real && (round == 0 || kept.index >= 0)) EACH(i) {
        const Entry entry = {X(i), i};
        left[i] = round == 0
                      ? entry.value > min_score
                      : left[i] && i != kept.index &&
                            !(overlap(load_boxes(boxes + 4 * kept.index), load_boxes(boxes + 4 * i)) > max_overlap);
        if (left[i]) best = better(best, entry);
      }
    SHARE(Entry, best, shared, better);
    kept = best;
    if (real && place == 0) EMIT(outer, round, kept.index);
  }
}
#else
// Each round finds the best entry that comes after the last one found.
LINE_KERNEL top_k(LINE_PARAMS, int count GENERATED_PARAMS) {
  local Entry shared[LINES * SPAN];
  FIND_LINE();
  Entry last = {0, -1};
  for (int round = 0; round < count; ++round) {
    Entry best = {0, -1};
    EACH(i) {
      const Entry entry = {X(i), i};
      if (round == 0 || precedes(last, entry)) best = better(best, entry);
    }
    SHARE(Entry, best, shared, better);
    last = best;
    if (real && place == 0) EMIT(outer, round * inner.value + within, best.index);
  }
}
#endif
#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
