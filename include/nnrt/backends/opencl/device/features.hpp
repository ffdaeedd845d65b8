#pragma once

// What a driver offers beyond OpenCL 1.2, and the ways in which drivers must be treated differently.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/hardware.hpp"

namespace nnrt::detail::opencl {

/// These follow from the device itself, so `Options::family` does not change them.
struct Features {
  /// Many chips share one name and one driver version, and only these two tell them apart.
  std::string version, platform_version;
  std::vector<std::size_t> max_group_sides;    ///< the most work-items along each axis of a work-group
  std::array<std::int64_t, 2> max_image = {};  ///< the width and height of a 2-D image; zeros if there are none

  /// The version of OpenCL C for kernels that use sub-groups or dot products, which 1.2 hides on some drivers.
  std::string language = "CL1.2";
  bool int64 = true;  ///< kernels may use 64-bit integers, which an embedded profile may lack
  bool sub_groups = false;
  bool command_buffers = false;
  bool dot_products = false;       ///< of four bytes
  bool fast_dot_products = false;  ///< in hardware, and not spelt out by the compiler

  /// A launch must keep to the work-group size and the local memory that the driver gives for its built kernel.
  bool reports_kernel_limits = true;
  bool timestamps = true;      ///< events can be timed; if not, the host's clock is used
  int launches_per_flush = 0;  ///< 0 if the driver submits work by itself
};

/// A phone's driver may start nothing until it is flushed, and its watchdog may end a long batch. The periods for
/// phones are those that LiteRT uses. None was measured here.
inline int flush_period(const OpenClDeviceInfo& device) {
  switch (device.family) {
    case DeviceFamily::mali: return 24;
    case DeviceFamily::mali_midgard:
    case DeviceFamily::adreno:
    case DeviceFamily::other: return 16;
    default: return 64;
  }
}

/// Whether the driver says that one of Khronos' dot products of packed bytes runs in hardware. The first version of
/// that extension cannot be asked.
inline bool accelerates_khronos_dot(const OpenClDeviceInfo& device) {
  constexpr cl_device_info packed_acceleration = 0x1075;
  std::array<cl_bool, 6> accelerated = {};  // for each signedness, without saturation and with it
  clGetDeviceInfo(device.id, packed_acceleration, sizeof accelerated, accelerated.data(), nullptr);
  return accelerated != decltype(accelerated){};
}

inline Features features_of(const OpenClDeviceInfo& device) {
  constexpr cl_device_info max_sub_groups = 0x105C;  // of OpenCL 2.1
  const auto ask = [&]<class T>(T, cl_device_info what) { return query<T>(clGetDeviceInfo, device.id, what); };
  Features found;
  found.version = ask(std::string{}, CL_DEVICE_VERSION);
  found.platform_version =
      query<std::string>(clGetPlatformInfo, ask(cl_platform_id{}, CL_DEVICE_PLATFORM), CL_PLATFORM_VERSION);
  found.max_group_sides = ask(std::vector<std::size_t>{}, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  if (ask(cl_bool{}, CL_DEVICE_IMAGE_SUPPORT) != 0) {
    found.max_image = {static_cast<std::int64_t>(ask(std::size_t{}, CL_DEVICE_IMAGE2D_MAX_WIDTH)),
                       static_cast<std::int64_t>(ask(std::size_t{}, CL_DEVICE_IMAGE2D_MAX_HEIGHT))};
  }
  if (device.has("cl_nv_device_attribute_query")) {
    // NVIDIA's driver runs Hopper's kernels with more local memory than it reports, and fits a kernel's registers to
    // the work-group that it declares.
    found.reports_kernel_limits = false;
    return found;
  }

  found.int64 = ask(std::string{}, CL_DEVICE_PROFILE) == "FULL_PROFILE" || device.has("cles_khr_int64");
  if (found.version.starts_with("OpenCL 3.")) {
    found.language = "CL3.0";
    found.sub_groups = ask(cl_uint{}, max_sub_groups) > 0;
  } else if (ask(std::string{}, CL_DEVICE_OPENCL_C_VERSION).starts_with("OpenCL C 2.")) {
    found.language = "CL2.0";
    found.sub_groups = device.has("cl_khr_subgroups");
  }
  found.sub_groups = found.sub_groups || device.has("cl_intel_subgroups");

  found.command_buffers = device.has("cl_khr_command_buffer");

  const bool vendors_dot = device.has("cl_arm_integer_dot_product_int8") || device.has("cl_qcom_dot_product8");
  const bool khronos_dot = device.has("cl_khr_integer_dot_product");
  found.dot_products = vendors_dot || khronos_dot;
  found.fast_dot_products = vendors_dot || (khronos_dot && accelerates_khronos_dot(device));

  // Apple's timestamps are not in nanoseconds, and profiling is reported to hang a Mali T628.
  found.timestamps = device.platform != "Apple" && device.family != DeviceFamily::mali_midgard;
  found.launches_per_flush = flush_period(device);
  return found;
}

/// The build options of every program, apart from the version of the language. common.cl explains the macros.
inline std::string build_options(const OpenClDeviceInfo& device, const Features& features) {
  const bool rusticl = device.platform == "rusticl";
  return text("-w", device.exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
              device.tensor_cores ? " -DPTX" : "", features.int64 ? "" : " -DNO_INT64", rusticl ? " -DRUSTICL" : "",
              rusticl && device.has("cl_khr_fp16") ? " -DNATIVE_HALVES" : "");
}

}  // namespace nnrt::detail::opencl
