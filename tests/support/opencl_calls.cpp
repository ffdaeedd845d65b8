// The OpenCL functions that a load and a run call. These take the place of the driver's, and pass each call on unless
// it is the one that is to fail.

#include <tuple>
#include <type_traits>
#include <utility>

#include "nnrt/backends/opencl/device/api.hpp"
#include "nnrt/backends/opencl/library.hpp"
#include "support/faults.hpp"

namespace nnrt::test {
namespace {

/// `references` is how many the call takes, or gives back.
template <auto Self, class... Arguments>
auto pass_on(const char* name, int references, Arguments... arguments) {
  static const auto real = reinterpret_cast<decltype(Self)>(detail::opencl::library().find(name));
  Calls* const counted = std::exchange(allocations, nullptr);
  const auto result = real(arguments...);
  allocations = counted;
  if (Calls* calls = opencl_calls) calls->held += references;
  return result;
}

template <auto Self, class... Arguments>
auto pass_on_or_fail(const char* name, int references, Arguments... arguments) -> decltype(Self(arguments...)) {
  Calls* calls = opencl_calls;
  if (calls == nullptr || !calls->next_fails()) return pass_on<Self>(name, references, arguments...);
  if constexpr (std::is_pointer_v<decltype(Self(arguments...))>) {
    if (cl_int* status = std::get<sizeof...(Arguments) - 1>(std::tie(arguments...))) *status = CL_OUT_OF_RESOURCES;
    return nullptr;
  } else {
    return CL_OUT_OF_RESOURCES;
  }
}

}  // namespace
}  // namespace nnrt::test

#define MAY_FAIL(name, references, ...) nnrt::test::pass_on_or_fail<name>(#name, references, __VA_ARGS__)
#define COUNTED(Type, kind)                                                                               \
  cl_int clRetain##kind(Type it) { return nnrt::test::pass_on<clRetain##kind>("clRetain" #kind, 1, it); } \
  cl_int clRelease##kind(Type it) { return nnrt::test::pass_on<clRelease##kind>("clRelease" #kind, -1, it); }

COUNTED(cl_mem, MemObject)
COUNTED(cl_program, Program)
COUNTED(cl_kernel, Kernel)

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
  return MAY_FAIL(clCreateBuffer, 1, context, flags, size, host, status);
}
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts, const size_t* sizes,
                                     cl_int* status) {
  return MAY_FAIL(clCreateProgramWithSource, 1, context, count, texts, sizes, status);
}
cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* sizes, const unsigned char** binaries, cl_int* each,
                                     cl_int* status) {
  return MAY_FAIL(clCreateProgramWithBinary, 1, context, count, devices, sizes, binaries, each, status);
}
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void(CL_CALLBACK* notify)(cl_program, void*), void* data) {
  return MAY_FAIL(clBuildProgram, 0, program, count, devices, options, notify, data);
}
cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t size, void* value, size_t* needed) {
  return MAY_FAIL(clGetProgramInfo, 0, program, what, size, value, needed);
}
cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  return MAY_FAIL(clCreateKernel, 1, program, name, status);
}
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  return MAY_FAIL(clSetKernelArg, 0, kernel, index, size, value);
}
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint waits, const cl_event* after,
                              cl_event* done) {
  return MAY_FAIL(clEnqueueNDRangeKernel, 0, queue, kernel, axes, offset, items, group, waits, after, done);
}
cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem to, cl_bool block, size_t offset, size_t size,
                            const void* from, cl_uint waits, const cl_event* after, cl_event* done) {
  return MAY_FAIL(clEnqueueWriteBuffer, 0, queue, to, block, offset, size, from, waits, after, done);
}
cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem from, cl_bool block, size_t offset, size_t size, void* to,
                           cl_uint waits, const cl_event* after, cl_event* done) {
  return MAY_FAIL(clEnqueueReadBuffer, 0, queue, from, block, offset, size, to, waits, after, done);
}
void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool block, cl_map_flags flags, size_t offset,
                         size_t size, cl_uint waits, const cl_event* after, cl_event* done, cl_int* status) {
  return MAY_FAIL(clEnqueueMapBuffer, 0, queue, buffer, block, flags, offset, size, waits, after, done, status);
}
cl_int clFlush(cl_command_queue queue) { return MAY_FAIL(clFlush, 0, queue); }
cl_int clFinish(cl_command_queue queue) { return MAY_FAIL(clFinish, 0, queue); }

#undef COUNTED
#undef MAY_FAIL
