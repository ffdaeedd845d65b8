#include <algorithm>
#include <chrono>
#include <iostream>
#include <optional>
#include <utility>
#include <vector>

#include "job.hpp"
#include "nnrt/generation/generator.hpp"
#include "nnrt/io/npy.hpp"
#include "progress.hpp"
#include "report.hpp"

namespace nnrt::tools {

namespace {

using Clock = std::chrono::steady_clock;

/// The milliseconds since `mark`, which then moves to now.
double lap(Clock::time_point& mark) {
  const Clock::time_point before = std::exchange(mark, Clock::now());
  return std::chrono::duration<double, std::milli>(mark - before).count();
}

}  // namespace

int generate(const Request& request) {
  // The prompt is the file without a name, and any others are the decoder's own inputs.
  Request own_inputs = request;
  const auto is_prompt = [](const std::string& file) {
    return file.starts_with("input_ids=") || file.find('=') == std::string::npos || std::filesystem::exists(file);
  };
  if (std::erase_if(own_inputs.inputs, is_prompt) != 1)
    throw Error(ErrorCode::invalid_argument, "give one prompt with --input IDS.npy, and any other input as NAME=FILE");
  const std::string file = *std::ranges::find_if(request.inputs, is_prompt);
  const Tensor prompt = read_npy(file.starts_with("input_ids=") ? file.substr(10) : file, request.limits);
  if (is_float(prompt.dtype()) || prompt.elements() == 0 || prompt.shape().empty() ||
      prompt.shape()[-1] != prompt.elements()) {
    throw Error(ErrorCode::invalid_argument, "the prompt must be integers [1, n] with n above 0, not ", prompt.type());
  }

  const AnyRuntime runtime = make_runtime(request);
  Clock::time_point mark = Clock::now();
  const Job job(own_inputs, false);
  constexpr std::int64_t most_room = 8192;  // for new tokens, unless a context is asked for
  const std::int64_t context =
      request.context > 0 ? request.context : prompt.elements() + std::min(request.max_new_tokens, most_room);
  std::optional<Progress> progress("packing weights and building kernels");
  Generator generator(runtime, job.model, {context, job.options.precision, job.options.passes});
  generator.start(job.inputs);
  progress.reset();
  const double load_ms = lap(mark);
  generator.start(job.inputs);  // again, since the work on a decoder's own inputs belongs to the prompt's time
  if (!generator.fallback_reason().empty())
    std::cerr << "nnrt: each token is planned anew, because " << generator.fallback_reason() << '\n';

  progress.emplace("reading the prompt");
  generator.append(prompt.to<std::int64_t>());
  const Sampling sampling{request.temperature, request.top_k, request.top_p, request.seed};
  std::vector<std::int64_t> tokens;
  std::vector<double> times;
  while (std::ssize(tokens) < request.max_new_tokens &&
         (tokens.empty() || std::ranges::count(request.end_tokens, tokens.back()) == 0)) {
    tokens.push_back(generator.next(sampling));
    times.push_back(lap(mark));
    progress.reset();
    if (!request.json) std::cout << (tokens.size() > 1 ? " " : "") << tokens.back() << std::flush;
  }

  const double prefill_ms = times.empty() ? 0 : times[0];
  if (!times.empty()) times.erase(times.begin());
  std::ranges::sort(times);
  const double ms_per_token = times.empty() ? 0 : times[times.size() / 2];
  const std::vector<StepInfo> steps = request.profile ? generator.profile() : std::vector<StepInfo>();
  if (request.json) {
    Json report{{"device", device_name(runtime)},
                {"tokens", tokens},
                {"load_ms", load_ms},
                {"prefill_ms", prefill_ms},
                {"ms_per_token", ms_per_token},
                {"in_place", generator.fallback_reason().empty()}};
    if (request.profile) report["steps"] = steps_as_json(steps);
    std::cout << dump(report);
    return 0;
  }
  std::cout << '\n';
  if (request.profile) std::cout << steps_as_table(steps);
  return 0;
}

}  // namespace nnrt::tools
