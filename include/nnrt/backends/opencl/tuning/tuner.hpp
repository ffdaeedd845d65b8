#pragma once

// Chooses among the kernel variants that can compute a task, by an estimated cost or by measuring them.

#include <functional>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/kernels/kernels.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// The host's time to enqueue a launch, in microseconds. It is added to the time on the device, since a network of
/// small layers waits for the host. It is not fitted, and no measurement of it is recorded.
inline constexpr double launch_microseconds = 5;

/// The memory bandwidth of one compute unit, in bytes per microsecond, for the cost of a launch that memory bounds.
/// These are not fitted, and no measurement of them is recorded.
inline constexpr double gpu_unit_bytes_per_us = 2.5e4;
inline constexpr double cpu_unit_bytes_per_us = 1e4;

/// One way of computing a task.
struct Variant {
  std::string name;              ///< as tuning files hold it, so it must not change
  double cost = 0;               ///< an estimate, to compare with the task's other variants; the lowest is the default
  std::function<Recipe()> make;  ///< may pack weights, so it is called only for a variant that is to run
  bool oracle = false;           ///< this is the reference, whose output the tuner checks the others against
};

/// Returns the recipe of the variant that `Options::choose` picks, or without that the one in the tuning file, or else
/// the cheapest. If that one is known not to fit, it is the cheapest that may: see fitting.hpp. If tuning is on and the
/// file has no usable result, the variants are measured first. `problem` names the task in that file; the output's type
/// and the epilogue's functions are appended to it.
Recipe choose(Preparation<OpenCl>& preparation, const Task& task, std::string problem, std::vector<Variant> variants);

}  // namespace nnrt::detail::opencl

#ifndef NNRT_COMPILED
#include "nnrt/backends/opencl/tuning/tuner-inl.hpp"
#endif
