#pragma once

// Includes the EGL and OpenGL ES headers, finds devices and makes contexts, with no window system.

// Keeps X11's macros out of the user's code.
#ifndef EGL_NO_X11
#define EGL_NO_X11
#endif
// On Windows, the headers would declare the functions as imports from a DLL.
#if defined(NNRT_LOAD_GPU_LIBRARIES) && !defined(KHRONOS_STATIC)
#define KHRONOS_STATIC
#endif
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include <string_view>
#include <vector>

#include "nnrt/core/error.hpp"

namespace nnrt::detail::gles {

/// Whether `words`, which may be null, contains `word` as a substring.
inline bool mentions(const char* words, std::string_view word) {
  return words != nullptr && std::string_view(words).find(word) != std::string_view::npos;
}

/// A display for each device that EGL lists, with software renderers last; the default one where it lists none.
inline std::vector<EGLDisplay> all_displays() {
  const auto list = reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"));
  const auto ask = reinterpret_cast<PFNEGLQUERYDEVICESTRINGEXTPROC>(eglGetProcAddress("eglQueryDeviceStringEXT"));
  const auto open = reinterpret_cast<PFNEGLGETPLATFORMDISPLAYEXTPROC>(eglGetProcAddress("eglGetPlatformDisplayEXT"));
  EGLint count = 0;
  if (!mentions(eglQueryString(EGL_NO_DISPLAY, EGL_EXTENSIONS), "EGL_EXT_platform_device") ||
      list(0, nullptr, &count) == EGL_FALSE || count == 0) {
    return {eglGetDisplay(EGL_DEFAULT_DISPLAY)};
  }
  std::vector<EGLDeviceEXT> devices(static_cast<std::size_t>(count));
  list(count, devices.data(), &count);
  std::vector<EGLDisplay> displays;
  for (const bool software : {false, true}) {
    for (EGLDeviceEXT device : devices) {
      if (mentions(ask(device, EGL_EXTENSIONS), "EGL_MESA_device_software") != software) continue;
      displays.push_back(open(EGL_PLATFORM_DEVICE_EXT, device, nullptr));
    }
  }
  return displays;
}

/// Whether a context can be made current only together with a surface.
inline bool needs_surface(EGLDisplay display) {
  return !mentions(eglQueryString(display, EGL_EXTENSIONS), "EGL_KHR_surfaceless_context");
}

/// An OpenGL ES 3.1 context that needs no window, or `EGL_NO_CONTEXT`. The display is never terminated, since the
/// whole process shares it.
inline EGLContext make_context(EGLDisplay display) {
  if (eglInitialize(display, nullptr, nullptr) == EGL_FALSE) return EGL_NO_CONTEXT;
  const EGLint surfaces = needs_surface(display) ? EGL_PBUFFER_BIT : EGL_DONT_CARE;
  const EGLint needs[] = {EGL_SURFACE_TYPE, surfaces, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_NONE};
  constexpr EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  if (eglChooseConfig(display, needs, &config, 1, &count) == EGL_FALSE || count == 0) return EGL_NO_CONTEXT;
  const EGLenum api = eglQueryAPI();
  eglBindAPI(EGL_OPENGL_ES_API);
  EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, version);
  eglBindAPI(api);
  return context;
}

/// A pbuffer of one pixel that suits the context. It is `EGL_NO_SURFACE` if none is needed, or none can be made.
inline EGLSurface make_surface(EGLDisplay display, EGLContext context) {
  if (!needs_surface(display)) return EGL_NO_SURFACE;
  EGLint same_config[] = {EGL_CONFIG_ID, 0, EGL_NONE};
  constexpr EGLint size[] = {EGL_WIDTH, 1, EGL_HEIGHT, 1, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  eglQueryContext(display, context, EGL_CONFIG_ID, &same_config[1]);
  eglChooseConfig(display, same_config, &config, 1, &count);
  return count > 0 ? eglCreatePbufferSurface(display, config, size) : EGL_NO_SURFACE;
}

/// Makes a context current on this thread until destroyed, and then restores the previous context and surfaces.
class Current {
 public:
  Current(EGLDisplay display, EGLContext context, EGLSurface surface = EGL_NO_SURFACE)
      : display_(display), switches_(context != context_) {
    if (switches_ && eglMakeCurrent(display, surface, surface, context) == EGL_FALSE) {
      const EGLint code = eglGetError();
      if (code == EGL_BAD_ACCESS) throw Error(ErrorCode::invalid_state, "the GL context is current on another thread");
      throw Error(ErrorCode::device, "eglMakeCurrent failed with error ", code);
    }
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    if (switches_) eglMakeCurrent(context_ == EGL_NO_CONTEXT ? display_ : earlier_display_, draw_, read_, context_);
  }

 private:
  EGLDisplay earlier_display_ = eglGetCurrentDisplay();
  EGLContext context_ = eglGetCurrentContext();
  EGLSurface draw_ = eglGetCurrentSurface(EGL_DRAW);
  EGLSurface read_ = eglGetCurrentSurface(EGL_READ);
  EGLDisplay display_;
  bool switches_;
};

/// Throws if a GL call has failed since the last check.
inline void check(std::string_view action) {
  const GLenum code = glGetError();
  if (code == GL_OUT_OF_MEMORY) throw Error(ErrorCode::device, "the device ran out of memory while ", action);
  if (code != GL_NO_ERROR) throw Error(ErrorCode::device, "OpenGL ES reported error ", code, " while ", action);
}

}  // namespace nnrt::detail::gles
