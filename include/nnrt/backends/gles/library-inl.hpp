#pragma once

// The usual names of the EGL and OpenGL ES libraries on each system.

#include <filesystem>
#include <string>
#include <vector>

#include "nnrt/backends/gles/library.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt::detail::gles {

// Apple's systems and Windows have these libraries only if the program brings them, from ANGLE for example.
inline std::vector<std::filesystem::path> usual_library_names(const std::string& stem,
                                                              [[maybe_unused]] const char* version) {
#if defined(_WIN32)
  return {stem + ".dll"};
#elif defined(__APPLE__)
  return {stem + ".dylib"};
#elif defined(__ANDROID__)
  return {stem + ".so"};
#else
  return {stem + ".so." + version, stem + ".so"};
#endif
}

// Neither is ever destroyed, since a device in a static variable may release its context later.
NNRT_FUNC SharedLibrary& egl_library() {
  static auto* const library = new SharedLibrary("EGL", "NNRT_EGL_LIBRARY", usual_library_names("libEGL", "1"));
  return *library;
}

NNRT_FUNC SharedLibrary& gles_library() {
  static auto* const library =
      new SharedLibrary("OpenGL ES", "NNRT_GLES_LIBRARY", usual_library_names("libGLESv2", "2"));
  return *library;
}

}  // namespace nnrt::detail::gles
