#pragma once

// Makes the OpenCL driver of the tests act as that of another device: opencl_calls.cpp answers the library's questions
// from here, and refuses what such a device would refuse.

#include <atomic>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/backends/opencl/device/api.hpp"

namespace nnrt::test {

/// The bytes that stand in for the driver's answers to clGetDeviceInfo. An empty answer makes the call fail.
struct DeviceAnswers : std::map<cl_device_info, std::string> {
  DeviceAnswers& say(cl_device_info what, const auto& value) {
    (*this)[what].assign(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
};

/// In force while it exists. Only runtimes that are made meanwhile may be used.
struct PretendedDriver {
  static inline std::atomic<PretendedDriver*> current = nullptr;

  PretendedDriver() { current = this; }
  PretendedDriver(const PretendedDriver&) = delete;
  PretendedDriver& operator=(const PretendedDriver&) = delete;
  ~PretendedDriver() { current = nullptr; }

  DeviceAnswers device;
  /// If not empty, the platform lists these devices. They answer questions, but cannot be opened.
  std::vector<DeviceAnswers> listed;
  std::size_t kernel_group = std::numeric_limits<std::size_t>::max();  ///< the work-group that any built kernel allows
  std::size_t allocation = std::numeric_limits<std::size_t>::max();
  /// Gives the text that the compiler sees in place of a program's own.
  std::function<std::string(std::string)> rewrite;

  std::atomic<int> profiling_queues = 0;  ///< made so far
  std::atomic<int> launches = 0;
  std::atomic<int> unflushed = 0;  ///< launches since the last flush or finish
  std::atomic<int> most_unflushed = 0;
};

}  // namespace nnrt::test
