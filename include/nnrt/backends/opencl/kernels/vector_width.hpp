#pragma once

// Chooses how many channels a work-item handles as one vector, and how many work-items may wait for each other.

#include <algorithm>
#include <cstdint>

#include "nnrt/backends/opencl/hardware.hpp"

namespace nnrt::detail::opencl {

/// The largest power of two that divides `channels`, up to 16 on a CPU and `on_gpu`, itself a power of two, elsewhere.
inline int lanes_for(const OpenClDeviceInfo& device, std::int64_t channels, int on_gpu = 4) {
  int lanes = device.family == DeviceFamily::cpu ? 16 : on_gpu;
  while (channels % lanes != 0) lanes /= 2;
  return lanes;
}

/// The largest work-group to give a kernel that has barriers. All its work-items must then be in registers at once. An
/// Adreno's largest work-group leaves each so few that even a softmax spills them. The smallest Adrenos, which allow no
/// more than 512, have waves of 16.
inline std::int64_t max_barrier_group(const OpenClDeviceInfo& device) {
  if (device.family != DeviceFamily::adreno) return device.max_group;
  return std::min<std::int64_t>(device.max_group, device.max_group <= 512 ? 16 : 128);
}

}  // namespace nnrt::detail::opencl
