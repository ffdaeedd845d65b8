#pragma once

// The implementation of hardware.hpp: listing devices and querying their properties.

#include <algorithm>
#include <cctype>
#include <tuple>
#include <utility>

#include "nnrt/backends/opencl/hardware.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt::detail::opencl {

inline bool contains_ignoring_case(std::string_view whole, std::string_view part) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return part.empty() || !std::ranges::search(whole, part, {}, lower, lower).empty();
}

/// Classifies a device by its vendor and name. Every device that is not a GPU counts as a CPU.
inline DeviceFamily family_of(std::string_view vendor, std::string_view name, bool gpu) {
  const auto says = [&](std::string_view word) { return contains_ignoring_case(text(vendor, " ", name), word); };
  if (!gpu) return DeviceFamily::cpu;
  if (says("nvidia")) return DeviceFamily::nvidia;
  if (says("advanced micro") || says("amd")) return DeviceFamily::amd;
  if (says("intel")) return DeviceFamily::intel;
  if (says("adreno") || says("qualcomm")) return DeviceFamily::adreno;
  if (says("mali-t")) return DeviceFamily::mali_midgard;
  return says("mali") || says("immortalis") ? DeviceFamily::mali : DeviceFamily::other;
}

inline constexpr cl_device_info compute_capability_major = 0x4000;  ///< of cl_nv_device_attribute_query

NNRT_FUNC OpenClDeviceInfo probe(cl_device_id id) {
  constexpr cl_device_info host_unified_memory = 0x1035;  // deprecated, but nothing replaces it
  const auto ask = [&]<class T>(T, cl_device_info what) { return query<T>(clGetDeviceInfo, id, what); };
  OpenClDeviceInfo info;
  info.id = id;
  info.name = ask(std::string{}, CL_DEVICE_NAME);
  info.platform = query<std::string>(clGetPlatformInfo, ask(cl_platform_id{}, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
  info.driver = ask(std::string{}, CL_DRIVER_VERSION);
  info.gpu = (ask(cl_device_type{}, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0 &&
             info.name != "Microsoft Basic Render Driver";  // which is software
  info.family = family_of(ask(std::string{}, CL_DEVICE_VENDOR), info.name, info.gpu);
  info.extensions = ask(std::string{}, CL_DEVICE_EXTENSIONS);
  info.compute_units = ask(cl_uint{}, CL_DEVICE_MAX_COMPUTE_UNITS);
  if (info.gpu && info.has("cl_intel_subgroups") && info.platform.starts_with("Intel")) {
    // Intel's driver counts execution units. Older GPUs, which cannot be asked, have eight to a sub-slice.
    constexpr cl_device_info units_per_sub_slice = 0x4254;
    const std::int64_t units = info.has("cl_intel_device_attribute_query") ? ask(cl_uint{}, units_per_sub_slice) : 8;
    info.compute_units = ceil_div(info.compute_units, std::max<std::int64_t>(units, 1));
  }
  info.local_bytes = static_cast<std::int64_t>(ask(cl_ulong{}, CL_DEVICE_LOCAL_MEM_SIZE));
  info.max_group = static_cast<std::int64_t>(ask(std::size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  info.max_allocation = static_cast<std::int64_t>(ask(cl_ulong{}, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  info.float_lanes = ask(cl_uint{}, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  info.shares_host_memory = ask(cl_bool{}, host_unified_memory) != 0;
  info.exact_division =
      (ask(cl_device_fp_config{}, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  info.tensor_cores = info.has("cl_nv_device_attribute_query") && info.has("cl_nv_compiler_options") &&
                      ask(cl_uint{}, compute_capability_major) >= 8;
  return info;
}

NNRT_FUNC bool is_hopper(const OpenClDeviceInfo& device) {
  return device.tensor_cores && query<cl_uint>(clGetDeviceInfo, device.id, compute_capability_major) == 9;
}

/// Whether the device is switched on, and has OpenCL 1.2 or later.
inline bool is_usable(cl_device_id id) {
  const auto version = query<std::string>(clGetDeviceInfo, id, CL_DEVICE_VERSION);
  return query<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_AVAILABLE) != 0 && !version.starts_with("OpenCL 1.0") &&
         !version.starts_with("OpenCL 1.1");
}

NNRT_FUNC std::vector<OpenClDeviceInfo> all_devices() {
  constexpr cl_uint most = 64;
  std::vector<std::pair<OpenClDeviceInfo, cl_uint>> listed;  // each with its vendor's number
  std::vector<cl_platform_id> platforms(most);
  cl_uint count = 0;
  platforms.resize(clGetPlatformIDs(most, platforms.data(), &count) == CL_SUCCESS ? std::min(count, most) : 0);
  for (cl_platform_id platform : platforms) {
    std::vector<cl_device_id> ids(most);
    ids.resize(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, most, ids.data(), &count) == CL_SUCCESS
                   ? std::min(count, most)
                   : 0);
    for (cl_device_id id : ids) {
      try {
        if (is_usable(id)) listed.emplace_back(probe(id), query<cl_uint>(clGetDeviceInfo, id, CL_DEVICE_VENDOR_ID));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it must not hide the others
      }
    }
  }
  // Windows offers each GPU again through Direct3D. That is kept only where its vendor has no driver of its own.
  const auto layered = [](const OpenClDeviceInfo& device) { return device.platform == "OpenCLOn12"; };
  std::vector<OpenClDeviceInfo> found;
  for (const auto& one : listed) {
    const auto is_native = [&](const auto& other) {
      return other.second == one.second && other.first.gpu && !layered(other.first);
    };
    if (!layered(one.first) || std::ranges::none_of(listed, is_native)) found.push_back(one.first);
  }
  return found;
}

NNRT_FUNC OpenClDeviceInfo find_device(std::string_view wanted) {
  const std::vector<OpenClDeviceInfo> devices = all_devices();
  if (devices.empty()) {
#ifdef NNRT_LOAD_GPU_LIBRARIES
    library().require();
#endif
    throw Error(ErrorCode::no_device, "no OpenCL device was found: install your GPU's OpenCL driver, or PoCL");
  }
  const auto merit = [](const OpenClDeviceInfo& device) {
    return std::tuple(device.gpu, !device.shares_host_memory, device.compute_units);
  };
  const OpenClDeviceInfo* best = nullptr;
  std::string names;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (wanted == text(i)) return devices[i];
    names += text(i == 0 ? "" : ", ", i, ": ", devices[i].name);
    const bool is_index =
        !wanted.empty() && wanted.size() < 3 && wanted.find_first_not_of("0123456789") == std::string_view::npos;
    if (is_index || !contains_ignoring_case(devices[i].name, wanted)) continue;
    if (best == nullptr || merit(devices[i]) > merit(*best)) best = &devices[i];
  }
  if (best == nullptr) throw Error(ErrorCode::no_device, "no OpenCL device matches '", wanted, "'; there are ", names);
  return *best;
}

}  // namespace nnrt::detail::opencl
