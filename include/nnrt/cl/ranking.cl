#ifndef __OPENCL_C_VERSION__
R"CL(
#endif
// Top-k and non-maximum suppression of long lines, by a merge sort that keeps only what can still matter.
//
// An entry is a key and an index. Sorted runs double their span in each launch, and never keep more than `limit`:
//
//     span 4, limit 3     a b c .   d e f .   g h i .   j k . .
//     span 8              a d b               g j k
//
// A run lies at a multiple of its capacity, min(span, limit), in its line. Each work-item makes CHUNK entries of a
// merged run: a binary search finds how many of each half come before them, and it merges on from there.

#define CHUNK 8

// The lower key is the better, and among equal keys the lower index. The size must match the host's.
typedef struct {
  KEY key;
  int index;
} Entry;

#define PRECEDES(a, b) ((a).key < (b).key || ((a).key == (b).key && (a).index < (b).index))
// To keep entries out of scratch memory, Mesa must not pass them to a function, and needs loops of a fixed length.
#ifdef RUSTICL
#define precedes PRECEDES
#define DOWN_FROM(j, i) UNROLL for (int j = CHUNK - 1; j > 0; --j) if (j <= i)
#else
INLINE bool precedes(Entry a, Entry b) { return PRECEDES(a, b); }
#define DOWN_FROM(j, i) UNROLL for (int j = i; j > 0; --j)
#endif

#if defined(FIRST_RUNS)

// An integer that orders as the value does, with NaN above all and both zeros equal.
#if REAL
INLINE KEY key_of(float x) { return x != x ? INT_MAX : x < 0 ? -(as_int(x) & INT_MAX) : as_int(x) & INT_MAX; }
#else
#define key_of(x) (x)
#endif

// Makes runs of span CHUNK, each by one work-item with an insertion sort.
kernel void first_runs(TENSOR(x), TARGET(runs), int count, Divisor runs_in_line, int size, int limit) {
  OPEN(X_STORED, x);
  OPEN_TARGET(Entry, runs);
  int line = get_global_id(0);
  if (line >= count) return;
  const int run = split_off(&line, runs_in_line);
  const int length = min(CHUNK, size - run * CHUNK);

  Entry sorted[CHUNK];
  UNROLL for (int i = 0; i < CHUNK; ++i) {
    const int index = run * CHUNK + i;
    const KEY key = key_of(load_x(x + (line * size + min(index, size - 1))));
    sorted[i] = (Entry){i >= length ? KEY_MAX : LARGEST ? ~key : key, index};
    DOWN_FROM(j, i) {
      const Entry a = sorted[j - 1], b = sorted[j];
      if (precedes(b, a)) sorted[j - 1] = b, sorted[j] = a;
    }
  }
  runs += line * size + run * min(CHUNK, limit);
  UNROLL for (int i = 0; i < CHUNK; ++i) {
    if (i < min(length, limit)) runs[i] = sorted[i];
  }
}

#elif defined(MERGE_RUNS)

// Merges each two runs of `span` into one. `chunks` is the number in a merged run of full capacity.
kernel void merge_runs(TENSOR(halves), TARGET(runs), int count, Divisor chunks, Divisor runs_in_line, int size,
                       int limit, int span) {
  OPEN(Entry, halves);
  OPEN_TARGET(Entry, runs);
  int line = get_global_id(0);
  if (line >= count) return;
  const int first = split_off(&line, chunks) * CHUNK;
  const int run = split_off(&line, runs_in_line);

  const int capacity = min(span, limit);
  const int left = size - 2 * run * span;
  const int a_length = min(left, capacity);
  const int b_length = clamp(left - span, 0, capacity);
  const int end = min(min(a_length + b_length, limit), first + CHUNK);
  if (first >= end) return;
  global const Entry* a = halves + line * size + 2 * run * capacity;
  global const Entry* b = a + capacity;
  runs += line * size + run * min(2 * span, limit);

  int i = max(first - b_length, 0);
  for (int high = min(first, a_length); i < high;) {
    const int middle = (i + high) / 2;
    if (precedes(a[middle], b[first - 1 - middle])) {
      i = middle + 1;
    } else {
      high = middle;
    }
  }
  for (int place = first; place < end; ++place) {
    const int j = place - i;
    const bool from_a = j >= b_length || (i < a_length && precedes(a[i], b[j]));
    runs[place] = from_a ? a[i] : b[j];
    i += from_a;
  }
}

#elif defined(TAKE_INDICES)

kernel void take_indices(TENSOR(runs), int count, Divisor limit, int size GENERATED_PARAMS) {
  OPEN(Entry, runs);
  int line = get_global_id(0);
  if (line >= count) return;
  const int place = split_off(&line, limit);
  EMIT(line, place, runs[line * size + place].index);
}

#else

// The intersection over union of two boxes, each given by two opposite corners in either order.
INLINE float overlap(float4 a, float4 b) {
  const float2 common = fmax(fmin(fmax(a.lo, a.hi), fmax(b.lo, b.hi)) - fmax(fmin(a.lo, a.hi), fmin(b.lo, b.hi)), 0.0f);
  const float both = common.x * common.y;
  return both > 0 ? both / (fabs((a.z - a.x) * (a.w - a.y)) + fabs((b.z - b.x) * (b.w - b.y)) - both) : 0;
}

INLINE bool any_hides(global const float4* kept, int first, int last, float4 box, float max_overlap) {
  for (int i = first; i < last; ++i) {
    if (overlap(kept[i], box) > max_overlap) return true;
  }
  return false;
}

// Greedy suppression of sorted candidates. A work-group takes one line, ITEMS candidates at a time. Each work-item
// first tests its own candidate against the boxes kept so far. Then the best that is left is kept, and the others are
// tested against that one, until none is left. It ends once `limit` are kept, or the scores are too low.
kernel GROUP(ITEMS, 1) void suppress(TENSOR(runs), TENSOR(x), TENSOR(boxes), TARGET(kept), int size, Divisor classes,
                                     int limit, float max_overlap, float min_score GENERATED_PARAMS) {
  local int best;
  const int line = get_group_id(0);
  const int item = get_local_id(0);
  OPEN(Entry, runs);
  OPEN(X_STORED, x);
  OPEN(BOXES_STORED, boxes);
  OPEN_TARGET(float4, kept);
  runs += line * size;
  x += line * size;
  boxes += quotient(line, classes) * size * 4;
  kept += line * min(limit, size);

  int count = 0;
  for (int first = 0; first < size && count < limit && !(load_x(x + runs[first].index) <= min_score); first += ITEMS) {
    const int index = runs[min(first + item, size - 1)].index;
    const float4 box = load_boxes(boxes + 4 * index);
    bool left = first + item < size && load_x(x + index) > min_score;
    int tested = 0;
    for (bool found = true; found && count < limit;) {
      left = left && !any_hides(kept, tested, count, box, max_overlap);
      tested = count;
      if (item == 0) best = ITEMS;
      barrier(CLK_LOCAL_MEM_FENCE);
      if (left) atomic_min(&best, item);
      barrier(CLK_LOCAL_MEM_FENCE);
      found = best < ITEMS;
      if (best == item) {
        kept[count] = box;
        EMIT(line, count, index);
        left = false;
      }
      count += found;
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
  }
  for (int place = count + item; place < limit; place += ITEMS) EMIT(line, place, -1);
}

#endif
#ifndef __OPENCL_C_VERSION__
)CL"
#endif
