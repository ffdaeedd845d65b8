#pragma once

// Zero-copy import: wraps host memory or a dma-buf in an OpenCL buffer, on the devices that can.

#include <cstdint>

#include "nnrt/backends/opencl/hardware.hpp"
#include "nnrt/memory/device_memory.hpp"

namespace nnrt::detail::opencl {

/// The bytes of a kernel's widest aligned access, and so the least alignment of imported memory.
inline constexpr std::int64_t vector_alignment = 16;

/// Whether CL_MEM_USE_HOST_PTR is trusted not to copy: only on CPUs and on Intel's integrated GPUs.
inline bool uses_host_pointers(const OpenClDeviceInfo& device) {
  return device.shares_host_memory && (!device.gpu || device.platform.find("Intel") != std::string::npos);
}

inline MemorySource import_sources(const OpenClDeviceInfo& device) {
  const bool host = uses_host_pointers(device) || device.has("cl_arm_import_memory_host");
  return MemorySource::buffer | (host ? MemorySource::host : MemorySource::none) |
         (device.has("cl_arm_import_memory_dma_buf") ? MemorySource::dma_buf : MemorySource::none);
}

inline Message check_room(std::int64_t has, std::int64_t needs) {
  return has >= needs ? Message{} : Message::of("the memory has ", has, " bytes, but ", needs, " are needed");
}

/// Why `memory` cannot be imported for a tensor of `bytes`; empty if it can.
inline Message refuse_import(const OpenClDeviceInfo& device, const HostMemory& memory, std::int64_t bytes) {
  if (!includes(import_sources(device), MemorySource::host))
    return Message::of(device.name, " cannot use host memory without a copy");
  if (memory.data == nullptr || memory.bytes <= 0) return Message::of("the memory is empty");
  const bool intel_gpu = device.gpu && uses_host_pointers(device);
  const std::uintptr_t alignment = intel_gpu ? 4096 : vector_alignment;
  if (reinterpret_cast<std::uintptr_t>(memory.data) % alignment != 0)
    return Message::of("the memory is not aligned to ", alignment, " bytes");
  if (intel_gpu && memory.bytes % 64 != 0) return Message::of("the memory's size is not a multiple of 64 bytes");
  return check_room(memory.bytes, bytes);
}

inline Message refuse_import(const OpenClDeviceInfo& device, const DmaBuf& memory, std::int64_t bytes) {
  if (!includes(import_sources(device), MemorySource::dma_buf))
    return Message::of(device.name, " lacks cl_arm_import_memory_dma_buf");
  return memory.descriptor < 0 ? Message::of("the descriptor is not open") : check_room(memory.bytes, bytes);
}

/// Imports through the extension cl_arm_import_memory. `memory` is a host pointer, or points to a dma-buf's descriptor.
inline cl::Buffer import_on_arm(cl_context context, cl_device_id device, std::intptr_t type, void* memory,
                                std::int64_t bytes) {
  constexpr std::intptr_t type_key = 0x40B2;
  using Import = cl_mem(CL_API_CALL*)(cl_context, cl_mem_flags, const std::intptr_t*, void*, std::size_t, cl_int*);
  const auto function = reinterpret_cast<Import>(clGetExtensionFunctionAddressForPlatform(
      query<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM), "clImportMemoryARM"));
  if (function == nullptr)
    throw Error(ErrorCode::device, "the driver lists cl_arm_import_memory but lacks its function");
  const std::intptr_t properties[] = {type_key, type, 0};
  return create<cl::Buffer>("clImportMemoryARM", function, context, cl_mem_flags{CL_MEM_READ_WRITE}, properties, memory,
                            static_cast<std::size_t>(bytes));
}

inline cl::Buffer import(cl_context context, const OpenClDeviceInfo& device, const HostMemory& memory) {
  constexpr std::intptr_t host_type = 0x40B3;
  return uses_host_pointers(device) ? make_buffer(context, memory.bytes, CL_MEM_USE_HOST_PTR, memory.data)
                                    : import_on_arm(context, device.id, host_type, memory.data, memory.bytes);
}

inline cl::Buffer import(cl_context context, const OpenClDeviceInfo& device, DmaBuf memory) {
  constexpr std::intptr_t dma_buf_type = 0x40B4;
  return import_on_arm(context, device.id, dma_buf_type, &memory.descriptor, memory.bytes);
}

}  // namespace nnrt::detail::opencl
