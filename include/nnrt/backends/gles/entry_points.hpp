#pragma once

// Defines the functions of EGL and OpenGL ES that nnrt calls, as calls into the libraries that library.hpp loads at run
// time. Each line of the list gives a function and its number of parameters. A program that calls other functions of
// those APIs must link the libraries itself.

#include "nnrt/backends/gles/egl.hpp"
#include "nnrt/backends/gles/library.hpp"
#include "nnrt/runtime/entry_point.hpp"

namespace nnrt::detail::gles {

template <SharedLibrary& (*Library)()>
struct LoadedApi {
  static SharedLibrary::Function find(const char* name) { return Library().find(name); }

  /// Stands in for a function that the library lacks. It returns zero, which both APIs use for failure.
  template <class Result>
  static Result absent(auto...) {
    return Result();
  }
};

}  // namespace nnrt::detail::gles

#define NNRT_EGL(function, parameters) \
  NNRT_ENTRY_POINT(nnrt::detail::gles::LoadedApi<nnrt::detail::gles::egl_library>, function, parameters)
#define NNRT_GLES(function, parameters) \
  NNRT_ENTRY_POINT(nnrt::detail::gles::LoadedApi<nnrt::detail::gles::gles_library>, function, parameters)

NNRT_EGL(eglBindAPI, 1)
NNRT_EGL(eglChooseConfig, 5)
NNRT_EGL(eglCreateContext, 4)
NNRT_EGL(eglCreatePbufferSurface, 3)
NNRT_EGL(eglDestroyContext, 2)
NNRT_EGL(eglDestroySurface, 2)
NNRT_EGL(eglGetCurrentContext, 0)
NNRT_EGL(eglGetCurrentDisplay, 0)
NNRT_EGL(eglGetCurrentSurface, 1)
NNRT_EGL(eglGetDisplay, 1)
NNRT_EGL(eglGetError, 0)
NNRT_EGL(eglGetProcAddress, 1)
NNRT_EGL(eglInitialize, 3)
NNRT_EGL(eglMakeCurrent, 4)
NNRT_EGL(eglQueryAPI, 0)
NNRT_EGL(eglQueryContext, 4)
NNRT_EGL(eglQueryString, 2)

NNRT_GLES(glBindBuffer, 2)
NNRT_GLES(glBindBufferRange, 5)
NNRT_GLES(glBufferData, 4)
NNRT_GLES(glBufferSubData, 4)
NNRT_GLES(glCopyBufferSubData, 5)
NNRT_GLES(glCreateProgram, 0)
NNRT_GLES(glCreateShaderProgramv, 3)
NNRT_GLES(glDeleteBuffers, 2)
NNRT_GLES(glDeleteProgram, 1)
NNRT_GLES(glDispatchCompute, 3)
NNRT_GLES(glFinish, 0)
NNRT_GLES(glFlush, 0)
NNRT_GLES(glGenBuffers, 2)
NNRT_GLES(glGetBufferParameteri64v, 3)
NNRT_GLES(glGetError, 0)
NNRT_GLES(glGetInteger64v, 2)
NNRT_GLES(glGetIntegeri_v, 3)
NNRT_GLES(glGetProgramBinary, 5)
NNRT_GLES(glGetProgramInfoLog, 4)
NNRT_GLES(glGetProgramiv, 3)
NNRT_GLES(glGetString, 1)
NNRT_GLES(glGetUniformLocation, 2)
NNRT_GLES(glIsBuffer, 1)
NNRT_GLES(glMapBufferRange, 4)
NNRT_GLES(glMemoryBarrier, 1)
NNRT_GLES(glProgramBinary, 4)
NNRT_GLES(glUniform1iv, 3)
NNRT_GLES(glUnmapBuffer, 1)
NNRT_GLES(glUseProgram, 1)

#undef NNRT_GLES
#undef NNRT_EGL
