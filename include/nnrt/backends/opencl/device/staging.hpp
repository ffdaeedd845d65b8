#pragma once

// Blocking transfers between host memory and OpenCL buffers.

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>

#include "nnrt/backends/opencl/device/api.hpp"

namespace nnrt::detail::opencl {

/// Copies between the host and a buffer, and returns when that is done. With `pinned`, the data goes through a staging
/// buffer of page-locked memory, which a device across a bus reaches several times as fast. Writes use its two halves
/// in turn, so that the host fills one while the other is being sent.
class Staging {
 public:
  Staging(cl::Context context, cl::CommandQueue queue, bool pinned)
      : context_(std::move(context)), queue_(std::move(queue)), pinned_(pinned) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    if (memory_ != nullptr) clEnqueueUnmapMemObject(queue_(), buffer_(), memory_, 0, nullptr, nullptr);
  }

  void write(cl_mem to, std::size_t offset, std::span<const std::byte> from) {
    const auto send = [&](std::size_t at, std::size_t size, const void* source, cl_bool block, cl_event* sent) {
      check(clEnqueueWriteBuffer(queue_(), to, block, offset + at, size, source, 0, nullptr, sent),
            "clEnqueueWriteBuffer");
    };
    if (!pinned_) return send(0, from.size(), from.data(), CL_TRUE, nullptr);
    const std::scoped_lock lock(mutex_);
    cl::Event sent[2];
    for (std::size_t at = 0; at < from.size(); at += half) {
      const std::size_t side = at / half % 2;
      const std::size_t size = std::min(half, from.size() - at);
      if (const cl::Event earlier = std::exchange(sent[side], {}); earlier() != nullptr)
        check(clWaitForEvents(1, &earlier()), "clWaitForEvents");
      std::memcpy(memory() + side * half, from.data() + at, size);
      send(at, size, memory() + side * half, at + size == from.size() ? CL_TRUE : CL_FALSE, &sent[side]());
      check(clFlush(queue_()), "clFlush");
    }
  }

  void read(cl_mem from, std::size_t offset, std::span<std::byte> to) {
    const auto fetch = [&](std::size_t at, std::size_t size, void* target) {
      check(clEnqueueReadBuffer(queue_(), from, CL_TRUE, offset + at, size, target, 0, nullptr, nullptr),
            "clEnqueueReadBuffer");
    };
    if (!pinned_) return fetch(0, to.size(), to.data());
    const std::scoped_lock lock(mutex_);
    for (std::size_t at = 0; at < to.size(); at += 2 * half) {
      const std::size_t size = std::min(2 * half, to.size() - at);
      fetch(at, size, memory());
      std::memcpy(to.data() + at, memory(), size);
    }
  }

 private:
  static constexpr std::size_t half = std::size_t{1} << 20;  ///< the bytes in each half of the staging buffer

  /// The mapped staging buffer, which is allocated on first use.
  std::byte* memory() {
    if (memory_ == nullptr) {
      buffer_ = make_buffer(context_(), 2 * half, CL_MEM_ALLOC_HOST_PTR);
      memory_ =
          create<std::byte*>("clEnqueueMapBuffer", clEnqueueMapBuffer, queue_(), buffer_(), cl_bool{CL_TRUE},
                             cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}, std::size_t{0}, 2 * half, 0U, nullptr, nullptr);
    }
    return memory_;
  }

  cl::Context context_;
  cl::CommandQueue queue_;
  bool pinned_;
  std::mutex mutex_;
  cl::Buffer buffer_;
  std::byte* memory_ = nullptr;
};

}  // namespace nnrt::detail::opencl
