#pragma once

// The usual names of the OpenCL library on each system.

#include <filesystem>
#include <string>
#include <vector>

#include "nnrt/backends/opencl/library.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt::detail::opencl {

inline std::vector<std::filesystem::path> usual_library_names() {
#if defined(_WIN32)
  return {"OpenCL.dll"};
#elif defined(__APPLE__)
  return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
#elif defined(__ANDROID__)
  // An app may open the bare names that its manifest declares. A program run from a shell may open the vendors'
  // folders.
  std::vector<std::filesystem::path> names{"libOpenCL-pixel.so", "libOpenCL-car.so", "libOpenCL.so"};
  const std::string folder = sizeof(void*) == 8 ? "/lib64" : "/lib";
  for (const char* file : {"/libOpenCL.so", "/egl/libGLES_mali.so", "/libPVROCL.so"}) {
    for (const char* partition : {"/vendor", "/system/vendor", "/system"})
      names.emplace_back(partition + folder + file);
  }
  return names;
#else
  return {"libOpenCL.so.1", "libOpenCL.so"};
#endif
}

NNRT_FUNC SharedLibrary& library() {
  // Never destroyed, since a device in a static variable may release its handles later.
  static auto* const library = new SharedLibrary("OpenCL", "NNRT_OPENCL_LIBRARY", usual_library_names());
  return *library;
}

}  // namespace nnrt::detail::opencl
