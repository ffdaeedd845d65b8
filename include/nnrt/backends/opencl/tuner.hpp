#pragma once

// Chooses among the kernel variants that can do a task.

#include <functional>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/kernels.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// What each launch counts for beyond its time on the device, since a network of small layers waits for the host.
inline constexpr double launch_microseconds = 5;

/// The memory bandwidth of one compute unit, in bytes per microsecond, for the cost of a launch that memory bounds.
/// These are not fitted, and no measurement of them is recorded.
inline constexpr double gpu_unit_bytes_per_us = 2.5e4;
inline constexpr double cpu_unit_bytes_per_us = 1e4;

/// One way of doing a task.
struct Variant {
  std::string name;
  double cost = 0;  ///< by the built-in rules; the lowest is the default
  std::function<Recipe()> make;
  bool oracle = false;  ///< the plainest, which the tuner checks the others against
};

/// The recipe of the variant that the user, the tuning file or the built-in rules choose, in that order. If tuning is
/// on and the file has no result for `problem`, the variants are measured first.
Recipe choose(Preparation<OpenCl>& preparation, const Task& task, std::string problem, std::vector<Variant> variants);

}  // namespace nnrt::detail::opencl

#ifndef NNRT_COMPILED
#include "nnrt/backends/opencl/tuner-inl.hpp"
#endif
