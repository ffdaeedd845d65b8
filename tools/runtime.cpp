#include "runtime.hpp"

#include <algorithm>
#include <vector>

namespace nnrt::tools {

#ifdef NNRT_WITH_OPENCL
namespace {

OpenCl::Options opencl_options(const Request& request) {
  OpenCl::Options options;
  options.device = request.device;
  options.cache_dir = request.cache_dir;
  options.tf32x3 = !request.no_tf32x3;
  options.tune = request.tune == "rapid"        ? Tune::rapid
                 : request.tune == "normal"     ? Tune::normal
                 : request.tune == "exhaustive" ? Tune::exhaustive
                                                : Tune::none;
  return options;
}

}  // namespace
#endif

AnyRuntime open_runtime(const Request& request, [[maybe_unused]] void (*progress)(std::string_view)) {
  AllBackends::Options options;
  std::get<Cpu::Options>(options).threads = request.threads;
  std::get<Cpu::Options>(options).instruction_set = request.instruction_set;
  std::vector<std::string> order = request.backends;
#ifdef NNRT_WITH_OPENCL
  std::get<OpenCl::Options>(options) = opencl_options(request);
  if (progress != nullptr) std::get<OpenCl::Options>(options).progress = progress;
  if (order.empty() && (!request.device.empty() || std::ranges::any_of(OpenCl::devices(), &OpenCl::DeviceInfo::gpu))) {
    order = {"opencl", "cpu"};
  }
#endif
  if (order.empty()) order = {"cpu"};
#ifdef NNRT_WITH_GLES
  std::get<Gles::Options>(options).cache_dir = request.cache_dir;
  if (order.front() == Gles::name) std::get<Gles::Options>(options).device = request.device;
#endif
  AnyRuntime runtime = AllBackends::runtime(order, options);
  if (!runtime.missing().empty() && !request.device.empty()) throw Error(ErrorCode::no_device, runtime.missing());
  return runtime;
}

LoadOptions load_options(const Request& request) {
  LoadOptions options;
  options.precision = request.precision == "fp16" ? Precision::fp16 : Precision::fp32;
  if (request.no_fuse) options.passes = Passes::none();
  for (const std::string& pair : request.states) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos)
      throw Error(ErrorCode::invalid_argument, "a state is INPUT=OUTPUT, not '", pair, "'");
    options.states[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return options;
}

std::string device_name(const AnyRuntime& runtime) {
  std::string name;
  AllBackends::for_each([&]<class B>() {
    if (runtime.order().front() == B::name) name = runtime.device<B>().name();
  });
  return name;
}

}  // namespace nnrt::tools
