#include <cmath>
#include <iostream>
#include <map>
#include <set>

#include "job.hpp"
#include "nnrt/model/network.hpp"

// `nnrt compare`: runs a model on two backends or in two precisions, and names the first value on which they differ.
//
// Making every layer an output stops fusion and keeps each value in f32, so that run has another plan than `nnrt run`
// has. The real plan is therefore run as well, and its outputs are compared too.

namespace nnrt::tools {

namespace {

/// The named values that depend on an input, in the model's order.
std::vector<std::string> layer_values(const Job& job) {
  const Network network = job.model.build({job.options.shapes, job.options.values});
  std::vector<std::string> names;
  std::set<NodeId> nodes;
  std::set<std::string_view> taken;
  for (const auto& [name, node] : network.graph.names()) {
    if (network.graph[node].constant || !nodes.insert(node).second || !taken.insert(network.graph.text(name)).second)
      continue;
    names.emplace_back(network.graph.text(name));
  }
  return names;
}

/// One run of `job` with the values called `names` as further outputs, after the model's own.
struct Run {
  AnyExecutor executor;

  Run(const Request& request, Job job, const std::vector<std::string>& names)
      : executor([&] {
          job.options.extra_outputs = names;
          job.options.precision = load_options(request).precision;
          return job.load(make_runtime(request));
        }()) {
    job.write_inputs(executor);
    executor.run();
  }
};

/// What is wrong with `got`; empty if nothing is.
std::string fault(const Tensor& got, const Tensor& wanted, double tolerance, bool halves) {
  using detail::largest_half;
  const std::vector<double> a = got.to<double>();
  const std::vector<double> b = wanted.to<double>();
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(b[i]) && !std::isnan(a[i]))
      return detail::text("element ", i, " is ", std::to_string(a[i]), ", not NaN");
    if (!std::isfinite(b[i])) continue;
    if (!std::isfinite(a[i]))
      return detail::text("it overflows: element ", i, " is ", std::to_string(a[i]), ", not ", std::to_string(b[i]));
    if (halves && got.dtype() == f32 && std::abs(b[i]) > largest_half && std::abs(b[i]) < 1e30) {
      return detail::text("it overflows: element ", i, " is ", std::to_string(b[i]), ", past the range of fp16");
    }
    error += (a[i] - b[i]) * (a[i] - b[i]);
    norm += b[i] * b[i];
  }
  if (std::sqrt(error) <= tolerance * std::sqrt(norm)) return {};
  return "its relative L2 error is " + std::to_string(std::sqrt(error / norm));
}

}  // namespace

int compare(const Request& request) {
  Request trusted = request;
  trusted.backends = request.against.empty() ? std::vector<std::string>{"cpu"} : request.against;
  trusted.precision = request.against_precision;
  const bool halves = request.precision == "fp16";
  const double tolerance = request.tolerance > 0                   ? request.tolerance
                           : halves || trusted.precision == "fp16" ? 2e-2
                                                                   : 1e-4;

  const Job job(request, false);
  const std::vector<std::string> names = layer_values(job);
  const Run ours(request, job, names);
  const Run theirs(trusted, job, names);
  const std::size_t own = job.model.outputs().size();
  for (std::size_t i = 0; i < own + names.size(); ++i) {
    const std::size_t index = (i + own) % (own + names.size());  // the layers first
    const AnyHandle value = ours.executor.output(index);
    const std::string cause = fault(value.read(), theirs.executor.output(index).read(), tolerance, halves);
    if (cause.empty()) continue;
    std::cout << detail::text("They first part at '", value.name(), "' ", value.dtype(), value.shape(), ": ", cause,
                              "\n");
    return 1;
  }
  const Run planned(request, job, {});
  for (std::size_t i = 0; i < own; ++i) {
    const AnyHandle value = planned.executor.output(i);
    const std::string cause = fault(value.read(), theirs.executor.output(i).read(), tolerance, halves);
    if (cause.empty()) continue;
    std::cout << detail::text("The layers agree one by one, but the plan that really runs differs at the output '",
                              value.name(), "' ", value.dtype(), value.shape(), ": ", cause, "\n");
    return 1;
  }
  std::cout << "All " << names.size() << " layers agree within " << tolerance << '\n';
  return 0;
}

}  // namespace nnrt::tools
