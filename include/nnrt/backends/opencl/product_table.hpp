#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "nnrt/backends/opencl/hardware.hpp"
#include "nnrt/core/shape.hpp"

// The variants of the product kernels, and the rules that choose among them.

namespace nnrt::detail::opencl {

/// One variant. A work-group computes `tile_m` x `tile_n` outputs, and an item or a warp `block_m` x `block_n`.
struct Tiling {
  enum Kernel : std::uint8_t { blocked, tiled, mma };
  Kernel kernel;
  int tile_m, tile_n, tile_k;  ///< the depth is in words for `tiled` and in bytes for `mma`; for `blocked`, the lanes
  int block_m, block_n;
  int split;   ///< ways that the depth is shared within a work-group
  int stages;  ///< tiles in local memory

  /// Its time in microseconds is `start + depth * per_step + groups * (per_group + depth * per_group_step)`, for a
  /// depth in thousands of words and the work-groups that fall to one compute unit. benchmarks/fit_products.py gives
  /// these.
  float start = 0, per_step = 0, per_group = 0, per_group_step = 0;

  constexpr int items() const { return (kernel == mma ? 32 : 1) * (tile_m / block_m) * (tile_n / block_n) * split; }
  /// Vectors of x that an item fetches for one tile.
  constexpr int loads() const {
    return static_cast<int>(ceil_div(tile_m * tile_k / (kernel == mma ? 16 : 4), items()));
  }
  constexpr int local_bytes() const {
    const int staged = stages * (tile_m + tile_n) * tile_k * (kernel == tiled ? 4 : 1);
    return std::max(staged, split > 1 ? split * tile_m * tile_n * 4 : 0);
  }
  std::string name() const {
    constexpr const char* kernels[] = {"blocked", "tiled", "mma"};
    return text(kernels[kernel], "-", tile_m, "x", tile_n, "x", tile_k, "-", block_m, "x", block_n,
                split > 1 ? text("-split", split) : "", kernel == mma ? text("-stages", stages) : "");
  }
};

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

    {Tiling::tiled,   128, 128,   8,  8,  8,  1, 2,   2.042,   3.014,   2.208,  91.089},
    {Tiling::tiled,   128, 128,   8, 16,  8,  1, 2,   2.726,   1.992,   2.260,  91.936},
    {Tiling::tiled,   128, 128,  16,  8, 16,  1, 2,   3.043,   0.000,   2.369,  94.137},
    {Tiling::tiled,   128,  64,  16,  8,  8,  1, 2,   2.426,   7.665,   1.219,  45.286},
    {Tiling::tiled,    64, 128,  16,  8,  8,  1, 2,   2.506,   6.345,   1.121,  45.047},
    {Tiling::tiled,   128,  32,   8,  8,  4,  1, 2,   2.680,   8.855,   0.557,  28.875},
    {Tiling::tiled,   128,  32,  16,  8,  4,  1, 2,   2.678,   9.656,   0.630,  27.676},
    {Tiling::tiled,   128,  16,  16,  4,  4,  1, 2,   2.594,  10.040,   0.318,  17.215},
    {Tiling::tiled,    64,  96,  16,  4, 12,  1, 2,   2.744,  10.391,   0.701,  34.932},
    {Tiling::tiled,    64,  64,  16,  8,  8,  1, 2,   2.886,  11.820,   0.551,  23.399},
    {Tiling::tiled,    64,  64,  16,  8,  4,  1, 2,   2.808,  12.145,   0.425,  25.766},
    {Tiling::tiled,    64,  64,  32,  8,  8,  2, 2,   2.746,   2.939,   0.851,  26.475},
    {Tiling::tiled,    64,  64,  32,  8,  4,  2, 2,   2.361,   2.152,   0.988,  27.935},
    {Tiling::tiled,    64,  48,  32,  4, 12,  4, 2,   2.322,   1.945,   1.081,  20.848},
    {Tiling::tiled,    64,  32,  16,  4,  4,  1, 2,   2.615,  13.772,   0.242,  15.099},
    {Tiling::tiled,    64,  32,  32,  8,  4,  4, 2,   2.343,   2.175,   0.809,  15.472},
    {Tiling::tiled,    48,  64,  32, 12,  8,  4, 2, 9, 9, 9, 99},
    {Tiling::tiled,    48,  32,  64, 12,  4,  8, 2, 9, 9, 9, 99},
    {Tiling::tiled,    32, 128,  32,  8,  8,  2, 2, 9, 9, 9, 99},
    {Tiling::tiled,    32,  96,  32,  8, 12,  4, 2, 9, 9, 9, 99},
    {Tiling::tiled,    32,  64,  32,  8,  8,  4, 2,   2.639,   2.532,   0.622,  13.594},
    {Tiling::tiled,    32,  64,  64,  8,  4,  4, 2,   2.513,   1.444,   0.909,  14.846},
    {Tiling::tiled,    32,  48,  64,  4, 12,  8, 2, 9, 9, 9, 99},
    {Tiling::tiled,    32,  32,  32,  4,  4,  2, 2,   2.636,   4.855,   0.230,   7.490},
    {Tiling::tiled,    32,  32,  64,  8,  4,  8, 2,   2.536,   1.434,   0.672,   8.138},
    {Tiling::tiled,    16,  32,  64,  4,  4,  8, 2,   2.487,   2.163,   0.372,   4.828},
    {Tiling::tiled,    16,  32, 128,  4,  4,  8, 2,   2.738,   0.468,   0.348,   6.265},
    {Tiling::tiled,    16,  16, 128,  4,  4, 16, 2,   2.513,   0.862,   0.382,   4.322},

    {Tiling::mma,     128, 128,  64, 64, 64,  1, 3,   2.884,   0.000,   1.962,  24.451},
    {Tiling::mma,     128, 128,  64, 64, 32,  1, 3,   2.769,   0.000,   1.802,  27.092},
    {Tiling::mma,     128, 128,  64, 32, 64,  1, 3, 9, 9, 9, 99},
    {Tiling::mma,     128,  96,  64, 32, 96,  1, 3,   3.148,   4.883,   1.306,  16.946},
    {Tiling::mma,     128,  64,  64, 64, 32,  1, 4,   2.780,   3.993,   0.860,  12.637},
    {Tiling::mma,     128,  64, 128, 64, 32,  1, 2,   2.702,   5.437,   0.866,  13.091},
    {Tiling::mma,      64, 128,  64, 32, 64,  1, 4,   2.881,   6.919,   0.892,  11.465},
    {Tiling::mma,      64, 128, 128, 32, 64,  1, 2, 9, 9, 9, 99},
    {Tiling::mma,     128,  32,  64, 32, 32,  1, 2,   3.015,   7.827,   0.428,   7.983},
    {Tiling::mma,     128,  16,  64, 32, 16,  1, 2,   2.941,  10.052,   0.177,   6.815},
    {Tiling::mma,      64,  64,  64, 32, 32,  1, 3,   2.839,   5.708,   0.461,   6.712},
    {Tiling::mma,      64,  64, 128, 32, 32,  1, 3,   2.861,   2.531,   0.525,   7.042},
    {Tiling::mma,      64,  32,  64, 16, 32,  1, 4,   2.893,   4.441,   0.245,   4.811},
    {Tiling::mma,      64,  32, 128, 32, 32,  4, 4,   2.493,   2.747,   0.950,   4.422},
    {Tiling::mma,      32, 128, 128, 32, 32,  2, 2, 9, 9, 9, 99},
    {Tiling::mma,      32,  64, 128, 32, 32,  2, 4,   2.731,   2.570,   0.649,   4.527},
    {Tiling::mma,      32,  64, 128, 32, 32,  4, 4,   2.574,   1.809,   0.923,   5.302},
    {Tiling::mma,      32,  32, 128, 16, 16,  1, 6,   2.784,   2.015,   0.228,   3.202},
    {Tiling::mma,      32,  32, 256, 16, 32,  4, 3,   2.721,   0.938,   0.509,   2.998},
    {Tiling::mma,      16,  32, 256, 16, 32,  8, 4,   2.395,   1.195,   0.640,   1.907},
    {Tiling::mma,      16,  16, 256, 16, 16,  8, 6,   2.333,   1.763,   0.403,   1.013},
};
// clang-format on

/// The sizes of `matrices` products [rows, depth] x [depth, columns].
struct ProductSize {
  std::int64_t matrices, rows, columns, depth;
};

inline bool prefers_registers(DeviceFamily family) {
  return family == DeviceFamily::cpu || family == DeviceFamily::mali || family == DeviceFamily::mali_midgard ||
         family == DeviceFamily::adreno;
}

/// The built-in estimate, in microseconds where it was measured. `bytes` is the size of one element of the depth.
inline double estimate(const OpenClDeviceInfo& device, const Tiling& tiling, const ProductSize& size,
                       std::int64_t bytes) {
  constexpr double last_resort = 1e12;
  const auto groups =
      static_cast<double>(size.matrices * ceil_div(size.rows, tiling.tile_m) * ceil_div(size.columns, tiling.tile_n));
  const double per_unit = std::ceil(groups / static_cast<double>(device.compute_units));
  if (tiling.kernel == Tiling::blocked) {
    // Vector operations issued: a block's multiplications, or else its loads if those are more.
    const double vectors = static_cast<double>(tiling.block_n) / tiling.tile_k;
    const double issued = std::max(tiling.block_m * vectors, 8.0) + 0.5 * (tiling.block_m + vectors);
    const int registers = tiling.block_m * tiling.block_n;
    const bool cpu = device.family == DeviceFamily::cpu;
    const bool suits = cpu ? tiling.items() == 1 && tiling.tile_k == std::clamp<std::int64_t>(device.float_lanes, 4, 16)
                           : tiling.items() > 1 && (device.family != DeviceFamily::mali_midgard || registers <= 16);
    const double cost = per_unit * tiling.items() * issued * static_cast<double>(size.depth) * 2e-4;
    return cost + (prefers_registers(device.family) && suits ? 0 : last_resort);
  }
  const double step = tiling.kernel == Tiling::mma ? tiling.tile_k / 4.0 : tiling.tile_k;
  const double depth = std::ceil(static_cast<double>(size.depth * bytes) / 4 / step) * step / 1000;
  const double cost =
      tiling.start + depth * tiling.per_step + per_unit * (tiling.per_group + depth * tiling.per_group_step);
  // Only NVIDIA's registers are known to hold more than 64 sums.
  const bool spills =
      tiling.kernel == Tiling::tiled && tiling.block_m * tiling.block_n > (device.family == DeviceFamily::nvidia ? 128
                                                                           : device.family == DeviceFamily::amd  ? 64
                                                                                                                 : 32);
  return cost + (prefers_registers(device.family) || spills ? last_resort / 2 : 0);
}

/// The same for a product that filters its input with `taps` taps as it reads it.
inline double estimate_separable(const OpenClDeviceInfo& device, const Tiling& tiling, const ProductSize& size,
                                 std::int64_t bytes, std::int64_t taps) {
  const auto steps =
      static_cast<double>(ceil_div(size.depth * bytes, tiling.tile_k * (tiling.kernel == Tiling::mma ? 1 : 4)));
  const auto per_unit = static_cast<double>(
      ceil_div(ceil_div(size.rows, tiling.tile_m) * ceil_div(size.columns, tiling.tile_n), device.compute_units));
  const double loads = steps * static_cast<double>(tiling.loads() * taps);
  return estimate(device, tiling, size, bytes) +
         loads * (0.03 + per_unit * tiling.items() * 1.5e-4) * (tiling.kernel == Tiling::mma ? 2.6 : 1);
}

}  // namespace nnrt::detail::opencl
