#pragma once

// `OpenCl`, the policy class that selects this backend, with its options. Its device is in interface.hpp.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nnrt/backends/opencl/hardware.hpp"
#include "nnrt/core/build.hpp"
#include "nnrt/runtime/builtin.hpp"

namespace nnrt {

/// How many kernel variants a load measures, for each problem that has no stored result: 0, 4, 12 or all.
enum class Tune : std::uint8_t { none, rapid, normal, exhaustive };

/// The backend for any device with OpenCL 1.2.
struct NNRT_BUILD_TAG OpenCl {
  static constexpr std::string_view name = "opencl";
  static constexpr Capabilities capabilities{.views = true, .half_storage = true, .alignment = 128};

  using Buffer = cl::Buffer;
  using Event = cl::Event;
  using DeviceInfo = OpenClDeviceInfo;

  struct Options {
    /// An index into `devices()`, or part of a name. By default the best GPU, or else any device.
    std::string device = {};
    /// Your own in-order queue. Its context and device are then used, and all work goes through it.
    cl::CommandQueue queue = {};
    /// Where compiled programs and tuning results are kept. By default nothing is written.
    std::filesystem::path cache_dir = {};
    /// Compiled programs from `Device::export_programs`. Those for another device or driver are ignored.
    std::vector<std::byte> programs = {};
    Tune tune = Tune::none;
    /// Called with a line of text for each variant that the tuner measures or rejects.
    std::function<void(std::string_view)> progress = {};
    /// Overrides the detected kind of device when kernels are chosen.
    std::optional<DeviceFamily> family = {};
    /// Returns the index of the kernel variant to use for a problem, in place of the tuning file and the tuner. The
    /// variants are sorted by estimated cost, so the first is the built-in choice.
    std::function<std::size_t(std::string_view problem, std::span<const std::string> variants)> choose = {};
    /// Lets a Hopper GPU compute long fp32 products as three TF32 products, which is faster and no less accurate. Their
    /// weights then take twice the memory.
    bool tf32x3 = true;
  };

  /// The code of a custom operator. `source` defines a function `name`, which each work-item calls with a pointer to
  /// each input, one to the output, the number of output elements as an int, and the attributes as a float8.
  struct Function {
    std::string name;
    std::string source;
    /// The number of work-items; by default one for each output element.
    std::function<std::int64_t(const Task&)> items = {};
    /// The work-items in a work-group; by default the driver's choice.
    std::int64_t group = 0;
  };

  class Device;

  /// Every device of every platform.
  static std::vector<DeviceInfo> devices() { return detail::opencl::all_devices(); }
};

}  // namespace nnrt
