// The OpenCL functions that a load and a run call. These take the place of the driver's, and pass each call on unless
// it is the one that is to fail. They also check each kernel's arguments, as kernel_arguments.hpp describes: a call
// with a wrong one fails as it would on a strict driver. And they act as another device while there is a
// `PretendedDriver`.

#include <algorithm>
#include <cstring>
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
#include "support/pretended_driver.hpp"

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

/// Passes on a call that takes a reference to `handle`, or gives one back.
template <auto Self, class Handle>
cl_int follow(const char* name, int references, Handle handle) {
  {
    const Uncounted uncounted;
    kernel_arguments().count_reference(handle, references);
  }
  return pass_on<Self>(name, references, handle);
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

/// The answers of a device that the pretended driver lists, whose handle points to them. Null for a real handle.
const DeviceAnswers* listed_device(const void* handle) {
  const PretendedDriver* driver = PretendedDriver::current;
  for (std::size_t i = 0; driver != nullptr && i < driver->listed.size(); ++i) {
    if (handle == &driver->listed[i]) return &driver->listed[i];
  }
  return nullptr;
}

/// Answers a query of the C API with `bytes`.
cl_int answer(std::string_view bytes, std::size_t size, void* value, std::size_t* needed) {
  if (needed != nullptr) *needed = bytes.size();
  if (value != nullptr) bytes.copy(static_cast<char*>(value), size);
  return bytes.empty() ? CL_INVALID_VALUE : CL_SUCCESS;
}

/// A real device's extensions, with their final zero. NVIDIA's are renamed, since its driver is treated as no other is.
std::string extensions_of_no_vendor(cl_device_id device) {
  std::size_t bytes = 0;
  DRIVER_FUNCTION(clGetDeviceInfo)(device, CL_DEVICE_EXTENSIONS, 0, nullptr, &bytes);
  std::string names(bytes, '\0');
  DRIVER_FUNCTION(clGetDeviceInfo)(device, CL_DEVICE_EXTENSIONS, bytes, names.data(), nullptr);
  for (std::size_t at = 0; (at = names.find("cl_nv_", at)) != std::string::npos;) names.replace(at, 6, "cl_no_");
  return names;
}

void note_flush() {
  if (PretendedDriver* driver = PretendedDriver::current) driver->unflushed = 0;
}

}  // namespace
}  // namespace nnrt::test

using nnrt::test::PretendedDriver;

#define MAY_FAIL(name, references, ...) nnrt::test::pass_on_or_fail<name>(#name, references, __VA_ARGS__)
#define COUNTED(Type, kind)                                                                              \
  cl_int clRetain##kind(Type it) { return nnrt::test::follow<clRetain##kind>("clRetain" #kind, 1, it); } \
  cl_int clRelease##kind(Type it) { return nnrt::test::follow<clRelease##kind>("clRelease" #kind, -1, it); }

COUNTED(cl_mem, MemObject)
COUNTED(cl_program, Program)
COUNTED(cl_kernel, Kernel)

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint most, cl_device_id* ids, cl_uint* count) {
  PretendedDriver* driver = PretendedDriver::current;
  if (driver == nullptr || driver->listed.empty())
    return DRIVER_FUNCTION(clGetDeviceIDs)(platform, type, most, ids, count);
  *count = std::min(most, static_cast<cl_uint>(driver->listed.size()));
  for (cl_uint i = 0; i < *count; ++i) ids[i] = reinterpret_cast<cl_device_id>(&driver->listed[i]);
  return CL_SUCCESS;
}
// A listed device is also its own platform. What it has no answer for is asked of the first real one.
cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t size, void* value, size_t* needed) {
  if (const nnrt::test::DeviceAnswers* listed = nnrt::test::listed_device(platform))
    return nnrt::test::answer(listed->contains(what) ? listed->at(what).c_str() : "any", size, value, needed);
  return DRIVER_FUNCTION(clGetPlatformInfo)(platform, what, size, value, needed);
}
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value, size_t* needed) {
  const PretendedDriver* driver = PretendedDriver::current;
  const nnrt::test::DeviceAnswers* listed = nnrt::test::listed_device(device);
  const nnrt::test::DeviceAnswers* answers = listed != nullptr || driver == nullptr ? listed : &driver->device;
  if (answers != nullptr && answers->contains(what)) return nnrt::test::answer(answers->at(what), size, value, needed);
  if (driver != nullptr && listed == nullptr && what == CL_DEVICE_EXTENSIONS)
    return nnrt::test::answer(nnrt::test::extensions_of_no_vendor(device), size, value, needed);
  if (listed != nullptr && what == CL_DEVICE_PLATFORM)
    return nnrt::test::answer({reinterpret_cast<const char*>(&device), sizeof(void*)}, size, value, needed);
  if (listed != nullptr) {
    cl_platform_id platform = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    DRIVER_FUNCTION(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  }
  return DRIVER_FUNCTION(clGetDeviceInfo)(device, what, size, value, needed);
}
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t size,
                                void* value, size_t* needed) {
  const cl_int status = nnrt::test::pass_on<clGetKernelWorkGroupInfo>("clGetKernelWorkGroupInfo", 0, kernel, device,
                                                                      what, size, value, needed);
  if (const PretendedDriver* driver = PretendedDriver::current; driver != nullptr && what == CL_KERNEL_WORK_GROUP_SIZE)
    *static_cast<size_t*>(value) = std::min(*static_cast<size_t*>(value), driver->kernel_group);
  return status;
}
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                      cl_int* status) {
  PretendedDriver* driver = PretendedDriver::current;
  if (driver != nullptr && (properties & CL_QUEUE_PROFILING_ENABLE) != 0) ++driver->profiling_queues;
  return nnrt::test::pass_on<clCreateCommandQueue>("clCreateCommandQueue", 0, context, device, properties, status);
}
#pragma GCC diagnostic pop

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
  const nnrt::test::Uncounted uncounted;
  if (const PretendedDriver* driver = PretendedDriver::current; driver != nullptr && size > driver->allocation) {
    *status = CL_INVALID_BUFFER_SIZE;
    return nullptr;
  }
  cl_mem buffer = MAY_FAIL(clCreateBuffer, 1, context, flags, size, host, status);
  if (buffer != nullptr) nnrt::test::kernel_arguments().add_buffer(buffer);
  return buffer;
}
cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format* format, const cl_image_desc* shape,
                     void* host, cl_int* status) {
  const nnrt::test::Uncounted uncounted;
  cl_mem image = MAY_FAIL(clCreateImage, 1, context, flags, format, shape, host, status);
  if (image != nullptr) nnrt::test::kernel_arguments().add_buffer(image);
  return image;
}
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts, const size_t* sizes,
                                     cl_int* status) {
  const nnrt::test::Uncounted uncounted;
  std::string source;
  for (cl_uint i = 0; i < count; ++i)
    source += sizes != nullptr && sizes[i] > 0 ? std::string_view(texts[i], sizes[i]) : texts[i];
  if (const PretendedDriver* driver = PretendedDriver::current; driver != nullptr && driver->rewrite)
    source = driver->rewrite(std::move(source));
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
  const cl_int status = MAY_FAIL(clBuildProgram, 0, program, count, devices, with_info.c_str(), notify, data);
  if (status == CL_BUILD_PROGRAM_FAILURE) ++nnrt::test::rejected_programs;
  return status;
}
cl_int clGetProgramInfo(cl_program program, cl_program_info what, size_t size, void* value, size_t* needed) {
  return MAY_FAIL(clGetProgramInfo, 0, program, what, size, value, needed);
}
cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  const nnrt::test::Uncounted uncounted;
  cl_kernel kernel = MAY_FAIL(clCreateKernel, 1, program, name, status);
  if (kernel == nullptr && status != nullptr && *status != CL_OUT_OF_RESOURCES) ++nnrt::test::rejected_programs;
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
  if (PretendedDriver* driver = PretendedDriver::current) {
    if (group != nullptr && group[0] * group[1] * group[2] > driver->kernel_group) return CL_INVALID_WORK_GROUP_SIZE;
    ++driver->launches;
    driver->most_unflushed = std::max(driver->most_unflushed.load(), ++driver->unflushed);
  }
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
cl_int clFlush(cl_command_queue queue) {
  nnrt::test::note_flush();
  return MAY_FAIL(clFlush, 0, queue);
}
cl_int clFinish(cl_command_queue queue) {
  nnrt::test::note_flush();
  return MAY_FAIL(clFinish, 0, queue);
}

#undef COUNTED
#undef MAY_FAIL
