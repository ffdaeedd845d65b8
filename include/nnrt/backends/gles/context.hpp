#pragma once

// The state behind a `Gles::Device`: the GL context, its limits, its compiled shaders and the dispatches not yet
// submitted.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "nnrt/backends/gles/egl.hpp"
#include "nnrt/backends/gles/programs.hpp"

namespace nnrt {

/// An OpenGL ES device and its limits.
struct GlesDeviceInfo {
  std::string name;
  std::string driver;
  bool gpu = false;
  std::int64_t max_buffer = 0;        ///< the most bytes in one tensor
  std::int64_t max_buffers = 0;       ///< the most buffers that one shader may use
  std::int64_t max_groups = 0;        ///< the most work-groups along one axis of a dispatch
  std::int64_t max_iterations = 0;    ///< the most iterations of all the loops of one invocation
  std::int64_t offset_alignment = 0;  ///< in bytes, of the start of a buffer range that is bound to a shader
};

namespace detail::gles {

/// The bytes of the widest access that a shader makes.
inline constexpr std::int64_t vector_bytes = 16;

/// Queries the device of the current context. Throws if its version is below OpenGL ES 3.1.
inline GlesDeviceInfo probe() {
  const auto words = [](GLenum what) { return std::string(reinterpret_cast<const char*>(glGetString(what))); };
  const auto number = [](GLenum what) -> std::int64_t {
    GLint64 value = 0;
    glGetInteger64v(what, &value);
    return value;
  };
  GlesDeviceInfo info{words(GL_RENDERER), words(GL_VERSION)};
  if (number(GL_MAJOR_VERSION) * 10 + number(GL_MINOR_VERSION) < 31) {
    throw Error(ErrorCode::no_device, "the context is ", info.driver, ", and compute shaders need OpenGL ES 3.1");
  }
  const bool llvmpipe = info.name.starts_with("llvmpipe");
  info.gpu = !llvmpipe && !info.name.starts_with("softpipe");
  info.offset_alignment = std::max(number(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), vector_bytes);
  // A range starts up to one alignment before its tensor, and shaders index with 32 bits.
  info.max_buffer = std::min(number(GL_MAX_SHADER_STORAGE_BLOCK_SIZE), std::int64_t{1} << 30) - info.offset_alignment;
  info.max_buffers =
      std::min(number(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS), number(GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS));
  GLint groups = 0;
  glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_COUNT, 0, &groups);
  info.max_groups = groups;
  // llvmpipe silently exits a shader's loops after this many iterations.
  info.max_iterations = llvmpipe ? 65535 : std::numeric_limits<std::int64_t>::max();
  return info;
}

/// One launch of a shader, with the buffer range for each of its bindings.
struct Dispatch {
  struct Range {
    GLuint buffer = 0;
    GLintptr start = 0;
    GLsizeiptr bytes = 0;
  };

  GLuint program = 0;
  GLint origins_location = -1;
  std::array<GLuint, 2> groups = {};
  std::vector<Range> ranges = {};
  std::vector<GLint> origins = {};  ///< for each range, the index in it of its view's first element

  void submit() const {
    glUseProgram(program);
    for (GLuint i = 0; i < ranges.size(); ++i) {
      glBindBufferRange(GL_SHADER_STORAGE_BUFFER, i, ranges[i].buffer, ranges[i].start, ranges[i].bytes);
    }
    glUniform1iv(origins_location, static_cast<GLsizei>(origins.size()), origins.data());
    glDispatchCompute(groups[0], groups[1], 1);
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT | GL_BUFFER_UPDATE_BARRIER_BIT);
  }
};

/// A GL context that any thread may use. A context is current on one thread at a time, and making it current is slow.
/// So `enqueue` only adds a dispatch to a list, and the next call to `enter` submits the whole list.
class Context {
 public:
  /// With a `cache_dir`, programs are kept there.
  Context(EGLDisplay display, EGLContext context, bool owned, std::filesystem::path cache_dir = {})
      : display_(display),
        context_(context,
                 [=](EGLContext made) {
                   if (owned) eglDestroyContext(display, made);
                 }),
        surface_(make_surface(display, context),
                 [=](EGLSurface made) {
                   if (made != EGL_NO_SURFACE) eglDestroySurface(display, made);
                 }),
        cache_dir_(std::move(cache_dir)) {
    if (!cache_dir_.empty()) remove_abandoned_drafts(cache_dir_ / "programs");
    waiting_.reserve(256);
    info_ = enter(probe);
  }
  ~Context() {
    clean_up([&] {
      for (const auto& [source, program] : programs_) glDeleteProgram(program);
    });
  }

  const GlesDeviceInfo& info() const { return info_; }
  EGLDisplay display() const { return display_; }
  EGLContext handle() const { return context_.get(); }

  /// Makes the context current, submits the waiting dispatches, and returns `f()`.
  template <class F>
  std::invoke_result_t<F> enter(F f) {
    const std::scoped_lock lock(mutex_);
    const Current current(display_, handle(), surface_.get());
    for (const auto& dispatch : waiting_) dispatch->submit();
    waiting_.clear();
    return f();
  }

  /// `enter` for destructors, which ignores errors. Objects that it fails to delete are freed with the context.
  template <class F>
  void clean_up(F f) noexcept {
    try {
      enter(f);
    } catch (const Error&) {
    }
  }

  /// Submits the list first if it is full, so that it never allocates.
  void enqueue(const std::shared_ptr<const Dispatch>& dispatch) {
    const std::scoped_lock lock(mutex_);
    if (waiting_.size() == waiting_.capacity()) enter([] {});
    waiting_.push_back(dispatch);
  }

  /// The program for a compute shader, compiled on first use.
  GLuint program(const std::string& source) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = programs_.find(source); found != programs_.end()) return found->second;
    return programs_.emplace(source, enter([&] { return build_program(source, cache_dir_); })).first->second;
  }

 private:
  EGLDisplay display_;
  std::shared_ptr<void> context_;
  std::shared_ptr<void> surface_;
  std::filesystem::path cache_dir_;
  GlesDeviceInfo info_;
  std::recursive_mutex mutex_;
  std::vector<std::shared_ptr<const Dispatch>> waiting_;
  std::map<std::string, GLuint> programs_;
};

}  // namespace detail::gles

}  // namespace nnrt
