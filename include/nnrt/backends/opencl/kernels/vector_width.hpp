#pragma once

// Chooses how many channels a work-item handles as one vector.

#include <cstdint>

#include "nnrt/backends/opencl/hardware.hpp"

namespace nnrt::detail::opencl {

/// The largest power of two that divides `channels`, up to 16 on a CPU and `on_gpu`, itself a power of two, elsewhere.
inline int lanes_for(const OpenClDeviceInfo& device, std::int64_t channels, int on_gpu = 4) {
  int lanes = device.family == DeviceFamily::cpu ? 16 : on_gpu;
  while (channels % lanes != 0) lanes /= 2;
  return lanes;
}

}  // namespace nnrt::detail::opencl
