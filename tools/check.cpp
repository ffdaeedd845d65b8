// `nnrt devices --check`: runs each family of kernels on one OpenCL device, compares it with the plain loops, and times
// it beside the device's own ceilings. docs/devices.md describes the report.

#include "request.hpp"

#ifdef NNRT_WITH_OPENCL

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>
#include <iostream>
#include <limits>

#include "check_cases.hpp"
#include "job.hpp"
#include "nnrt/backends/opencl/device/features.hpp"
#include "nnrt/model/evaluate.hpp"
#include "report.hpp"

namespace nnrt::tools {

namespace {

constexpr int check_report_version = 1;
constexpr double busy_seconds = 2e-3;  ///< work that lasts this long hides the cost of its launch

/// The seconds of one run. Runs are enqueued in a row, and more of them until that lasts long enough to time.
double seconds_per_run(AnyExecutor& executor) {
  constexpr double enough_seconds = 0.02;
  executor.run();
  for (int runs = 1;; runs *= 4) {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < runs; ++run) executor.enqueue();
    executor.wait();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (seconds >= enough_seconds || runs >= 1024) return seconds / runs;
  }
}

/// What the device reaches on the simplest kernels.
struct Ceilings {
  double operations_per_second;  ///< float multiplications and additions
  double bytes_per_second;       ///< read and written
  double launch_seconds;

  /// The time that is left if only the tighter of the first two counts.
  double least_seconds(const std::vector<StepInfo>& steps) const {
    double total = 0;
    for (const StepInfo& step : steps)
      total += std::max(step.operations / operations_per_second, step.bytes / bytes_per_second);
    return total;
  }
};

Ceilings measure_ceilings(const AnyRuntime& runtime) {
  OpenCl::Device device = runtime.device<OpenCl>();
  // Each work-item takes one vector: the native one on a CPU, and four floats on a GPU.
  const std::int64_t lanes = std::clamp<std::int64_t>(device.info().float_lanes, 4, 16);
  const auto define = [&](const char* name, const char* body) {
    const std::string source = detail::text("typedef float", lanes, " Vector;\nvoid ", name,
                                            "(global const float* x, global float* y, int count, float8 given) {\n"
                                            "  Vector v = ((global const Vector*)x)[get_global_id(0)];\n",
                                            body, "  ((global Vector*)y)[get_global_id(0)] = v;\n}\n");
    device.define(name, {name, source, [=](const Task& task) { return task.output.shape.elements() / lanes; }});
  };
  define("copy_vector", "");
  constexpr double operations_per_float = 2 * 8 * 256;
  define("multiply_add", R"(
      Vector a = v + 1, b = v + 2, c = v + 3, d = v + 4, e = v + 5, f = v + 6, g = v + 7;
      const Vector k = given.s0;
      for (int i = 0; i < 256; ++i) {
        a = a * k + k, b = b * k + k, c = c * k + k, d = d * k + k;
        e = e * k + k, f = f * k + k, g = g * k + k, v = v * k + k;
      }
      v += a + b + c + d + e + f + g;
  )");
  const auto seconds = [&](const char* name, std::int64_t count) {
    Graph graph;
    const Value x = graph.input("x", f32, {count});
    graph.output("y", custom(name, {x}, x.type(), {0.5F}));
    AnyExecutor executor = runtime.load(graph);
    executor.input(0).write(Tensor(f32, {count}));
    return seconds_per_run(executor);
  };
  // The floats that a kernel gets through in a second, once there are enough to keep the device busy.
  const auto rate = [&](const char* name) {
    const std::int64_t most = std::min<std::int64_t>(device.max_allocation() / 4, 1 << 26);
    for (std::int64_t count = 256;; count *= 4) {
      const double taken = seconds(name, count);
      if (taken >= 2 * busy_seconds || 4 * count > most) return static_cast<double>(count) / taken;
    }
  };
  return {operations_per_float * rate("multiply_add"), 8 * rate("copy_vector"), seconds("copy_vector", lanes)};
}

/// The largest difference, over the largest expected magnitude. `got` holds `wanted` once for each entry of its batch.
double relative_error(const Tensor& got, const Tensor& wanted) {
  const std::vector<double> values = got.to<double>();
  const std::vector<double> expected = wanted.to<double>();
  double worst = 0;
  double scale = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) return std::numeric_limits<double>::infinity();
    worst = std::max(worst, std::abs(values[i] - expected[i % expected.size()]));
    scale = std::max(scale, std::abs(expected[i % expected.size()]));
  }
  return worst / scale;
}

/// The words of a variant's name without its sizes, such as "blocked-half" for "blocked-64x32x4-4x8-half".
std::string variant_family(std::string_view variant) {
  std::string family;
  for (std::size_t start = 0; start < variant.size();) {
    const std::string_view word = variant.substr(start, variant.find('-', start) - start);
    const bool size = word != "tf32x3" && std::ranges::any_of(word, [](unsigned char c) { return std::isdigit(c); });
    if (!size) family += detail::text(family.empty() ? "" : "-", word);
    start += word.size() + 1;
  }
  return family;
}

class DeviceCheck {
 public:
  explicit DeviceCheck(const Request& request) : runtime_(open(request)), ceilings_(measure_ceilings(runtime_)) {}
  DeviceCheck(const DeviceCheck&) = delete;
  DeviceCheck& operator=(const DeviceCheck&) = delete;

  Json report() {
    const OpenCl::DeviceInfo& info = runtime_.device<OpenCl>().info();
    const detail::opencl::Features features = detail::opencl::features_of(info);
    Json kernels = Json::array();
    for (const CheckCase& one : check_cases()) check(one, kernels);
    return {{"version", check_report_version},
            {"nnrt", NNRT_VERSION},
            {"passed", std::ranges::all_of(kernels, [](const Json& kernel) { return kernel["passed"] == true; })},
            {"device",
             {{"name", info.name},
              {"version", features.version},
              {"driver", info.driver},
              {"platform", info.platform},
              {"platform_version", features.platform_version},
              {"gpu", info.gpu},
              {"compute_units", info.compute_units},
              {"max_group", info.max_group},
              {"local_bytes", info.local_bytes},
              {"max_allocation", info.max_allocation},
              {"extensions", info.extensions}}},
            {"ceilings",
             {{"gflops", ceilings_.operations_per_second / 1e9},
              {"gbytes_per_second", ceilings_.bytes_per_second / 1e9},
              {"launch_microseconds", ceilings_.launch_seconds * 1e6}}},
            {"kernels", kernels}};
  }

 private:
  /// A runtime that takes the cheapest variant of `wanted_`, and notes the families that a layer is offered.
  AnyRuntime open(const Request& request) {
    AllBackends::Options options;
    std::get<OpenCl::Options>(options) = {
        .device = request.device,
        .cache_dir = request.cache_dir,
        .choose = [this](std::string_view problem, std::span<const std::string> variants) -> std::size_t {
          if (problem_.empty()) problem_ = problem;
          if (problem != problem_) return 0;  // a part of the layer
          for (const std::string& variant : variants) {
            if (std::ranges::count(offered_, variant_family(variant)) == 0) offered_.push_back(variant_family(variant));
          }
          return static_cast<std::size_t>(std::ranges::find(variants, wanted_, variant_family) - variants.begin());
        }};
    return AllBackends::runtime({"opencl"}, options);
  }

  /// A batch that would keep the device busy if the layer ran at the ceilings.
  std::int64_t batch_for(const CheckCase& one) const {
    constexpr double most = 256;
    if (!one.batches) return 1;
    const double least = ceilings_.least_seconds(cpu_.load(one.network(1)).steps());
    return static_cast<std::int64_t>(std::clamp(busy_seconds / 4 / least, 1.0, most));
  }

  /// Adds a result for the layer's default kernels, and one for each other family that it is offered.
  void check(const CheckCase& one, Json& results) {
    const Tensor x = random_input(one.input);
    const Network small = one.plain_network();
    const Tensor wanted = detail::evaluate(small.graph, small.weights, small.graph.outputs()[0].node, {{"x", x}});
    const Network network = one.network(batch_for(one));
    offered_.clear();
    problem_.clear();
    for (std::size_t i = 0; i == 0 || i < offered_.size(); ++i) {
      wanted_ = i == 0 ? "" : offered_[i];
      Json result{{"layer", one.name}, {"type", name_of(one.input.dtype)}, {"default", i == 0}, {"passed", false}};
      try {
        measure(network, one.precision(), x, wanted, result);
      } catch (const Error& error) {
        result["failure"] = error.what();
      }
      result["family"] = offered_.empty() ? "" : offered_[i];
      std::cerr << (result["passed"] == true ? "pass  " : "FAIL  ") << one.name << ' ' << name_of(one.input.dtype)
                << "  " << result.value("kernels", result.value("failure", "")) << '\n';
      results.push_back(std::move(result));
    }
  }

  /// Runs a network on copies of `x`, and fills in `result`.
  void measure(const Network& network, Precision precision, const Tensor& x, const Tensor& wanted, Json& result) const {
    AnyExecutor executor = runtime_.load(network, {.precision = precision});
    Tensor batch(x.dtype(), executor.input(0).shape());
    for (auto to = batch.bytes().begin(); to != batch.bytes().end();) to = std::ranges::copy(x.bytes(), to).out;
    executor.input(0).write(batch);
    const double seconds = seconds_per_run(executor);
    // Later runs may be replayed from a command buffer, so the first one's result must not be what is checked.
    executor.output(0).write(Tensor(wanted.dtype(), executor.output(0).shape()));
    executor.run();
    const double error = relative_error(executor.output(0).read(), wanted);
    const double tolerance = !is_float(wanted.dtype()) ? 0 : precision == Precision::fp16 ? 4e-3 : 2e-5;

    const std::vector<StepInfo> steps = executor.steps();
    std::string kernels;
    for (const StepInfo& step : steps) kernels += detail::text(kernels.empty() ? "" : "; ", step.kernel.kernel);
    result.update({{"passed", error <= tolerance},
                   {"error", error},
                   {"tolerance", tolerance},
                   {"batch", batch.shape()[0]},
                   {"kernels", kernels},
                   {"microseconds", seconds * 1e6},
                   {"share_of_ceiling", ceilings_.least_seconds(steps) / seconds}});
  }

  std::string problem_;               ///< the first that the present layer asked about
  std::vector<std::string> offered_;  ///< the families of its variants, the default first
  std::string wanted_;
  AnyRuntime runtime_;
  AnyRuntime cpu_ = AllBackends::runtime({"cpu"});  ///< only counts a layer's operations and bytes
  Ceilings ceilings_;
};

}  // namespace

int check_device(const Request& request) {
  const Json report = DeviceCheck(request).report();
  std::cout << dump(report);
  return report["passed"] == true ? 0 : 1;
}

}  // namespace nnrt::tools

#else

#include "nnrt/core/error.hpp"

int nnrt::tools::check_device(const Request&) {
  throw Error(ErrorCode::no_device, "--check needs an OpenCL device, and this program was built without that backend");
}

#endif
