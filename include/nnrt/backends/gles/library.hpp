#pragma once

// Where EGL and OpenGL ES are looked for when they are loaded at run time, which NNRT_LOAD_GPU_LIBRARIES asks for.

#include <filesystem>

#include "nnrt/runtime/shared_library.hpp"

namespace nnrt {

namespace detail::gles {

SharedLibrary& egl_library();
SharedLibrary& gles_library();

}  // namespace detail::gles

/// Loads EGL and OpenGL ES from these files, in place of the usual ones. Call it before any other use of either.
inline void use_gles_libraries(const std::filesystem::path& egl, const std::filesystem::path& gles) {
  detail::gles::egl_library().use(egl);
  detail::gles::gles_library().use(gles);
}

}  // namespace nnrt

#ifndef NNRT_COMPILED
#include "nnrt/backends/gles/library-inl.hpp"
#endif
