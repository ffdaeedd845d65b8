#pragma once

// Replays a network's launches through cl_khr_command_buffer.

#include <cstddef>
#include <functional>

#include "nnrt/backends/opencl/interface.hpp"
#include "nnrt/memory/recording.hpp"

namespace nnrt::detail::opencl {

/// The first run on some addresses is launched as usual, since a caller may import other memory for each run. The
/// second is recorded. Whenever the driver refuses to record or to replay, the kernels are launched one by one.
class CommandBuffer final : public Recording<OpenCl> {
 public:
  explicit CommandBuffer(cl_device_id device) {
    const auto platform = query<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    const auto find = [&]<class Function>(Function& function, const char* name) {
      function = reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(platform, name));
      refused_ = refused_ || function == nullptr;
    };
    find(create_, "clCreateCommandBufferKHR");
    find(add_kernel_, "clCommandNDRangeKernelKHR");
    find(finalize_, "clFinalizeCommandBufferKHR");
    find(enqueue_, "clEnqueueCommandBufferKHR");
    find(release_, "clReleaseCommandBufferKHR");
  }
  CommandBuffer(const CommandBuffer&) = delete;
  CommandBuffer& operator=(const CommandBuffer&) = delete;
  ~CommandBuffer() override { forget(); }

  void enqueue(OpenCl::Device& device, const std::function<void()>& launches) override {
    if (handle_ == nullptr && has_run_ && !refused_) record(device, launches);
    has_run_ = true;
    // Most drivers refuse a command buffer while its last run is still pending.
    if (handle_ == nullptr || enqueue_(0, nullptr, handle_, 0, nullptr, nullptr) != CL_SUCCESS) launches();
  }

  void forget() noexcept override {
    if (handle_ != nullptr) release_(handle_);
    handle_ = nullptr;
    has_run_ = false;
  }

  /// Takes the place of a launch while recording. Each kernel waits for the one before it.
  void add(const cl::Kernel& kernel, const std::size_t* items, const std::size_t* group) {
    const cl_uint before = last_;
    const cl_uint waits = kernels_++ > 0 ? 1 : 0;
    refused_ = refused_ || add_kernel_(handle_, nullptr, nullptr, kernel(), 3, nullptr, items, group, waits,
                                       waits > 0 ? &before : nullptr, &last_, nullptr) != CL_SUCCESS;
  }

 private:
  void record(OpenCl::Device& device, const std::function<void()>& launches) {
    handle_ = create_(1, &device.queue()(), nullptr, nullptr);
    refused_ = handle_ == nullptr;
    kernels_ = 0;
    if (!refused_) Devices::divert(device, *this, launches);
    refused_ = refused_ || finalize_(handle_) != CL_SUCCESS;
    if (refused_) forget();
  }

  // The extension is provisional, so OpenCL's headers may lack or hide it. These are alike in all its versions.
  using Handle = void*;
  Handle(CL_API_CALL* create_)(cl_uint, const cl_command_queue*, const cl_ulong*, cl_int*) = nullptr;
  cl_int(CL_API_CALL* add_kernel_)(Handle, cl_command_queue, const cl_ulong*, cl_kernel, cl_uint, const std::size_t*,
                                   const std::size_t*, const std::size_t*, cl_uint, const cl_uint*, cl_uint*,
                                   void*) = nullptr;
  cl_int(CL_API_CALL* finalize_)(Handle) = nullptr;
  cl_int(CL_API_CALL* enqueue_)(cl_uint, cl_command_queue*, Handle, cl_uint, const cl_event*, cl_event*) = nullptr;
  cl_int(CL_API_CALL* release_)(Handle) = nullptr;

  Handle handle_ = nullptr;
  bool has_run_ = false;  ///< on the present addresses
  bool refused_ = false;
  int kernels_ = 0;
  cl_uint last_ = 0;  ///< the sync point of the last kernel
};

}  // namespace nnrt::detail::opencl
