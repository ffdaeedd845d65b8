#pragma once

// The implementation of `OpenCl::Device`, which interface.hpp declares and documents.

#include <bit>
#include <chrono>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "nnrt/backends/opencl/device/command_buffer.hpp"
#include "nnrt/backends/opencl/device/context.hpp"
#include "nnrt/backends/opencl/device/import.hpp"
#include "nnrt/backends/opencl/interface.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt {

NNRT_FUNC OpenCl::Device::Device(const Options& options) {
  using namespace detail::opencl;
  if (options.queue() == nullptr) {
    DeviceInfo found = find_device(options.device);
    auto made = create<cl::Context>("clCreateContext", clCreateContext, nullptr, 1U, &found.id, nullptr, nullptr);
    context_ = std::make_shared<Context>(std::move(found), std::move(made), options);
    queue_ = std::make_shared<Queue>(*context_, false);
    return;
  }
  const auto ask = [&]<class T>(T, cl_command_queue_info what) {
    return query<T>(clGetCommandQueueInfo, options.queue(), what);
  };
  if ((ask(cl_command_queue_properties{}, CL_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    throw Error(ErrorCode::invalid_argument, "the queue runs out of order; nnrt needs one that runs in order");
  }
  context_ = std::make_shared<Context>(probe(ask(cl_device_id{}, CL_QUEUE_DEVICE)),
                                       cl::Context(ask(cl_context{}, CL_QUEUE_CONTEXT), true), options);
  queue_ = std::make_shared<Queue>(*context_, options.queue);
}

NNRT_FUNC std::vector<std::byte> OpenCl::Device::export_programs() const { return context_->programs->export_all(); }
NNRT_FUNC int OpenCl::Device::programs_compiled() const { return context_->programs->compiled(); }
NNRT_FUNC void OpenCl::Device::prepared() const { context_->programs->build_requested(); }

NNRT_FUNC std::string OpenCl::Device::name() const { return info().name; }

NNRT_FUNC const OpenCl::DeviceInfo& OpenCl::Device::info() const { return narrowed_ ? *narrowed_ : context_->info; }

NNRT_FUNC const cl::Context& OpenCl::Device::context() const { return context_->context; }

NNRT_FUNC const cl::CommandQueue& OpenCl::Device::queue() const { return queue_->queue; }

NNRT_FUNC OpenCl::Device OpenCl::Device::fork() const {
  Device other = *this;
  other.queue_ = std::make_shared<detail::opencl::Queue>(*context_, false);
  return other;
}

NNRT_FUNC OpenCl::Device detail::opencl::Devices::timed_fork(const OpenCl::Device& device) {
  OpenCl::Device other = device;
  other.queue_ = std::make_shared<Queue>(*device.context_, true);
  return other;
}

NNRT_FUNC OpenCl::Device detail::opencl::Devices::with_half_the_group(const OpenCl::Device& device) {
  OpenClDeviceInfo info = device.info();
  info.max_group = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(info.max_group - 1)));
  OpenCl::Device other = device;
  other.narrowed_ = std::make_shared<const OpenClDeviceInfo>(std::move(info));
  return other;
}

NNRT_FUNC void detail::opencl::Devices::divert(OpenCl::Device& device, CommandBuffer& recorder,
                                               const std::function<void()>& launches) {
  const auto stop = [](OpenCl::Device* diverted) { diverted->recorder_ = nullptr; };
  const std::unique_ptr<OpenCl::Device, decltype(stop)> recording(&device);
  device.recorder_ = &recorder;
  launches();
}

NNRT_FUNC std::shared_ptr<detail::Recording<OpenCl>> detail::Builtin<OpenCl>::recording(const OpenCl::Device& device) {
  if (!device.shared().features.command_buffers) return nullptr;
  return std::make_shared<opencl::CommandBuffer>(device.info().id);
}

NNRT_FUNC void OpenCl::Device::define(std::string_view key, Function function) {
  context_->functions[std::string(key)] = std::move(function);
}

NNRT_FUNC void OpenCl::Device::flush() const {
  queue_->unflushed = 0;
  detail::opencl::check(clFlush(queue()()), "clFlush");
}

NNRT_FUNC void OpenCl::Device::finish() const { detail::opencl::check(clFinish(queue()()), "clFinish"); }

NNRT_FUNC void OpenCl::Device::wait_for(const Event& event) const {
  if (event() != nullptr)
    detail::opencl::check(clEnqueueBarrierWithWaitList(queue()(), 1, &event(), nullptr),
                          "clEnqueueBarrierWithWaitList");
}

NNRT_FUNC OpenCl::Event OpenCl::Device::record() const { return detail::opencl::mark(queue()); }

NNRT_FUNC std::vector<OpenCl::Event> OpenCl::Device::events_of(const std::function<void()>& enqueue) {
  std::vector<Event> events;
  const auto stop = [](Device* device) { device->events_ = nullptr; };
  const std::unique_ptr<Device, decltype(stop)> recording(this);
  events_ = &events;
  enqueue();
  return events;
}

NNRT_FUNC double OpenCl::Device::time_ms(const std::function<void()>& enqueue) {
  using detail::opencl::nanoseconds;
  finish();
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Event> events = events_of(enqueue);
  finish();
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  const bool stamped = context_->features.timestamps && (queue_->profiles || queue_->times_aside);
  if (events.empty() || !stamped) return elapsed.count();
  double total = 0;
  for (const Event& event : events)
    total += nanoseconds(event, CL_PROFILING_COMMAND_END) - nanoseconds(event, CL_PROFILING_COMMAND_START);
  return total / 1e6;
}

NNRT_FUNC void OpenCl::Device::launch(const cl::Kernel& kernel, const std::size_t* items,
                                      const std::size_t* group) const {
  using namespace detail::opencl;
  if (recorder_ != nullptr) return recorder_->add(kernel, items, group);
  cl_event* done = events_ != nullptr ? &events_->emplace_back()() : nullptr;
  if (done == nullptr || !queue_->times_aside) {
    check(clEnqueueNDRangeKernel(queue()(), kernel(), 3, nullptr, items, group, 0, nullptr, done),
          "clEnqueueNDRangeKernel");
    const int period = context_->features.launches_per_flush;
    if (period > 0 && ++queue_->unflushed >= period) flush();
    return;
  }
  // The kernel runs on a queue that profiles, and two events keep it in its place among the work of this one.
  const std::scoped_lock lock(queue_->mutex);
  if (queue_->timed() == nullptr) queue_->timed = make_queue(context()(), info().id, true);
  const Event before = record();
  check(clEnqueueNDRangeKernel(queue_->timed(), kernel(), 3, nullptr, items, group, 1, &before(), done),
        "clEnqueueNDRangeKernel");
  check(clFlush(queue_->timed()), "clFlush");
  wait_for(events_->back());
}

NNRT_FUNC std::int64_t OpenCl::Device::max_allocation() const { return info().max_allocation; }

NNRT_FUNC OpenCl::Buffer OpenCl::Device::allocate(std::int64_t bytes) const {
  return detail::opencl::make_buffer(context()(), bytes);
}

NNRT_FUNC void OpenCl::Device::write(const Address<OpenCl>& to, std::span<const std::byte> from) const {
  queue_->staging.write(to.buffer(), detail::host_size(to.offset), from);
}

NNRT_FUNC void OpenCl::Device::read(const Address<OpenCl>& from, std::span<std::byte> to) const {
  queue_->staging.read(from.buffer(), detail::host_size(from.offset), to);
}

NNRT_FUNC OpenCl::Event OpenCl::Device::write_async(const Address<OpenCl>& to, std::span<const std::byte> from,
                                                    const Event& after) const {
  const std::scoped_lock lock(queue_->mutex);
  if (queue_->uploads() == nullptr) queue_->uploads = detail::opencl::make_queue(context()(), info().id, false);
  Event done;
  const cl_uint waits = after() != nullptr ? 1 : 0;
  detail::opencl::check(clEnqueueWriteBuffer(queue_->uploads(), to.buffer(), CL_FALSE, detail::host_size(to.offset),
                                             from.size(), from.data(), waits, waits > 0 ? &after() : nullptr, &done()),
                        "clEnqueueWriteBuffer");
  detail::opencl::check(clFlush(queue_->uploads()), "clFlush");
  return done;
}

NNRT_FUNC void OpenCl::Device::copy(const Address<OpenCl>& from, const Address<OpenCl>& to, std::int64_t bytes) const {
  detail::opencl::check(
      clEnqueueCopyBuffer(queue()(), from.buffer(), to.buffer(), detail::host_size(from.offset),
                          detail::host_size(to.offset), detail::host_size(bytes), 0, nullptr, nullptr),
      "clEnqueueCopyBuffer");
}

NNRT_FUNC std::byte* OpenCl::Device::map(const Address<OpenCl>& at, std::int64_t bytes, Access access) const {
  const cl_map_flags flags = access == Access::read    ? CL_MAP_READ
                             : access == Access::write ? CL_MAP_WRITE_INVALIDATE_REGION
                                                       : CL_MAP_READ | CL_MAP_WRITE;
  return detail::opencl::create<std::byte*>("clEnqueueMapBuffer", clEnqueueMapBuffer, queue()(), at.buffer(),
                                            cl_bool{CL_TRUE}, flags, detail::host_size(at.offset),
                                            detail::host_size(bytes), 0U, nullptr, nullptr);
}

NNRT_FUNC void OpenCl::Device::unmap(const Address<OpenCl>& at, std::byte* memory) const noexcept {
  clEnqueueUnmapMemObject(queue()(), at.buffer(), memory, 0, nullptr, nullptr);
  clFinish(queue()());
}

NNRT_FUNC MemorySource OpenCl::Device::import_sources() const { return detail::opencl::import_sources(info()); }

NNRT_FUNC Message OpenCl::Device::import_refusal(const HostMemory& memory, std::int64_t bytes) const {
  return detail::opencl::refuse_import(info(), memory, bytes);
}

NNRT_FUNC Message OpenCl::Device::import_refusal(const DmaBuf& memory, std::int64_t bytes) const {
  return detail::opencl::refuse_import(info(), memory, bytes);
}

NNRT_FUNC Message OpenCl::Device::import_refusal(const Address<OpenCl>& at, std::int64_t bytes) const {
  using namespace detail::opencl;
  if (at.buffer() == nullptr) return Message::of("the buffer is null");
  const auto ask = [&]<class T>(T, cl_mem_info what) { return query<T>(clGetMemObjectInfo, at.buffer(), what); };
  if (ask(cl_mem_object_type{}, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
    return Message::of("it is an image, not a buffer");
  if (ask(cl_context{}, CL_MEM_CONTEXT) != context()()) return Message::of("the buffer belongs to another context");
  if (at.offset < 0 || at.offset % vector_alignment != 0)
    return Message::of("the offset is not aligned to ", vector_alignment, " bytes");
  return check_room(static_cast<std::int64_t>(ask(std::size_t{}, CL_MEM_SIZE)) - at.offset, bytes);
}

NNRT_FUNC Address<OpenCl> OpenCl::Device::import(const HostMemory& memory) const {
  return {detail::opencl::import(context()(), info(), memory)};
}

NNRT_FUNC Address<OpenCl> OpenCl::Device::import(const DmaBuf& memory) const {
  return {detail::opencl::import(context()(), info(), memory)};
}

NNRT_FUNC Address<OpenCl> OpenCl::Device::import(const Address<OpenCl>& at) { return at; }

}  // namespace nnrt
