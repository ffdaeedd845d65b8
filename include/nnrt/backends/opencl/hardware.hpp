#pragma once

// Finding OpenCL devices, and what each can do.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/backends/opencl/device/api.hpp"

#ifdef NNRT_LOAD_GPU_LIBRARIES
#include "nnrt/backends/opencl/library.hpp"
#ifndef NNRT_COMPILED
#include "nnrt/backends/opencl/device/entry_points.hpp"
#endif
#endif

namespace nnrt {

/// The kinds of OpenCL device that have built-in kernel choices of their own.
enum class DeviceFamily : std::uint8_t { nvidia, amd, intel, adreno, mali_midgard, mali, cpu, other };

/// An OpenCL device, and what nnrt has found out about it.
struct OpenClDeviceInfo {
  cl_device_id id = nullptr;
  std::string name;
  std::string platform;
  std::string driver;
  bool gpu = false;
  DeviceFamily family = DeviceFamily::other;
  std::string extensions;
  std::int64_t compute_units = 1;   ///< each runs whole work-groups: on Intel's GPUs, the sub-slices
  std::int64_t local_bytes = 0;     ///< of local memory for one work-group
  std::int64_t max_group = 1;       ///< the most work-items in a work-group
  std::int64_t max_allocation = 0;  ///< the bytes of the largest buffer
  std::int64_t float_lanes = 1;     ///< the floats in a native vector
  bool shares_host_memory = false;
  bool exact_division = false;  ///< it can round division and square roots correctly
  bool tensor_cores = false;    ///< NVIDIA's, from compute capability 8.0, through inline PTX

  /// Whether the device lists this extension.
  bool has(std::string_view extension) const {
    return detail::text(" ", extensions, " ").find(detail::text(" ", extension, " ")) != std::string::npos;
  }
};

namespace detail::opencl {

/// Asks the driver about one device.
OpenClDeviceInfo probe(cl_device_id id);

/// Whether it has NVIDIA's compute capability 9.0, the only one with `wgmma`.
bool is_hopper(const OpenClDeviceInfo& device);

/// The devices of all platforms that nnrt can use. One that does not answer, or is older than OpenCL 1.2, is left out.
std::vector<OpenClDeviceInfo> all_devices();

/// `wanted` is an index into `all_devices()`, or part of a name in any case. Among the devices that match, a GPU is
/// preferred, then one with memory of its own, then the one with most compute units. Throws if none matches.
OpenClDeviceInfo find_device(std::string_view wanted);

}  // namespace detail::opencl

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/backends/opencl/device/hardware-inl.hpp"
#endif
