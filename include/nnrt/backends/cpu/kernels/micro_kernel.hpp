#pragma once

// The innermost loop of the CPU's products: it computes one tile of the output in registers.
//
//                      panel  [ w0 | w1 ]      one step of the depth, as vectors of columns
//     row 0   x0  ->          [ s  | s  ]
//     row 1   x1  ->          [ s  | s  ]      sums[r][v] += xr * wv
//     ...
//
// Each step loads the panel's vectors once, and broadcasts one word from each row. For narrow integers a word holds two
// or four elements, which one dot-product instruction multiplies and adds. gemm.hpp has the loops around this one.
//
// A processor with no dot product of bytes multiplies 16-bit integers, and many can add those more often than they can
// multiply them. Winograd's inner product (1968) then takes a pair of steps with one multiplication:
//
//     x0 w0 + x1 w1  =  (x0 + w1)(x1 + w0)  -  x0 x1  -  w0 w1
//
// The last two terms belong to a row or a column alone, and go into its initial sum. Nothing is rounded or saturated.

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "nnrt/backends/cpu/epilogue/sink.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// The size of the largest tile. Its sums and one step's operands must fit the vector registers. On Arm, the broadcast
/// word of each row takes a register too.
inline constexpr int tile_rows = 6;
#if defined(__AVX512F__)
inline constexpr int tile_vectors = 4;
#elif defined(__aarch64__)
inline constexpr int tile_vectors = 3;
#else
inline constexpr int tile_vectors = 2;
#endif
inline constexpr Index tile_columns = tile_vectors * lanes;

/// The operands of a column of tiles: some rows of the left matrix, which are read in place, and one packed panel of
/// the right.
///
/// A row consists of segments of `steps` words each. For a convolution, the segments are the pieces of the image under
/// the window. A word is one number, or as many narrow integers as fill 4 bytes. The panel has one word for each column
/// at each step. For integers, these are preceded by the initial sum of each column.
struct MicroTask {
  const std::byte* const* rows;  ///< those past `row_count` must be readable too, up to a whole tile
  Index row_count;
  Index columns;
  std::span<const Index> segments;  ///< offsets in bytes from the start of a row
  Index steps;
  const std::byte* panel;
  Index ahead = 0;  ///< bytes from the panel to memory that is prefetched, a line each step of each tile
  const std::int32_t* row_starts = nullptr;  ///< integers: added to each row's sums; may be null without pairs
  Index pairs = 0;                           ///< integers: how many pairs of steps each segment starts with
};

using MicroKernel = void (*)(const MicroTask&, const Sink&);

/// Whether a kernel heeds the task's `pairs`.
enum class Stepping { plain, paired };

/// Adds (x0 + w1)(x1 + w0) for the two steps that lie `at` bytes into the rows.
template <int Rows, int Vectors>
NNRT_INLINE void add_pair(Ints (&sums)[Rows][Vectors], const std::byte* const* rows, Index at, const std::byte* panel) {
  Shorts weights[2 * Vectors];
  NNRT_UNROLL for (int v = 0; v < 2 * Vectors; ++v) weights[v] = load_as<Shorts>(panel + v * vector_bytes);
  NNRT_UNROLL for (int r = 0; r < Rows; ++r) {
    const auto x0 = Shorts(splat(load_as<std::int32_t>(rows[r] + at)));
    const auto x1 = Shorts(splat(load_as<std::int32_t>(rows[r] + at + 4)));
    NNRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] =
        dot(sums[r][v], Ints(x0 + weights[Vectors + v]), Ints(x1 + weights[v]));
  }
}

NNRT_INLINE Floats add_products(Floats sum, Floats x, Floats w) { return multiply_add(x, w, sum); }
NNRT_INLINE Ints add_products(Ints sum, Ints x, Ints w) { return dot(sum, x, w); }

/// Picks the lanes `A` to `D` from each group of four. Those from 4 on are of `second`.
template <int A, int B, int C, int D, class V>
NNRT_INLINE V pick_in_fours(V first, V second) {
  return [=]<int... I>(std::integer_sequence<int, I...>) {
    constexpr int picks[] = {A, B, C, D};
    return __builtin_shufflevector(first, second, (I / 4 * 4 + picks[I % 4] % 4 + picks[I % 4] / 4 * lanes)...);
  }(std::make_integer_sequence<int, lanes>{});
}

/// All the steps of a tile that is one vector wide. Such a tile would wait for its loads, since it uses each word of a
/// row only once. So one load broadcasts the words of two steps, and each column has two lanes, which are added at the
/// end.
template <class V, int Rows>
NNRT_INLINE void add_narrow(V (&sums)[Rows][1], const std::byte* const* rows, const MicroTask& task,
                            const std::byte* panel) {
  const Index segment_bytes = task.steps * vector_bytes;
  V halves[Rows][2] = {};
  const std::byte* weights = panel;
  for (const Index segment : task.segments) {
    for (Index at = segment, end = segment + task.steps / 2 * 8; at != end; at += 8, weights += 2 * vector_bytes) {
      const V first = load_as<V>(weights), second = load_as<V>(weights + vector_bytes);
      const V low = pick_in_fours<0, 4, 1, 5>(first, second), high = pick_in_fours<2, 6, 3, 7>(first, second);
      NNRT_UNROLL for (int r = 0; r < Rows; ++r) {
        const auto x = V(Longs{} + load_as<std::int64_t>(rows[r] + at));
        halves[r][0] = add_products(halves[r][0], x, low);
        halves[r][1] = add_products(halves[r][1], x, high);
      }
    }
    weights += task.steps % 2 * vector_bytes;
  }
  NNRT_UNROLL for (int r = 0; r < Rows; ++r) {
    const auto& [low, high] = halves[r];
    sums[r][0] = plus(sums[r][0], plus(pick_in_fours<0, 2, 4, 6>(low, high), pick_in_fours<1, 3, 5, 7>(low, high)));
  }
  if (task.steps % 2 == 0) return;
  for (const Index segment : task.segments) {
    panel += segment_bytes;
    const V last = load_as<V>(panel - vector_bytes);
    NNRT_UNROLL for (int r = 0; r < Rows; ++r) sums[r][0] =
        add_products(sums[r][0], V(splat(load_as<std::int32_t>(rows[r] + segment + 4 * task.steps - 4))), last);
  }
}

/// The initial sums of a task's first `rows` rows, which cancel the x0 x1 of all their pairs of steps.
inline void find_paired_starts(const MicroTask& task, Index rows, std::int32_t* starts) {
  const Index whole = 2 * task.pairs / lanes * lanes;
  const Index rest = 2 * task.pairs - whole;
  for (Index row = 0; row < rows; ++row) {
    Ints sum = {};
    const auto add = [&](Ints x) { sum = dot(sum, x, odd_lanes(x)); };
    for (const Index segment : task.segments) {
      const auto* words = reinterpret_cast<const std::int32_t*>(task.rows[row] + segment);
      for (Index i = 0; i < whole; i += lanes) add(load(words + i));
      if (rest > 0) add(load(words + whole, rest));
    }
    starts[row] = minus(Ints{}, across_lanes(sum, [](Ints a, Ints b) { return plus(a, b); }))[0];
  }
}

/// The tile from row `first` on, whose columns' sums begin at `starts`.
template <class V, int Rows, int Vectors, Stepping Kind>
NNRT_INLINE void multiply_tile(const MicroTask& task, const Sink& sink, const V (&starts)[Vectors], Index first,
                               std::uintptr_t& ahead) {
  constexpr bool real = std::same_as<V, Floats>;
  const Index last_lanes = task.columns - (Vectors - 1) * lanes;
  const std::byte* panel = task.panel + (real ? 0 : Vectors * vector_bytes);

  V sums[Rows][Vectors];
  NNRT_UNROLL for (int v = 0; v < Vectors; ++v) {
    NNRT_UNROLL for (int r = 0; r < Rows; ++r) {
      sums[r][v] = starts[v];
      if (real && v * vector_bytes % 64 == 0) sink.prefetch(first + r, v * lanes);
    }
  }

  if constexpr (!real) {
    if (Kind == Stepping::paired || task.row_starts != nullptr) {
      NNRT_UNROLL for (int r = 0; r < Rows; ++r) {
        NNRT_UNROLL for (V& sum : sums[r]) sum = plus(sum, splat(task.row_starts[first + r]));
      }
    }
  }

  const std::byte* rows[Rows];
  NNRT_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = task.rows[first + r];
  if constexpr (Vectors == 1 && (real || sizeof(DotInput) == 1)) {
    if (task.steps / 2 * std::ssize(task.segments) >= 6) {
      add_narrow(sums, rows, task, panel);
      return sink.put(first, 0, sums, task.row_count - first, last_lanes);
    }
  }
  for (const Index segment : task.segments) {
    Index at = segment;
    if constexpr (Kind == Stepping::paired) {
      for (const Index end = segment + 8 * task.pairs; at != end; at += 8, panel += 2 * Vectors * vector_bytes) {
        __builtin_prefetch(reinterpret_cast<const void*>(std::exchange(ahead, ahead + 64)), 0, 2);
        add_pair(sums, rows, at, panel);
      }
    }
    for (const Index end = segment + 4 * task.steps; at != end; at += 4) {
      V weights[Vectors];
      NNRT_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = load_as<V>(panel + v * vector_bytes);
      panel += Vectors * vector_bytes;
      if constexpr (Vectors > 1) __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
      ahead += std::min<Index>(64, Vectors * vector_bytes);
      NNRT_UNROLL for (int r = 0; r < Rows; ++r) {
        const auto x = V(splat(load_as<std::conditional_t<real, float, std::int32_t>>(rows[r] + at)));
        NNRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = add_products(sums[r][v], x, weights[v]);
      }
    }
  }

  sink.put(first, 0, sums, task.row_count - first, last_lanes);
}

template <class V, int Rows, int Vectors, Stepping Kind>
void micro_kernel(const MicroTask& given, const Sink& sink) {
  const MicroTask task = given;  // a copy, which the stores cannot change
  // To prefetch past the weights would be slow, since each try at a page that does not exist walks the page tables.
  const auto panel = reinterpret_cast<std::uintptr_t>(task.panel);
  const Index panel_bytes = Vectors * vector_bytes * task.steps * std::ssize(task.segments);
  const std::uintptr_t end = panel + (task.ahead > 0 ? 2 : 1) * panel_bytes;
  std::uintptr_t ahead = panel + task.ahead;
  V starts[Vectors];
  NNRT_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Index count = v + 1 < Vectors ? lanes : task.columns - v * lanes;
    if constexpr (std::same_as<V, Floats>) {
      starts[v] = sink.start(v * lanes, count);
    } else {
      starts[v] = plus(load_as<Ints>(task.panel + v * vector_bytes), sink.integer_start(v * lanes, count));
    }
  }
  for (Index first = 0; first < task.row_count; first += Rows) {
    multiply_tile<V, Rows, Vectors, Kind>(task, sink, starts, first, ahead);
    if (ahead >= end) ahead = panel;
  }
}

/// How many bytes ahead a single row prefetches its weights. That pays only if each of their lines gets a prefetch,
/// which is so if a step reads at most one line.
constexpr Index streaming_distance(Index vectors) { return vectors * vector_bytes <= 64 ? 512 : 0; }

/// A kernel for a product that has only one row of floats, in one segment. That waits for the weights, and memory gives
/// more when it is read in several places at once. So each quarter of the depth has its own sums.
template <int Vectors>
void single_row_kernel(const MicroTask& task, const Sink& sink) {
  constexpr int streams = 4;
  constexpr Index step_bytes = Vectors * vector_bytes;
  const auto* row = reinterpret_cast<const float*>(task.rows[0]);
  const std::byte* panel = task.panel;
  const Index last_lanes = task.columns - (Vectors - 1) * lanes;
  const Index quarter = task.steps / streams;
  Floats sums[streams][Vectors] = {};
  const auto add = [&](int stream, Index step) __attribute__((always_inline)) {
    if constexpr (streaming_distance(Vectors) > 0) prefetch(panel + step * step_bytes, streaming_distance(Vectors));
    NNRT_UNROLL for (int v = 0; v < Vectors; ++v) sums[stream][v] =
        multiply_add(splat(row[step]), load_as<Floats>(panel + step * step_bytes + v * vector_bytes), sums[stream][v]);
  };
  for (Index step = 0; step < quarter; ++step) {
    NNRT_UNROLL for (int stream = 0; stream < streams; ++stream) add(stream, stream * quarter + step);
  }
  for (Index step = streams * quarter; step < task.steps; ++step) add(0, step);

  Floats total[1][Vectors];
  NNRT_UNROLL for (int v = 0; v < Vectors; ++v) {
    total[0][v] = sink.start(v * lanes, v + 1 < Vectors ? lanes : last_lanes) +
                  ((sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]));
  }
  sink.put(0, 0, total, 1, last_lanes);
}

inline MicroKernel single_row_kernel_for(Index columns) {
  static constexpr auto kernels = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array<MicroKernel, sizeof...(I)>{single_row_kernel<I + 1>...};
  }(std::make_integer_sequence<int, tile_vectors>{});
  return kernels[(columns - 1) / lanes];
}

/// A scalar kernel for integers that are wider than a byte. Its words are i64, and it stores its sums as `Result`.
template <class Result>
void wide_kernel(const MicroTask& task, const Sink& sink) {
  const Index width = round_up(task.columns, lanes);
  for (Index r = 0; r < task.row_count; ++r) {
    const auto* panel = reinterpret_cast<const Index*>(task.panel);
    Index sums[tile_columns];
    std::copy_n(panel, width, sums);
    for (Index i = 0; i < task.columns; ++i) sums[i] = plus(sums[i], sink.integer_start(i, 1)[0]);
    for (const Index segment : task.segments) {
      for (const Index x : std::span(reinterpret_cast<const Index*>(task.rows[r] + segment), task.steps)) {
        panel += width;
        for (Index i = 0; i < task.columns; ++i) sums[i] = plus(sums[i], times(x, panel[i]));
      }
    }
    std::transform(sums, sums + width, static_cast<Result*>(sink.out) + r * sink.pitch, convert<Result, Index>);
  }
}

/// The height of the kernel for a tile of `rows` rows. Only some heights are compiled. A pair of steps has twice the
/// operands, which leave registers for half the rows.
template <class V, Stepping Kind>
constexpr int kernel_rows(int rows, int vectors) {
  if (rows == 1) return 1;
  if (std::same_as<V, Floats>) return rows + rows % 2;
  return rows <= tile_rows / 2 || (Kind == Stepping::paired && vectors > 1) ? tile_rows / 2 : tile_rows;
}

/// The smallest kernel that covers a tile. It goes on down the rows if the task has more.
template <class V, Stepping Kind = Stepping::plain>
MicroKernel micro_kernel_for(Index rows, Index columns) {
  static constexpr auto kernels = []<int... I>(std::integer_sequence<int, I...>) {
    return std::array<MicroKernel, sizeof...(I)>{
        micro_kernel<V, kernel_rows<V, Kind>(I % tile_rows + 1, I / tile_rows + 1), I / tile_rows + 1, Kind>...};
  }(std::make_integer_sequence<int, tile_vectors * tile_rows>{});
  return kernels[(columns - 1) / lanes * tile_rows + std::clamp<Index>(rows, 1, tile_rows) - 1];
}

/// Multiplies all `task.row_count` rows. Whole tiles take one call, and any rows that are left take a smaller kernel.
NNRT_INLINE void multiply_floats(MicroTask task, Sink sink) {
  const Index whole = task.row_count / tile_rows * tile_rows;
  const Index left = std::exchange(task.row_count, whole) - whole;
  if (whole > 0) micro_kernel_for<Floats>(whole, task.columns)(task, sink);
  if (left == 0) return;
  task.rows += whole;
  task.row_count = left;
  if (whole > 0) task.ahead = 0;
  sink.skip(whole, sizeof(float));
  micro_kernel_for<Floats>(left, task.columns)(task, sink);
}

/// Points to `count` rows that lie `step` bytes apart. It may write up to a vector past them.
NNRT_INLINE void point_to_rows(const std::byte** pointers, const std::byte* first, Index step, Index count) {
  using Addresses = std::uintptr_t __attribute__((vector_size(vector_bytes)));
  constexpr std::uintptr_t width = vector_bytes / sizeof(std::uintptr_t);
  const auto stride = static_cast<std::uintptr_t>(step);
  Addresses addresses = {};
  NNRT_UNROLL for (std::size_t i = 0; i < width; ++i) addresses[i] = i;
  addresses = addresses * stride + reinterpret_cast<std::uintptr_t>(first);
  for (Index i = 0; i < count; i += width, addresses += width * stride) store(pointers + i, addresses);
}

/// Repeats the last of `count` rows up to a whole tile, so that kernels may read them.
NNRT_INLINE void complete_tile(const std::byte** pointers, Index count) {
  for (Index i = count; i % tile_rows != 0; ++i) pointers[i] = pointers[count - 1];
}

/// The width of the panels that `columns` are cut into: as even as whole vectors allow.
constexpr Index panel_width(Index columns, Index most = tile_columns) {
  return round_up(ceil_div(columns, ceil_div(columns, most)), lanes);
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
