#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Kernels that work along lines: softmax, normalisation, reduction, cumulative sum, and top-k for a small k.
// The host's macros select one. x is [outer, size, inner], and a line is the `size` elements along the middle axis.
//
// A work-group takes LINES lines, and SPAN work-items share each. They are arranged so that neighbours read adjacent
// memory. For 2 lines and a SPAN of 4:
//
//     local id                     0 1 2 3 4 5 6 7
//     inner is 1 (ALONG)   line    0 0 0 0 1 1 1 1
//                          place   0 1 2 3 0 1 2 3
//     otherwise            line    0 1 0 1 0 1 0 1
//                          place   0 0 1 1 2 2 3 3
//
// NEXT is the distance in local ids from one place on a line to the next. For the epilogue, the row is the outer index.

#ifdef ALONG
#define LINE_IN_GROUP (get_local_id(0) / SPAN)
#define PLACE (get_local_id(0) % SPAN)
#define NEXT 1
#else
#define LINE_IN_GROUP (get_local_id(0) % LINES)
#define PLACE (get_local_id(0) / LINES)
#define NEXT LINES
#endif

// Points x at this work-item's line. Work-items past the last line repeat it, since all must reach the barriers, but
// they are not `real` and store nothing.
#define FIND_LINE()                                         \
  const int line = get_group_id(0) * LINES + LINE_IN_GROUP; \
  const bool real = line < lines;                           \
  int outer = min(line, lines - 1);                         \
  const int within = split_off(&outer, inner);              \
  const int place = PLACE;                                  \
  OPEN(X_STORED, x);                                        \
  x += outer * size * inner.value + within

// EACH loops over the positions that this work-item takes on its line, and X loads the LANES elements at one.
#define EACH(i) for (int i = place * LANES; i < size; i += SPAN * LANES)
#define X(i) load_x(x + (i)*inner.value)
#define LINE_KERNEL kernel GROUP(LINES* SPAN, 1) void
#define LINE_PARAMS TENSOR(x), int lines, int size, Divisor inner

// SHARE is an all-reduce: it combines `value` over the work-items of a line, and leaves the result with each. The first
// FAN of them each combine every FAN-th value, and then all combine those FAN. The order is fixed, so results repeat.
// With SHUFFLES a line lies within one of NVIDIA's warps, whose work-items exchange floats with no barrier. With
// SUB_GROUPS a work-group has one line of floats, and sub_groups.cl is there.
#if SPAN == 1
#define SHARE(Type, value, shared, combine) (void)shared
#elif defined(SUB_GROUPS)
#define SHARE(Type, value, shared, combine) GROUP_REDUCE(value, shared, combine)
#elif defined(SHUFFLES)
#define SHARE(Type, value, shared, combine) \
  UNROLL for (int bit_ = SPAN / 2; bit_ > 0; bit_ /= 2) value = combine(value, exchange(value, bit_))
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
// FOLD combines the lanes of a vector into one number.
#define FOLD4(combine, v) combine(combine((v).x, (v).y), combine((v).z, (v).w))
#if LANES == 1
#define FOLD(combine, v) (v)
#elif LANES == 4
#define FOLD FOLD4
#else
#define FOLD(combine, v) FOLD4(combine, combine((v).lo, (v).hi))
#endif

#if defined(SOFTMAX)
// Three passes over the line: its maximum, the sum of exp(x - maximum), and the output. LOGARITHM selects log-softmax.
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
// If HELD is not 0, no work-item has more than that many vectors. It then keeps them in registers and reads memory
// once.
#if HELD > 0
#undef EACH
#define EACH(i) UNROLL for (int n_ = 0, i = place * LANES; n_ < HELD; ++n_, i += SPAN * LANES) if (i < size)
#define VALUE(i) held[n_]
#else
#undef EACH
#define EACH(i) _Pragma("unroll 4") for (int i = place * LANES; i < size; i += SPAN * LANES)
#define VALUE X
#endif

// Up to three passes: the mean (only with CENTER), the variance about it, and the output.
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

// Each work-item reduces its own elements by COMBINE, from the identity `start`, and then the line's are combined. SUMS
// is 1 for a sum or a mean, which may need the blocks of LONG_SUM.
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
// An inclusive scan. Each work-item sums one contiguous stretch of the line. It then adds up the stretches before its
// own, and goes through its own again from that total, storing as it goes.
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
// The last kernel selects entries. OUTRANKS(a, b) says whether value a is better than b, and among equals the
// lower index comes first.
typedef struct {
  X_NUMBER value;
  int index;  // -1 for none
} Entry;

INLINE bool precedes(Entry a, Entry b) {
  return a.index >= 0 &&
         (b.index < 0 || OUTRANKS(a.value, b.value) || (!OUTRANKS(b.value, a.value) && a.index < b.index));
}
INLINE Entry better(Entry a, Entry b) { return precedes(b, a) ? b : a; }

// Selection in `count` rounds. Each scans the whole line for the best entry that ranks after the previous round's.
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
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
