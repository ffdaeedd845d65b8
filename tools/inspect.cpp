#include <iostream>

#include "job.hpp"
#include "readers.hpp"
#include "report.hpp"

namespace nnrt::tools {

namespace {

std::string why_no_opencl() {
#ifdef NNRT_WITH_OPENCL
  return AllBackends::runtime({"opencl", "cpu"}).missing();
#else
  return "This program was built without that backend.";
#endif
}

}  // namespace

int list_devices(const Request& request) {
  if (request.check) return check_device(request);
  Json devices = Json::array();
#ifdef NNRT_WITH_OPENCL
  for (const OpenCl::DeviceInfo& device : OpenCl::devices()) {
    devices.push_back({{"index", devices.size()},
                       {"backend", "opencl"},
                       {"name", device.name},
                       {"gpu", device.gpu},
                       {"platform", device.platform},
                       {"driver", device.driver}});
  }
#endif
  const bool no_opencl = devices.empty();
#ifdef NNRT_WITH_GLES
  for (const Gles::DeviceInfo& device : Gles::devices())
    devices.push_back({{"backend", "gles"}, {"name", device.name}, {"gpu", device.gpu}, {"driver", device.driver}});
#endif
  devices.push_back({{"backend", "cpu"}, {"name", Cpu::Device().name()}, {"gpu", false}});
  if (request.json) {
    std::cout << dump(devices);
    return 0;
  }
  for (const Json& device : devices) {
    const auto field = [&](const char* key) { return device[key].get<std::string>(); };
    std::cout << (device.contains("index") ? device["index"].dump() : "-") << "  " << field("backend") << "  "
              << field("name");
    if (device.contains("platform")) std::cout << "  (" << field("platform") << ", driver " << field("driver") << ")";
    std::cout << '\n';
  }
  if (no_opencl) std::cout << "There is no OpenCL device. " << why_no_opencl() << '\n';
  return 0;
}

int inspect(const Request& request) {
  const std::vector<std::string> signatures = signatures_of(request.model, request.limits);
  const Job job(request, false);
  const AnyRuntime runtime = make_runtime(request);
  AnyExecutor executor = job.load(runtime);
  const std::vector<StepInfo> steps = executor.steps();
  int launches = 0;
  for (const StepInfo& step : steps) launches += step.kernel.launches;
  const auto ports = [](const std::vector<AnyHandle>& handles) {
    Json list = Json::array();
    for (const AnyHandle& port : handles) {
      const Shape shape = port.shape();
      list.push_back({{"name", port.name()},
                      {"dtype", name_of(port.dtype())},
                      {"shape", std::vector(shape.begin(), shape.end())}});
    }
    return list;
  };

  if (!request.dot.empty()) write_text(request.dot, steps_as_dot(steps));
  if (request.json) {
    std::cout << dump({{"device", device_name(runtime)},
                       {"signatures", signatures},
                       {"inputs", ports(executor.inputs())},
                       {"outputs", ports(executor.outputs())},
                       {"steps", steps_as_json(steps)},
                       {"launches", launches},
                       {"arena_bytes", executor.arena_bytes()},
                       {"live_bytes", executor.live_bytes()}});
    return 0;
  }
  for (const std::string& key : signatures) std::cout << "signature '" << key << "'\n";
  for (const AnyHandle& port : executor.inputs())
    std::cout << detail::text("input  '", port.name(), "' ", port.dtype(), port.shape(), "\n");
  for (const AnyHandle& port : executor.outputs())
    std::cout << detail::text("output '", port.name(), "' ", port.dtype(), port.shape(), "\n");
  std::cout << steps_as_table(steps) << steps.size() << " steps and " << launches << " launches on "
            << device_name(runtime) << "; the arena is " << executor.arena_bytes() << " bytes, of which at most "
            << executor.live_bytes() << " are alive at once\n";
  return 0;
}

}  // namespace nnrt::tools
