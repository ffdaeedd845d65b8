// The OpenCL functions that a load and a run call. These take the place of the driver's, and pass each call on unless
// it is the one that is to fail. They also check each kernel's arguments, as kernel_arguments.hpp describes: a call
// with a wrong one fails as it would on a strict driver.

#include <iostream>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "nnrt/backends/opencl/device/api.hpp"
#include "nnrt/backends/opencl/device/hopper.hpp"
#include "nnrt/backends/opencl/library.hpp"
#include "support/faults.hpp"
#include "support/kernel_arguments.hpp"

namespace nnrt::test {
namespace {

/// While one exists, this thread's allocations are neither counted nor made to fail: they are not the library's.
class Uncounted {
 public:
  Uncounted() = default;
  Uncounted(const Uncounted&) = delete;
  Uncounted& operator=(const Uncounted&) = delete;
  ~Uncounted() { allocations = counted_; }

 private:
  Calls* counted_ = std::exchange(allocations, nullptr);
};

/// `references` is how many the call takes, or gives back.
template <auto Self, class... Arguments>
auto pass_on(const char* name, int references, Arguments... arguments) {
  static const auto real = reinterpret_cast<decltype(Self)>(detail::opencl::library().find(name));
  const Uncounted uncounted;
  const auto result = real(arguments...);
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

KernelArguments& kernel_arguments() {
  static auto* const known = new KernelArguments();  // never destroyed, like the runtimes that use it
  return *known;
}

/// Whether a check found no mistake. If it found one, this prints it and keeps it for the test to read.
bool is_right(const std::string& mistake) {
  if (mistake.empty()) return true;
  std::cerr << "wrong kernel arguments: " << mistake << '\n';
  last_argument_mistake = mistake;
  return false;
}

/// Only a program that runs as it was built from source is checked. Hopper's are built again from their PTX.
bool is_checked(cl_program program) {
  std::size_t bytes = 0;  // with the final zero
  DRIVER_FUNCTION(clGetProgramInfo)(program, CL_PROGRAM_SOURCE, 0, nullptr, &bytes);
  std::string source(bytes, '\0');
  DRIVER_FUNCTION(clGetProgramInfo)(program, CL_PROGRAM_SOURCE, bytes, source.data(), nullptr);
  return bytes > 1 && !detail::opencl::has_covered_lines(source);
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
  const nnrt::test::Uncounted uncounted;
  cl_mem buffer = MAY_FAIL(clCreateBuffer, 1, context, flags, size, host, status);
  if (buffer != nullptr) nnrt::test::kernel_arguments().add_buffer(buffer);
  return buffer;
}
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts, const size_t* sizes,
                                     cl_int* status) {
  const nnrt::test::Uncounted uncounted;
  std::string source;
  for (cl_uint i = 0; i < count; ++i)
    source += sizes != nullptr && sizes[i] > 0 ? std::string_view(texts[i], sizes[i]) : texts[i];
  if (!nnrt::detail::opencl::has_covered_lines(source)) source = nnrt::test::with_size_probes(std::move(source));
  const char* text = source.c_str();
  return MAY_FAIL(clCreateProgramWithSource, 1, context, 1U, &text, nullptr, status);
}
cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* sizes, const unsigned char** binaries, cl_int* each,
                                     cl_int* status) {
  return MAY_FAIL(clCreateProgramWithBinary, 1, context, count, devices, sizes, binaries, each, status);
}
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void(CL_CALLBACK* notify)(cl_program, void*), void* data) {
  const nnrt::test::Uncounted uncounted;
  std::string with_info = options != nullptr ? options : "";
  if (nnrt::test::is_checked(program)) with_info += " -cl-kernel-arg-info";
  return MAY_FAIL(clBuildProgram, 0, program, count, devices, with_info.c_str(), notify, data);
}
cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t size, void* value, size_t* needed) {
  return MAY_FAIL(clGetProgramInfo, 0, program, what, size, value, needed);
}
cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  const nnrt::test::Uncounted uncounted;
  cl_kernel kernel = MAY_FAIL(clCreateKernel, 1, program, name, status);
  if (kernel != nullptr)
    nnrt::test::kernel_arguments().add_kernel(program, kernel, name, nnrt::test::is_checked(program));
  return kernel;
}
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (!nnrt::test::is_right(nnrt::test::kernel_arguments().check_argument(kernel, index, size, value)))
    return CL_INVALID_ARG_VALUE;
  return MAY_FAIL(clSetKernelArg, 0, kernel, index, size, value);
}
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint waits, const cl_event* after,
                              cl_event* done) {
  if (!nnrt::test::is_right(nnrt::test::kernel_arguments().check_launch(kernel))) return CL_INVALID_KERNEL_ARGS;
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
