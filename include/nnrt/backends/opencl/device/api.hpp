#pragma once

// Includes the OpenCL headers, and wraps the C API's conventions for errors and queries.

// CLHPP owns the handles. Calls that can fail use the C API and `check`, so nothing here depends on whether the user
// has turned on CLHPP's exceptions. Only OpenCL 1.2 is called; the version macros are set only if the user set none.
#if defined(CL_HPP_TARGET_OPENCL_VERSION) || defined(CL_HPP_MINIMUM_OPENCL_VERSION)
#include <CL/opencl.hpp>
#else
#ifdef CL_TARGET_OPENCL_VERSION
#define CL_HPP_TARGET_OPENCL_VERSION CL_TARGET_OPENCL_VERSION
#else
#define CL_HPP_TARGET_OPENCL_VERSION 300
#endif
#define CL_HPP_MINIMUM_OPENCL_VERSION 110  // some releases of CLHPP do not compile with 120
#include <CL/opencl.hpp>
#undef CL_HPP_TARGET_OPENCL_VERSION
#undef CL_HPP_MINIMUM_OPENCL_VERSION
#endif

#include <string>
#include <string_view>
#include <vector>

#include "nnrt/core/tensor.hpp"

namespace nnrt::detail::opencl {

/// Explains the status codes that a user is likely to meet.
inline std::string_view meaning(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "the device is out of memory";
    case CL_OUT_OF_RESOURCES: return "the device is out of resources";
    case CL_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case CL_INVALID_BUFFER_SIZE: return "the device cannot allocate that much at once";
    case CL_INVALID_WORK_GROUP_SIZE: return "the work-group is too large for the kernel";
    case CL_INVALID_PROGRAM_EXECUTABLE: return "the program has no code for the device";
    case CL_INVALID_KERNEL_NAME: return "the source has no such kernel";
    case CL_INVALID_CONTEXT: return "the objects belong to different contexts";
    default: return "see CL/cl.h";
  }
}

/// Throws if `status` is an error. `call` names the function for the message.
inline void check(cl_int status, std::string_view call) {
  if (status != CL_SUCCESS) throw Error(ErrorCode::device, call, " failed with ", status, ": ", meaning(status));
}

/// Calls a function of the C API whose last argument receives the status, and gives its result as a `Handle`.
template <class Handle, class Function, class... Arguments>
Handle create(std::string_view call, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto made = function(arguments..., &status);
  check(status, call);
  Handle handle;
  if constexpr (std::is_pointer_v<Handle>) {
    handle = static_cast<Handle>(made);
  } else {
    handle() = made;
  }
  return handle;
}

/// Asks one of the `clGet...Info` functions for a value, a string or a vector.
template <class T, class Function, class... Subject>
T query(Function function, Subject... subject) {
  T value{};
  if constexpr (requires { value.resize(1); }) {
    std::size_t bytes = 0;
    check(function(subject..., 0, nullptr, &bytes), "a query");
    value.resize(bytes / sizeof(value[0]));
    if (bytes > 0) check(function(subject..., bytes, value.data(), nullptr), "a query");
    if constexpr (std::same_as<T, std::string>) value.erase(value.find_last_not_of(std::string_view(" \0", 2)) + 1);
  } else {
    check(function(subject..., sizeof(T), &value, nullptr), "a query");  // NOLINT(bugprone-sizeof-expression): handles
  }
  return value;
}

/// A profiling timestamp of `event`, modulo 2^52 so that a double holds it exactly. Only differences are meaningful.
inline double nanoseconds(const cl::Event& event, cl_profiling_info what) {
  return static_cast<double>(query<cl_ulong>(clGetEventProfilingInfo, event(), what) % (cl_ulong{1} << 52));
}

/// An in-order queue.
inline cl::CommandQueue make_queue(cl_context context, cl_device_id device, bool profiles) {
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // its successor needs OpenCL 2.0
#endif
  return create<cl::CommandQueue>("clCreateCommandQueue", clCreateCommandQueue, context, device,
                                  profiles ? cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE} : 0);
#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif
}

/// An event that completes with all that `queue` holds so far. That work is submitted, so another queue may wait for
/// it.
inline cl::Event mark(const cl::CommandQueue& queue) {
  cl::Event event;
  check(clEnqueueMarkerWithWaitList(queue(), 0, nullptr, &event()), "clEnqueueMarkerWithWaitList");
  check(clFlush(queue()), "clFlush");
  return event;
}

inline cl::Buffer make_buffer(cl_context context, std::int64_t bytes, cl_mem_flags flags = 0, void* host = nullptr) {
  return create<cl::Buffer>("clCreateBuffer", clCreateBuffer, context, CL_MEM_READ_WRITE | flags, host_size(bytes),
                            host);
}

}  // namespace nnrt::detail::opencl
