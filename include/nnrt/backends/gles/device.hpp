#pragma once

// `Gles`, the policy class that selects the OpenGL ES backend, and its device. The workloads are in workloads.hpp.

#include <cstring>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/backends/gles/context.hpp"
#include "nnrt/core/build.hpp"
#include "nnrt/runtime/builtin.hpp"

#ifdef NNRT_LOAD_GPU_LIBRARIES
#include "nnrt/backends/gles/library.hpp"
#ifndef NNRT_COMPILED
#include "nnrt/backends/gles/entry_points.hpp"
#endif
#endif

namespace nnrt {

/// The backend for any device with OpenGL ES 3.1, through compute shaders.
struct NNRT_BUILD_TAG Gles {
  static constexpr std::string_view name = "gles";
  static constexpr Capabilities capabilities{.views = true, .half_storage = true};

  using DeviceInfo = GlesDeviceInfo;

  /// A buffer object. `Buffer{name}` refers to one of your own, which stays yours.
  struct Buffer {
    GLuint name = 0;
    std::shared_ptr<detail::gles::Context> owner = {};  ///< if a device made it; the last copy deletes the buffer
  };

  struct Options {
    /// Part of a name. By default the first GPU, or else any device.
    std::string device = {};
    /// Your own context and its display. It must not be current on one thread while nnrt is called on another.
    EGLDisplay display = EGL_NO_DISPLAY;
    EGLContext context = EGL_NO_CONTEXT;
    /// Where compiled programs are kept. By default nothing is written.
    std::filesystem::path cache_dir = {};
  };

  class Device;

  /// All devices with OpenGL ES 3.1, GPUs first.
  static std::vector<DeviceInfo> devices() {
    std::vector<DeviceInfo> found;
#ifdef NNRT_LOAD_GPU_LIBRARIES
    if (!detail::gles::gles_library().is_present()) return found;
#endif
    for (EGLDisplay display : detail::gles::all_displays()) {
      if (EGLContext context = detail::gles::make_context(display))
        found.push_back(detail::gles::Context(display, context, true).info());
    }
    return found;
  }
};

/// An EGL context. Copies share it.
class Gles::Device {
 public:
  explicit Device(const Options& options = {}) : context_(open(options)) {}

  std::string name() const { return info().name; }
  const DeviceInfo& info() const { return context_->info(); }
  EGLDisplay display() const { return context_->display(); }
  EGLContext context() const { return context_->handle(); }

  void flush() const { perform("running", glFlush); }
  void finish() const { perform("running", glFinish); }

  std::int64_t max_allocation() const { return info().max_buffer; }

  Buffer allocate(std::int64_t bytes) const {
    Buffer buffer;
    perform("allocating", [&] {
      glGenBuffers(1, &buffer.name);
      buffer.owner = {context_.get(), [context = context_, name = buffer.name](detail::gles::Context*) {
                        context->clean_up([&] { glDeleteBuffers(1, &name); });
                      }};
      glBindBuffer(GL_COPY_WRITE_BUFFER, buffer.name);
      glBufferData(GL_COPY_WRITE_BUFFER, detail::round_up(bytes, detail::gles::vector_bytes), nullptr, GL_DYNAMIC_COPY);
    });
    return buffer;
  }

  void write(const Address<Gles>& to, std::span<const std::byte> from) const {
    perform("writing", [&] { store(to, from); });
  }

  void read(const Address<Gles>& from, std::span<std::byte> to) const {
    if (to.empty()) return;
    perform("reading", [&] {
      glBindBuffer(GL_COPY_READ_BUFFER, from.buffer.name);
      const void* memory = glMapBufferRange(GL_COPY_READ_BUFFER, from.offset, std::ssize(to), GL_MAP_READ_BIT);
      if (memory == nullptr) return;
      std::memcpy(to.data(), memory, to.size());
      glUnmapBuffer(GL_COPY_READ_BUFFER);
    });
  }

  void copy(const Address<Gles>& from, const Address<Gles>& to, std::int64_t bytes) const {
    perform("copying", [&] {
      glBindBuffer(GL_COPY_READ_BUFFER, from.buffer.name);
      glBindBuffer(GL_COPY_WRITE_BUFFER, to.buffer.name);
      glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, from.offset, to.offset, bytes);
    });
  }

  /// Returns a copy in host memory, which `unmap` writes back unless it was only for reading. A real mapping would not
  /// do: tensors share buffers, and GL allows one mapping of a buffer at a time and bars shaders from it meanwhile.
  std::byte* map(const Address<Gles>& at, std::int64_t bytes, Access access) const {
    Mapped mapped{Tensor::uninitialized({u8, {bytes}}), access};
    std::byte* memory = mapped.copy.bytes().data();
    if (access != Access::write) read(at, mapped.copy.bytes());
    const std::scoped_lock lock(maps_->mutex);
    maps_->open.emplace(memory, std::move(mapped));
    return memory;
  }
  /// Destructors call this, so it cannot throw. If the context has failed, its next use reports that.
  void unmap(const Address<Gles>& at, std::byte* memory) const noexcept {
    const std::scoped_lock lock(maps_->mutex);
    const auto entry = maps_->open.extract(memory);
    if (entry && entry.mapped().access != Access::read)
      context_->clean_up([&] { store(at, entry.mapped().copy.bytes()); });
  }

  static MemorySource import_sources() { return MemorySource::buffer; }
  /// Why the buffer cannot be imported for a tensor of `bytes`; empty if it can.
  Message import_refusal(const Address<Gles>& at, std::int64_t bytes) const {
    using detail::gles::vector_bytes;
    if (at.buffer.owner && at.buffer.owner->handle() != context())
      return Message::of("the buffer belongs to another context");
    if (at.offset < 0 || at.offset % vector_bytes != 0)
      return Message::of("the offset is not aligned to ", vector_bytes, " bytes");
    return context_->enter([&] {
      if (glIsBuffer(at.buffer.name) == GL_FALSE) return Message::of("the context has no buffer ", at.buffer.name);
      GLint64 size = 0;
      glBindBuffer(GL_COPY_READ_BUFFER, at.buffer.name);
      glGetBufferParameteri64v(GL_COPY_READ_BUFFER, GL_BUFFER_SIZE, &size);
      const std::int64_t needed = detail::round_up(bytes, 4);  // shaders access whole 32-bit words
      return size - at.offset >= needed
                 ? Message{}
                 : Message::of("it has ", size - at.offset, " bytes, and ", needed, " are needed");
    });
  }
  static Address<Gles> import(const Address<Gles>& at) { return at; }

  /// For nnrt's own workloads.
  detail::gles::Context& shared() const { return *context_; }

 private:
  struct Mapped {
    Tensor copy;
    Access access;
  };
  struct Maps {
    std::mutex mutex;
    std::map<std::byte*, Mapped> open;
  };

  static std::shared_ptr<detail::gles::Context> open(const Options& options) {
    using namespace detail::gles;
#ifdef NNRT_LOAD_GPU_LIBRARIES
    egl_library().require();
    gles_library().require();
#endif
    if (options.context != EGL_NO_CONTEXT)
      return std::make_shared<Context>(options.display, options.context, false, options.cache_dir);
    std::string others;
    for (EGLDisplay display : all_displays()) {
      EGLContext made = make_context(display);
      if (made == EGL_NO_CONTEXT) continue;
      auto context = std::make_shared<Context>(display, made, true, options.cache_dir);
      if (mentions(context->info().name.c_str(), options.device)) return context;
      others += detail::text(" '", context->info().name, "'");
    }
    if (others.empty()) throw Error(ErrorCode::no_device, "EGL has no device with OpenGL ES 3.1");
    throw Error(ErrorCode::no_device, "no OpenGL ES device matches '", options.device, "'; there are:", others);
  }

  void store(const Address<Gles>& to, std::span<const std::byte> from) const {
    glBindBuffer(GL_COPY_WRITE_BUFFER, to.buffer.name);
    glBufferSubData(GL_COPY_WRITE_BUFFER, to.offset, std::ssize(from), from.data());
    // NVIDIA's driver was seen to lose a write that closely followed another to the same buffer.
    if (detail::gles::mentions(info().driver.c_str(), "NVIDIA")) glFinish();
  }

  /// Calls `f` with the context current, and throws if GL reports an error. `action` is for the message.
  template <class F>
  void perform(std::string_view action, F f) const {
    context_->enter([&] {
      f();
      detail::gles::check(action);
    });
  }

  std::shared_ptr<detail::gles::Context> context_;
  std::shared_ptr<Maps> maps_ = std::make_shared<Maps>();
};

template <>
struct detail::Builtin<Gles> {
  using Primitives = PrimitiveList<op::Elementwise, op::Conv, op::MatMul, op::Pool, op::Resample, op::Reduce,
                                   op::Softmax, op::Normalize>;

  static Location locate(const Address<Gles>& at) { return {at.buffer.name, at.offset}; }
  static WorkloadTable<Gles> table(const Gles::Device&);
};

}  // namespace nnrt
