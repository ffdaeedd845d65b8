#pragma once

// Where the OpenCL library is looked for when it is loaded at run time, which NNRT_LOAD_GPU_LIBRARIES asks for.

#include <filesystem>

#include "nnrt/runtime/shared_library.hpp"

namespace nnrt {

namespace detail::opencl {
SharedLibrary& library();
}

/// Loads OpenCL from this file, in place of the usual ones. Call it before any other use of OpenCL.
inline void use_opencl_library(const std::filesystem::path& path) { detail::opencl::library().use(path); }

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/backends/opencl/device/library-inl.hpp"
#endif
