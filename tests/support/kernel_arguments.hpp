#pragma once

// Checks the arguments that the host gives an OpenCL kernel against the kernel's parameter list.
//
// They are matched by position, and a driver accepts most mistakes: PoCL copies a struct of any size, and takes any
// eight bytes for a buffer. So opencl_calls.cpp passes every program and every argument of the tests through here.
//
// clGetKernelArgInfo gives a parameter's name, its address space and the name of its type, but no size. To learn the
// size of a struct from the kernel's own compiler, `with_size_probes` puts an empty kernel after its definition:
//
//     typedef struct { ... } Axis;
//     kernel __attribute__((reqd_work_group_size(sizeof(Axis), 1, 1))) void size_of_Axis(int unused) {}
//
// The driver then reports the size as that kernel's work-group size.
//
// Two arguments of the same type that are swapped cannot be seen here. Only the kernel's results show that.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nnrt/backends/opencl/device/api.hpp"
#include "nnrt/backends/opencl/library.hpp"

/// The driver's own version of an OpenCL function, which opencl_calls.cpp neither counts nor checks.
#define DRIVER_FUNCTION(name) reinterpret_cast<decltype(&(name))>(nnrt::detail::opencl::library().find(#name))

namespace nnrt::test {

/// `source`, with a probe after each `typedef struct` that starts a line. Lines keep their numbers.
inline std::string with_size_probes(std::string source) {
  for (std::size_t at = 0; (at = source.find("\ntypedef struct", at)) != std::string::npos;) {
    const std::size_t brace = source.find("} ", at);
    if (brace == std::string::npos) break;
    at = source.find(';', brace) + 1;
    const std::string name = source.substr(brace + 2, at - brace - 3);
    source.insert(at, detail::text(" kernel __attribute__((reqd_work_group_size(sizeof(", name,
                                   "), 1, 1))) void size_of_", name, "(int unused) {}"));
  }
  return source;
}

/// What is known of the kernels and buffers that the process has made. Each check returns a description of the mistake,
/// or an empty string, and allocates nothing unless it finds one.
class KernelArguments {
 public:
  void add_buffer(cl_mem buffer) {
    const std::scoped_lock lock(mutex_);
    buffers_[buffer] = 1;
  }

  /// Reads the parameters of a new kernel. A driver need not describe those of a program that was made from a binary,
  /// so such a kernel is not checked.
  void add_kernel(cl_program program, cl_kernel kernel, std::string name, bool from_source) {
    cl_uint count = 0;
    if (from_source) clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, nullptr);
    Kernel described{std::move(name), from_source, {}};
    for (cl_uint index = 0; index < count; ++index) described.parameters.push_back(describe(program, kernel, index));
    const std::scoped_lock lock(mutex_);
    kernels_[kernel] = std::move(described);
  }

  /// These follow the references to a buffer or a kernel, and forget it with the last.
  void count_reference(cl_mem buffer, int change) {
    const std::scoped_lock lock(mutex_);
    const auto found = buffers_.find(buffer);
    if (found != buffers_.end() && (found->second += change) == 0) buffers_.erase(found);
  }
  void count_reference(cl_program, int) {}
  void count_reference(cl_kernel kernel, int change) {
    const std::scoped_lock lock(mutex_);
    const auto found = kernels_.find(kernel);
    if (found != kernels_.end() && (found->second.references += change) == 0) kernels_.erase(found);
  }

  /// Checks the arguments of one call of clSetKernelArg.
  std::string check_argument(cl_kernel handle, cl_uint index, std::size_t bytes, const void* value) {
    const std::scoped_lock lock(mutex_);
    Kernel& kernel = kernels_.at(handle);
    if (!kernel.checked) return {};
    if (index >= kernel.parameters.size())
      return detail::text(kernel.name, " has ", kernel.parameters.size(), " parameters, but is given more");
    Parameter& parameter = kernel.parameters[index];
    const char* mistake = mistake_in(parameter, bytes, value);
    parameter.set = mistake == nullptr;
    if (parameter.set) return {};
    return detail::text(kernel.name, ": parameter ", index, ", ", parameter.type, " ", parameter.name, " of ",
                        parameter.bytes, " bytes, is given ", mistake, " (", bytes, " bytes)");
  }

  /// Checks that a kernel which is about to be launched has all its arguments.
  std::string check_launch(cl_kernel handle) {
    const std::scoped_lock lock(mutex_);
    const Kernel& kernel = kernels_.at(handle);
    const auto missing = std::ranges::find(kernel.parameters, false, &Parameter::set);
    if (missing == kernel.parameters.end()) return {};
    return detail::text(kernel.name, " is launched without its parameter ", missing->type, " ", missing->name);
  }

 private:
  struct Parameter {
    std::string name, type;
    cl_kernel_arg_address_qualifier space = 0;
    std::size_t bytes = 0;  ///< 0 if the type is unknown
    bool set = false;
  };
  struct Kernel {
    std::string name;
    bool checked = false;
    std::vector<Parameter> parameters;
    int references = 1;
  };

  static Parameter describe(cl_program program, cl_kernel kernel, cl_uint index) {
    const auto words = [&](cl_kernel_arg_info what) {
      std::array<char, 256> letters{};
      clGetKernelArgInfo(kernel, index, what, letters.size() - 1, letters.data(), nullptr);
      return std::string(letters.data());
    };
    Parameter parameter{words(CL_KERNEL_ARG_NAME), words(CL_KERNEL_ARG_TYPE_NAME)};
    clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof parameter.space, &parameter.space,
                       nullptr);
    const bool by_value = parameter.space == CL_KERNEL_ARG_ADDRESS_PRIVATE;
    parameter.bytes = by_value ? size_of_type(program, parameter.type) : sizeof(cl_mem);
    return parameter;
  }

  /// The size of a scalar, a vector or a probed struct; 0 for any other type.
  static std::size_t size_of_type(cl_program program, std::string_view type) {
    constexpr std::pair<std::string_view, std::size_t> scalars[] = {
        {"char", 1}, {"short", 2}, {"half", 2}, {"int", 4}, {"float", 4}, {"long", 8}, {"double", 8}};
    type = type.substr(type.rfind(' ') + 1);  // without a leading "unsigned" or "struct"
    const std::size_t digits = std::min(type.find_first_of("0123456789"), type.size());
    for (const auto& [scalar, bytes] : scalars) {
      if (type.substr(0, digits) != scalar && type.substr(0, digits) != detail::text("u", scalar)) continue;
      const std::size_t lanes = digits == type.size() ? 1 : std::stoul(std::string(type.substr(digits)));
      return bytes * (lanes == 3 ? 4 : lanes);
    }
    cl_kernel probe = DRIVER_FUNCTION(clCreateKernel)(program, detail::text("size_of_", type).c_str(), nullptr);
    if (probe == nullptr) return 0;
    std::array<cl_device_id, 64> devices{};
    DRIVER_FUNCTION(clGetProgramInfo)(program, CL_PROGRAM_DEVICES, sizeof devices, devices.data(), nullptr);
    std::array<std::size_t, 3> group{};
    clGetKernelWorkGroupInfo(probe, devices[0], CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof group, group.data(), nullptr);
    DRIVER_FUNCTION(clReleaseKernel)(probe);
    return group[0];
  }

  /// What was given in place of a suitable argument; null if it is suitable.
  const char* mistake_in(const Parameter& parameter, std::size_t bytes, const void* value) const {
    if (parameter.space == CL_KERNEL_ARG_ADDRESS_LOCAL) return value == nullptr ? nullptr : "a value, not a size";
    cl_mem handle = nullptr;
    if (value != nullptr && bytes == sizeof(cl_mem)) std::memcpy(&handle, value, bytes);
    if (parameter.space != CL_KERNEL_ARG_ADDRESS_PRIVATE)
      return bytes == sizeof(cl_mem) && (handle == nullptr || buffers_.contains(handle)) ? nullptr : "no buffer";
    if (buffers_.contains(handle)) return "a buffer";
    if (parameter.bytes == 0) return "a value that cannot be checked, since the type is no typedef of a struct";
    if (value == nullptr || bytes != parameter.bytes) return "a value of another size";
    // The bits of an integer from 1 to 2^23 - 1 are those of a subnormal float, which no kernel is meant to get.
    float real = 0;
    if (parameter.type == "float") std::memcpy(&real, value, sizeof real);
    return std::fpclassify(real) == FP_SUBNORMAL ? "an integer" : nullptr;
  }

  std::mutex mutex_;
  std::map<cl_mem, int> buffers_;  ///< with the references to each
  std::map<cl_kernel, Kernel> kernels_;
};

}  // namespace nnrt::test
