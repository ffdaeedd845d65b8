#include <algorithm>
#include <chrono>
#include <iostream>
#include <optional>
#include <vector>

#include "job.hpp"
#include "progress.hpp"
#include "report.hpp"

namespace nnrt::tools {

namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// The times of `runs` calls, in order of size.
template <class F>
std::vector<double> sorted_times(int runs, F f) {
  std::vector<double> times;
  for (int run = 0; run < runs; ++run) {
    const auto start = Clock::now();
    f();
    times.push_back(milliseconds_since(start));
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

int bench(const Request& request) {
  const AnyRuntime runtime = make_runtime(request);
  const auto opened = Clock::now();
  Job job(request, false);
  AnyExecutor executor = job.load(runtime);
  std::vector<Tensor> outputs;
  for (const AnyHandle& output : executor.outputs()) outputs.emplace_back(output.dtype(), output.shape());
  const auto host_to_host = [&] {
    job.write_inputs(executor);
    executor.enqueue();
    for (std::size_t i = 0; i < outputs.size(); ++i) executor.outputs()[i].read(outputs[i]);
  };
  std::optional<Progress> progress("running");
  host_to_host();
  const double load_ms = milliseconds_since(opened);

  // A tenth of a second brings a GPU up to its working clock.
  int warm_runs = 0;
  const auto warming = Clock::now();
  for (; warm_runs < 2 || milliseconds_since(warming) < 100; ++warm_runs) executor.run();
  const int runs = request.runs > 0
                       ? request.runs
                       : std::clamp(static_cast<int>(500 * warm_runs / milliseconds_since(warming)), 5, 1000);
  const std::vector<double> resident = sorted_times(runs, [&] { executor.run(); });
  const std::vector<double> whole = sorted_times(runs, host_to_host);

  Json result{{"device", device_name(runtime)},
              {"runs", runs},
              {"load_ms", load_ms},
              {"median_ms", whole[whole.size() / 2]},
              {"p99_ms", whole[(whole.size() * 99 + 99) / 100 - 1]},
              {"resident_ms", resident[resident.size() / 2]},
              {"resident_min_ms", resident.front()}};
  std::vector<StepInfo> steps;
  if (request.profile || !request.trace.empty()) steps = executor.profile(std::min(runs, 20));
  progress.reset();
  if (!request.trace.empty()) write_text(request.trace, steps_as_trace(steps));
  if (request.json) {
    if (request.profile) result["steps"] = steps_as_json(steps);
    std::cout << dump(result);
    return 0;
  }
  if (request.profile) std::cout << steps_as_table(steps);
  const auto ms = [&](const char* key) { return result[key].get<double>(); };
  std::cout.precision(4);
  std::cout << device_name(runtime) << ", " << runs << " runs\n"
            << "load to first result  " << load_ms << " ms\n"
            << "host to host          " << ms("median_ms") << " ms median, " << ms("p99_ms") << " ms p99\n"
            << "inputs on the device  " << ms("resident_ms") << " ms median\n";
  return 0;
}

}  // namespace nnrt::tools
