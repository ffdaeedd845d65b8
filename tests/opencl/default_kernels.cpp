// Builds the default kernels of some layers and models for a GPU that is not there. scripts/test-drivers runs it.
//
//     default_kernels driver [MODEL...]              with the OpenCL driver's compiler, which may have a stub for a GPU
//     default_kernels amd|intel FOLDER [MODEL...]    writes each program to a file, for that vendor's own compiler
//
// The layers are those of `nnrt devices --check`. The OpenCL functions at the end of this file take the place of the
// driver's. They move no data and launch nothing, but a launch beyond its built kernel's limits fails.

#include <algorithm>
#include <cstring>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <span>
#include <string>

#include "check_cases.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/backends/opencl/library.hpp"
#include "readers.hpp"

#define DRIVERS_OWN(name) reinterpret_cast<decltype(&(name))>(nnrt::detail::opencl::library().find(#name))

namespace {

using namespace nnrt;

/// How a vendor's own driver describes a laptop's GPU.
struct Vendor {
  std::string_view name, extensions;
  cl_uint compute_units;
};
constexpr Vendor vendors[] = {{"amd", "cl_khr_fp16 cl_khr_subgroups cl_amd_device_attribute_query", 6},
                              {"intel", "cl_khr_fp16 cl_khr_subgroups cl_intel_subgroups", 6}};

const Vendor* pretended_vendor = nullptr;
std::filesystem::path program_folder;
std::string present_layer;
int checked_launches = 0;
int rejected_programs = 0;

void load_and_run(const Runtime<OpenCl>& runtime, std::string name, const Model& model, Precision precision) {
  std::ranges::replace(name, ' ', '-');
  present_layer = name;
  LoadOptions options{.precision = precision};
  for (const TensorInfo& input : model.inputs()) {
    Shape shape = input.shape.value_or(Shape{});
    for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = shape[axis] >= 0 ? shape[axis] : axis == 0 ? 1 : 64;
    options.shapes[input.name] = shape;
  }
  runtime.load(model, options).enqueue();
  if (rejected_programs > 0) throw Error(ErrorCode::device, "the driver cannot build a kernel of ", name);
}

void build_all(std::span<char*> models) {
  constexpr std::int64_t batch = 16;
  const Runtime<OpenCl> runtime;
  for (const tools::CheckCase& one : tools::check_cases()) {
    load_and_run(runtime, detail::text(one.name, " ", one.input.dtype), one.network(one.batches ? batch : 1),
                 one.precision());
  }
  // The convolution of halves again, as the same block that widens them first.
  const auto twin = [](std::string_view, std::span<const std::string> names) {
    return static_cast<std::size_t>(std::ranges::find(names, names[0].substr(0, names[0].rfind("-half"))) -
                                    names.begin());
  };
  for (const tools::CheckCase& one : tools::check_cases()) {
    if (one.name == "convolution" && one.input.dtype == f16 && pretended_vendor == nullptr)
      load_and_run(Runtime<OpenCl>(OpenCl::Options{.choose = twin}), "widening", one.network(batch), one.precision());
  }
  for (const std::filesystem::path path : models) {
    const std::string name = path.parent_path().filename().string();
    const Precision precision = name.ends_with("fp16") ? Precision::fp16 : Precision::fp32;
    load_and_run(runtime, name, tools::read_model(path, {}), precision);
  }
  if (pretended_vendor == nullptr)
    std::cout << checked_launches << " launches keep to their kernels' limits on " << runtime.device<OpenCl>().name()
              << '\n';
}

}  // namespace

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value, size_t* needed) {
  const auto answer_bytes = [&](const void* said, std::size_t bytes) {
    if (needed != nullptr) *needed = bytes;
    if (value != nullptr) std::memcpy(value, said, std::min(size, bytes));
    return CL_SUCCESS;
  };
  const auto answer = [&](const auto& said) { return answer_bytes(&said, sizeof said); };
  switch (pretended_vendor != nullptr ? what : 0) {
    case CL_DEVICE_TYPE: return answer(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_NAME:
    case CL_DEVICE_VENDOR: return answer_bytes(pretended_vendor->name.data(), pretended_vendor->name.size());
    case CL_DEVICE_EXTENSIONS:
      return answer_bytes(pretended_vendor->extensions.data(), pretended_vendor->extensions.size());
    case CL_DEVICE_MAX_COMPUTE_UNITS: return answer(pretended_vendor->compute_units);
    case CL_DEVICE_MAX_NUM_SUB_GROUPS: return answer(cl_uint{32});
    case CL_DEVICE_LOCAL_MEM_SIZE: return answer(cl_ulong{64} << 10);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return answer(std::size_t{256});
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: return answer(cl_uint{1});
    default: return DRIVERS_OWN(clGetDeviceInfo)(device, what, size, value, needed);
  }
}

// One program is built at a time, after a line that names it, so that what the compiler prints can be told apart. A
// file starts with its build options, as a comment.
cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void(CL_CALLBACK*)(cl_program, void*), void*) {
  static std::mutex mutex;
  static int built = 0;
  const std::scoped_lock lock(mutex);
  const std::string name = detail::text(present_layer, ".", built++);
  if (pretended_vendor == nullptr) {
    std::cerr << "== program " << name << std::endl;
    const cl_int status = DRIVERS_OWN(clBuildProgram)(program, count, devices, options, nullptr, nullptr);
    if (status != CL_SUCCESS) ++rejected_programs;
    // Mesa compiles in the background, until it is asked for a kernel.
    cl::Kernel kernel;
    clCreateKernelsInProgram(program, 1, &kernel(), nullptr);
    return status;
  }
  std::ofstream(program_folder / (name + ".cl"))
      << "// " << options << '\n'
      << detail::opencl::query<std::string>(clGetProgramInfo, program, CL_PROGRAM_SOURCE);
  return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  *status = CL_SUCCESS;
  return pretended_vendor != nullptr ? nullptr : DRIVERS_OWN(clCreateKernel)(program, name, status);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t size,
                                void* value, size_t* needed) {
  if (kernel != nullptr) return DRIVERS_OWN(clGetKernelWorkGroupInfo)(kernel, device, what, size, value, needed);
  if (what == CL_KERNEL_WORK_GROUP_SIZE)
    return ::clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, size, value, needed);
  std::memset(value, 0, size);
  return CL_SUCCESS;
}

cl_int clSetKernelArg(cl_kernel, cl_uint, size_t, const void*) { return CL_SUCCESS; }

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint, const size_t*, const size_t* items,
                              const size_t* group, cl_uint, const cl_event*, cl_event*) {
  using detail::opencl::query;
  const auto device = query<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
  const auto most = query<std::size_t>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
  const auto local = query<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
  ++checked_launches;
  if (group[0] * group[1] * group[2] > most || items[0] % group[0] != 0 || items[1] % group[1] != 0)
    return CL_INVALID_WORK_GROUP_SIZE;
  return local > query<cl_ulong>(::clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE) ? CL_OUT_OF_RESOURCES
                                                                                      : CL_SUCCESS;
}

cl_int clEnqueueWriteBuffer(cl_command_queue, cl_mem, cl_bool, size_t, size_t, const void*, cl_uint, const cl_event*,
                            cl_event*) {
  return CL_SUCCESS;
}

cl_int clEnqueueCopyBuffer(cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, cl_uint, const cl_event*,
                           cl_event*) {
  return CL_SUCCESS;
}

int main(int argc, char** argv) try {
  const std::span words(argv, static_cast<std::size_t>(argc));
  if (argc > 1 && words[1] == std::string_view("driver")) {
    build_all(words.subspan(2));
    return 0;
  }
  pretended_vendor = std::ranges::find(vendors, argc > 2 ? words[1] : "", &Vendor::name);
  if (pretended_vendor == std::end(vendors))
    throw Error(ErrorCode::invalid_argument, "usage: default_kernels (driver | amd FOLDER | intel FOLDER) [MODEL...]");
  program_folder = words[2];
  build_all(words.subspan(3));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
