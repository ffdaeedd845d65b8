#pragma once

// The variants of the product (GEMM) kernels, and the cost model that ranks them when there is no tuning result.
//
// To add a variant, add a row to `tilings`; its name and its launch follow from the row. The top of each kernel's file
// lists the sizes that it supports. For all but `blocked`, then run benchmarks/fit_products.py to fill in the row's
// costs: until then they are zero, so it outranks the other rows of its kernel.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "nnrt/backends/opencl/hardware.hpp"
#include "nnrt/core/shape.hpp"

namespace nnrt::detail::opencl {

/// The coefficients of a variant's running time, in microseconds: see `estimate`. benchmarks/fit_products.py fitted
/// them to measurements on an NVIDIA H200. A word is 32 bits.
struct FittedCost {
  float launch_us;       ///< once for each launch
  float depth_us;        ///< for each 1,000 words of depth
  float group_us;        ///< for each work-group that one compute unit runs
  float group_depth_us;  ///< for each such work-group and each 1,000 words of depth
};

/// One variant: a kernel, and how it divides the output. A work-group computes a tile, and each of its work-items (for
/// `mma` each warp, and on Hopper each warpgroup) keeps the accumulators of one block of that tile in registers:
///
///     <------------ tile_n ------------>
///     +----------+----------+----------+  ^
///     | block_m  |          |          |  |
///     | x block_n|          |          |  tile_m
///     +----------+----------+----------+  |
///     |          |          |          |  |
///     +----------+----------+----------+  v
///
/// In `tiled` the rows and columns of neighbouring blocks are interleaved. `wgmma` and `tf32x3` are the two forms of
/// Hopper's kernel, for halves or bytes, and for floats.
struct Tiling {
  enum Kernel : std::uint8_t { blocked, tiled, mma, wgmma, tf32x3 };
  Kernel kernel;
  int tile_m, tile_n;
  int lanes;         ///< `blocked` only, else 0: the columns in one vector
  int tile_k_words;  ///< `tiled` only, else 0: the depth of a tile, in 32-bit words
  int tile_k_bytes;  ///< `mma` only, else 0: the depth of a tile, in bytes
  int teams;         ///< on Hopper only, else 0: the sets of warpgroups that take tiles in turn
  int block_m, block_n;
  int split;        ///< the slices of a work-group, or on Hopper the work-groups, that each sum a part of the depth
  int stages;       ///< the buffers in local memory, each for a tile of x and one of w
  FittedCost cost;  ///< zeros for `blocked`

  /// A row of `tilings`, in the form that benchmarks/fit_products.py reads and writes. `particular` is whichever of
  /// `lanes`, `tile_k_words`, `tile_k_bytes` and `teams` the kernel has.
  constexpr Tiling(Kernel kind, int tile_rows, int tile_columns, int particular, int block_rows, int block_columns,
                   int slices, int stage_count, float launch_us = 0, float depth_us = 0, float group_us = 0,
                   float group_depth_us = 0)
      : kernel(kind),
        tile_m(tile_rows),
        tile_n(tile_columns),
        lanes(kind == blocked ? particular : 0),
        tile_k_words(kind == tiled ? particular : 0),
        tile_k_bytes(kind == mma ? particular : 0),
        teams(kind >= wgmma ? particular : 0),
        block_m(block_rows),
        block_n(block_columns),
        split(slices),
        stages(stage_count),
        cost{launch_us, depth_us, group_us, group_depth_us} {}

  constexpr bool on_hopper() const { return kernel >= wgmma; }
  /// The bytes of depth that one step of the main loop consumes; 0 for `blocked`, which stages no tiles.
  constexpr int step_bytes() const { return on_hopper() ? 128 : kernel == tiled ? 4 * tile_k_words : tile_k_bytes; }
  /// The work-items in a work-group.
  constexpr int items() const {
    if (on_hopper()) return 128 * (1 + teams * tile_m / block_m);
    return (kernel == mma ? 32 : 1) * (tile_m / block_m) * (tile_n / block_n) * split;
  }
  /// The 16-byte pieces of a tile of x that each work-item fetches in one step of the main loop.
  constexpr int loads() const { return static_cast<int>(ceil_div(tile_m * step_bytes() / 16, items())); }
  /// The local memory that a work-group needs. Slices of a work-group reuse that of the tiles for their sums.
  constexpr int local_bytes() const {
    if (on_hopper()) return stages * ((tile_m + (kernel == tf32x3 ? 2 : 1) * tile_n) * 128 + 16);
    const int staged = stages * (tile_m + tile_n) * step_bytes();
    return std::max(staged, split > 1 ? split * tile_m * tile_n * 4 : 0);
  }
  /// The name in tuning files, such as "tiled-32x48x64-4x12-split8". benchmarks/fit_products.py spells it the same way.
  std::string name() const {
    constexpr const char* kernels[] = {"blocked", "tiled", "mma", "wgmma", "tf32x3"};
    const int particular = lanes + tile_k_words + tile_k_bytes + teams;
    return text(kernels[kernel], "-", tile_m, "x", tile_n, "x", particular, "-", block_m, "x", block_n,
                split > 1 ? text("-split", split) : "", kernel >= mma ? text("-stages", stages) : "");
  }
};

// Columns: kernel, tile_m, tile_n, lanes, tile depth or teams, block_m, block_n, split, stages, and the four of
// `FittedCost`.
// clang-format off
inline constexpr Tiling tilings[] = {
    // For CPUs, by the width of their vectors.
    {Tiling::blocked,   6,  64,  16,  6, 64,  1, 0},
    {Tiling::blocked,  12,  32,  16, 12, 32,  1, 0},
    {Tiling::blocked,  12,  16,  16, 12, 16,  1, 0},
    {Tiling::blocked,   1,  64,  16,  1, 64,  1, 0},
    {Tiling::blocked,   6,  16,   8,  6, 16,  1, 0},
    {Tiling::blocked,   6,  16,   4,  6, 16,  1, 0},
    // For GPUs whose local memory is no faster than their cache.
    {Tiling::blocked,  64,  32,   4,  4,  8,  1, 0},
    {Tiling::blocked,  64,  16,   4,  4,  4,  1, 0},
    {Tiling::blocked,  16,  32,   4,  2,  4,  1, 0},
    {Tiling::blocked,   1, 256,   4,  1,  4,  1, 0},

    {Tiling::tiled,   128, 128,   8,  8,  8,  1, 2,   2.103,   4.983,   2.054,  89.155},
    {Tiling::tiled,   128, 128,   8, 16,  8,  1, 2,   3.263,   1.333,   2.055,  93.607},
    {Tiling::tiled,   128, 128,  16,  8, 16,  1, 2,   3.915,  36.994,   2.096,  85.377},
    {Tiling::tiled,   128,  64,  16,  8,  8,  1, 2,   2.717,   8.116,   1.079,  45.349},
    {Tiling::tiled,    64, 128,  16,  8,  8,  1, 2,   2.702,   7.098,   0.967,  45.274},
    {Tiling::tiled,   128,  32,   8,  8,  4,  1, 2,   2.635,  11.869,   0.568,  28.564},
    {Tiling::tiled,   128,  32,  16,  8,  4,  1, 2,   2.615,  12.873,   0.623,  27.451},
    {Tiling::tiled,   128,  16,  16,  4,  4,  1, 2,   2.608,  10.314,   0.314,  17.327},
    {Tiling::tiled,    64,  96,  16,  4, 12,  1, 2,   2.683,  11.643,   0.643,  35.139},
    {Tiling::tiled,    64,  64,  16,  8,  8,  1, 2,   3.111,  21.366,   0.523,  22.322},
    {Tiling::tiled,    64,  64,  16,  8,  4,  1, 2,   2.527,  16.675,   0.427,  25.566},
    {Tiling::tiled,    64,  64,  32,  8,  8,  2, 2,   2.675,   3.202,   0.868,  26.800},
    {Tiling::tiled,    64,  64,  32,  8,  4,  2, 2,   2.339,   1.766,   1.022,  28.055},
    {Tiling::tiled,    64,  48,  32,  4, 12,  4, 2,   2.320,   2.086,   1.137,  20.753},
    {Tiling::tiled,    64,  32,  16,  4,  4,  1, 2,   2.602,  16.086,   0.276,  14.621},
    {Tiling::tiled,    64,  32,  32,  8,  4,  4, 2,   2.309,   2.010,   0.801,  15.575},
    {Tiling::tiled,    48,  64,  32, 12,  8,  4, 2,   2.394,   2.549,   1.134,  19.963},
    {Tiling::tiled,    48,  32,  64, 12,  4,  8, 2,   2.247,   3.835,   0.896,  13.715},
    {Tiling::tiled,    32, 128,  32,  8,  8,  2, 2,   2.581,   6.232,   0.979,  28.824},
    {Tiling::tiled,    32,  96,  32,  8, 12,  4, 2,   2.572,   2.174,   1.135,  19.904},
    {Tiling::tiled,    32,  64,  32,  8,  8,  4, 2,   2.602,   2.542,   0.639,  13.629},
    {Tiling::tiled,    32,  64,  64,  8,  4,  4, 2,   2.154,   1.185,   1.157,  15.023},
    {Tiling::tiled,    32,  48,  64,  4, 12,  8, 2,   1.783,   1.017,   1.545,  11.224},
    {Tiling::tiled,    32,  32,  32,  4,  4,  2, 2,   2.554,   5.717,   0.227,   7.702},
    {Tiling::tiled,    32,  32,  64,  8,  4,  8, 2,   2.474,   1.320,   0.750,   8.191},
    {Tiling::tiled,    16,  32,  64,  4,  4,  8, 2,   2.454,   1.961,   0.370,   5.124},
    {Tiling::tiled,    16,  32, 128,  4,  4,  8, 2,   2.676,   0.667,   0.353,   6.150},
    {Tiling::tiled,    16,  16, 128,  4,  4, 16, 2,   2.679,   0.823,   0.390,   4.301},

    {Tiling::mma,     128, 128,  64, 64, 64,  1, 3,   2.672,   1.479,   1.932,  24.794},
    {Tiling::mma,     128, 128,  64, 64, 32,  1, 3,   2.654,   0.000,   1.758,  27.519},
    {Tiling::mma,     128, 128,  64, 32, 64,  1, 3,   2.599,   1.888,   1.839,  26.058},
    {Tiling::mma,     128,  96,  64, 32, 96,  1, 3,   2.828,   6.184,   1.379,  16.866},
    {Tiling::mma,     128,  64,  64, 64, 32,  1, 4,   2.617,   5.774,   0.866,  12.766},
    {Tiling::mma,     128,  64, 128, 64, 32,  1, 2,   2.563,   6.554,   0.808,  13.462},
    {Tiling::mma,      64, 128,  64, 32, 64,  1, 4,   2.728,   6.773,   0.997,  11.493},
    {Tiling::mma,      64, 128, 128, 32, 64,  1, 2,   2.846,   6.730,   0.966,  14.232},
    {Tiling::mma,     128,  32,  64, 32, 32,  1, 2,   2.823,  12.162,   0.424,   8.129},
    {Tiling::mma,     128,  16,  64, 32, 16,  1, 2,   2.682,  14.620,   0.216,   6.575},
    {Tiling::mma,      64,  64,  64, 32, 32,  1, 3,   2.719,   6.339,   0.482,   6.694},
    {Tiling::mma,      64,  64, 128, 32, 32,  1, 3,   2.753,   2.474,   0.528,   7.319},
    {Tiling::mma,      64,  32,  64, 16, 32,  1, 4,   2.783,   4.905,   0.239,   5.013},
    {Tiling::mma,      64,  32, 128, 32, 32,  4, 4,   2.478,   2.677,   0.904,   4.864},
    {Tiling::mma,      32, 128, 128, 32, 32,  2, 2,   3.003,   2.975,   1.054,  10.190},
    {Tiling::mma,      32,  64, 128, 32, 32,  2, 4,   2.851,   1.687,   0.545,   4.999},
    {Tiling::mma,      32,  64, 128, 32, 32,  4, 4,   2.590,   1.497,   0.863,   5.461},
    {Tiling::mma,      32,  32, 128, 16, 16,  1, 6,   2.701,   2.239,   0.256,   3.245},
    {Tiling::mma,      32,  32, 256, 16, 32,  4, 3,   2.725,   1.070,   0.479,   3.002},
    {Tiling::mma,      16,  32, 256, 16, 32,  8, 4,   2.652,   0.895,   0.478,   2.168},
    {Tiling::mma,      16,  16, 256, 16, 16,  8, 6,   2.367,   1.729,   0.364,   1.156},

    {Tiling::wgmma,  128, 256, 1,  64, 256,  1, 4,   0.996,   0.113,   5.775,  19.400},
    {Tiling::wgmma,  128, 192, 1,  64, 192,  1, 5,   3.254,   0.000,   3.455,  15.212},
    {Tiling::wgmma,  192, 192, 1,  64, 192,  1, 4,   2.100,   0.000,   5.796,  23.166},
    {Tiling::wgmma,  128, 192, 2, 128, 192,  1, 5,   2.972,   3.539,   3.771,  12.629},
    {Tiling::wgmma,  128, 128, 2, 128, 128,  1, 6,   0.947,   2.283,   2.787,   9.220},
    {Tiling::wgmma,  128,  64, 2, 128,  64,  1, 8,   2.685,   0.301,   1.382,   6.821},
    {Tiling::wgmma,  128,  96, 2, 128,  96,  1, 7,   1.927,   0.741,   1.997,   8.302},
    {Tiling::wgmma,   64, 128, 2,  64, 128,  1, 8,   1.782,   0.213,   1.303,   6.547},
    {Tiling::wgmma,   64,  96, 1,  64,  96,  1, 5,   2.854,   0.000,   0.927,   5.041},
    {Tiling::wgmma,   64,  64, 1,  64,  64,  1, 6,   2.862,   0.000,   0.675,   4.084},
    {Tiling::wgmma,   64,  32, 1,  64,  32,  1, 8,   3.269,   0.246,   0.306,   3.042},
    {Tiling::wgmma,   64,  64, 1,  64,  64,  2, 6,   3.448,   0.000,   1.382,   4.039},
    {Tiling::wgmma,   64,  64, 1,  64,  64,  4, 6,   3.687,   0.000,   1.406,   3.883},
    {Tiling::wgmma,   64,  32, 1,  64,  32,  4, 8,   3.529,   0.985,   1.033,   2.805},

    {Tiling::tf32x3, 128, 128, 1,  64, 128,  1, 4,   1.414,   0.000,   3.897,  28.627},
    {Tiling::tf32x3, 128,  96, 1,  64,  96,  1, 5,   3.209,   0.000,   2.812,  22.267},
    {Tiling::tf32x3, 128,  64, 1,  64,  64,  1, 6,   2.921,   1.276,   1.856,  18.482},
    {Tiling::tf32x3, 192,  64, 1,  64,  64,  1, 5,   2.167,   2.250,   3.033,  25.554},
    {Tiling::tf32x3,  64,  96, 1,  64,  96,  1, 6,   2.404,   1.031,   1.896,  13.480},
    {Tiling::tf32x3,  64,  32, 1,  64,  32,  1, 6,   3.180,   1.419,   0.465,   7.400},
    {Tiling::tf32x3,  64,  64, 1,  64,  64,  4, 4,   4.511,   1.167,   1.089,  10.139},
    {Tiling::tf32x3,  64,  96, 1,  64,  96,  4, 6,   3.014,   0.000,   3.223,  14.011},
    {Tiling::tf32x3,  64,  32, 1,  64,  32,  8, 6,   3.122,   4.461,   1.276,   6.802},
    {Tiling::tf32x3, 128,  64, 1,  64,  64,  2, 6,   2.253,   0.000,   3.495,  18.643},
};
// clang-format on

/// The sizes of `matrices` products [rows, depth] x [depth, columns].
struct ProductSize {
  std::int64_t matrices, rows, columns, depth;
  bool halves = false;  ///< x is f16
};

/// Whether such a device gains nothing from staging tiles in local memory, and so is best served by `blocked`.
inline bool prefers_registers(DeviceFamily family) {
  return family == DeviceFamily::cpu || family == DeviceFamily::mali || family == DeviceFamily::mali_midgard ||
         family == DeviceFamily::adreno;
}

/// Whether such a GPU may read weights faster through its texture cache. PowerVR is among the others.
inline bool may_prefer_images(DeviceFamily family) {
  return family == DeviceFamily::other || (prefers_registers(family) && family != DeviceFamily::cpu);
}

/// The estimated cost of a variant; the lowest is the default. `bytes` is `Product::depth_bytes`.
///
/// The work-groups are shared evenly among the compute units, so the busiest runs `per_unit` of them. For all but
/// `blocked`, with the depth in thousands of words and rounded up to whole tiles, the time on an H200 is
///
///     launch_us + depth * depth_us + per_unit * (group_us + depth * group_depth_us)
///
/// On Hopper each slice counts as a work-group, with its share of the depth. Other GPUs use the same coefficients.
/// `read_samples` in benchmarks/fit_products.py must compute the same terms. For `blocked` the cost is in proportion to
/// the vector operations that the busiest compute unit issues.
inline double estimate(const OpenClDeviceInfo& device, const Tiling& tiling, const ProductSize& size,
                       std::int64_t bytes) {
  // A penalty that ranks an unsuitable variant after all suitable ones. It is not a time.
  constexpr double last_resort = 1e12;
  const auto groups =
      static_cast<double>(size.matrices * ceil_div(size.rows, tiling.tile_m) * ceil_div(size.columns, tiling.tile_n));
  const int slices = tiling.on_hopper() ? tiling.split : 1;
  const double per_unit = std::ceil(groups * slices / static_cast<double>(device.compute_units));
  if (tiling.kernel == Tiling::blocked) {
    // For each element of the depth, a work-item does block_m * vectors multiplications and block_m + vectors loads.
    // These constants are not fitted. The ranking that they give was checked on PoCL with AVX-512 only.
    constexpr double min_multiplications = 8;    // vector operations: a smaller block is charged as many
    constexpr double operations_per_load = 0.5;  // vector operations
    constexpr double operation_us = 2e-4;        // microseconds for one vector operation
    constexpr int max_midgard_sums = 16;         // accumulators of one work-item
    const double vectors = static_cast<double>(tiling.block_n) / tiling.lanes;
    const double issued =
        std::max(tiling.block_m * vectors, min_multiplications) + operations_per_load * (tiling.block_m + vectors);
    const int registers = tiling.block_m * tiling.block_n;
    const bool cpu = device.family == DeviceFamily::cpu;
    const bool suits =
        cpu ? tiling.items() == 1 && tiling.lanes == std::clamp<std::int64_t>(device.float_lanes, 4, 16)
            : tiling.items() > 1 && (device.family != DeviceFamily::mali_midgard || registers <= max_midgard_sums);
    const double cost = per_unit * tiling.items() * issued * static_cast<double>(size.depth) * operation_us;
    return cost + (prefers_registers(device.family) && suits ? 0 : last_resort);
  }
  const double step = tiling.step_bytes() / 4.0;
  const double depth = std::ceil(static_cast<double>(size.depth * bytes) / 4 / step / slices) * step / 1000;
  const FittedCost& fit = tiling.cost;
  const double cost = fit.launch_us + depth * fit.depth_us + per_unit * (fit.group_us + depth * fit.group_depth_us);
  // The accumulators that a work-item is assumed to hold without spilling registers. Only NVIDIA's registers are known
  // to hold more than 64.
  constexpr int max_nvidia_sums = 128;
  constexpr int max_amd_sums = 64;
  constexpr int max_other_sums = 32;
  constexpr int max_intel_half_sums = 16;  // widening takes further registers
  const int max_sums = device.family == DeviceFamily::nvidia                 ? max_nvidia_sums
                       : device.family == DeviceFamily::amd                  ? max_amd_sums
                       : device.family == DeviceFamily::intel && size.halves ? max_intel_half_sums
                                                                             : max_other_sums;
  const bool spills = tiling.kernel == Tiling::tiled && tiling.block_m * tiling.block_n > max_sums;
  return cost + (prefers_registers(device.family) || spills ? last_resort / 2 : 0);
}

/// The estimated cost of a product that applies a depthwise filter of `taps` taps to x while loading it. Each load of x
/// then becomes `taps` loads. They add a time that does not depend on the number of work-items, and one that grows with
/// the work-items on the busiest compute unit. Its later work-groups count double, as they contend for the cache.
inline double estimate_separable(const OpenClDeviceInfo& device, const Tiling& tiling, const ProductSize& size,
                                 std::int64_t bytes, std::int64_t taps) {
  // benchmarks/fit_products.py does not fit these constants, and no measurement of them is recorded.
  constexpr double load_us = 0.03;         // microseconds for each load in one work-item's sequence
  constexpr double item_load_us = 1.5e-4;  // the same, for each work-item that its compute unit runs
  constexpr double mma_load_factor = 2.6;  // a ratio: the cost of a load in `mma` to that in `tiled`
  const auto steps = static_cast<double>(ceil_div(size.depth * bytes, tiling.step_bytes()));
  const auto per_unit = static_cast<double>(
      ceil_div(ceil_div(size.rows, tiling.tile_m) * ceil_div(size.columns, tiling.tile_n), device.compute_units));
  const double loads = steps * static_cast<double>(tiling.loads() * taps);
  return estimate(device, tiling, size, bytes) + loads *
                                                     (load_us + (2 * per_unit - 1) * tiling.items() * item_load_us) *
                                                     (tiling.kernel == Tiling::mma ? mma_load_factor : 1);
}

}  // namespace nnrt::detail::opencl
