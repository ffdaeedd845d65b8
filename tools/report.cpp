#include "report.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace nnrt::tools {

namespace {

std::string title(const StepInfo& step) { return step.fused.empty() ? step.op : step.op + " + " + step.fused; }

/// Billions a second.
double rate(double count, const StepInfo& step) { return step.milliseconds > 0 ? count / step.milliseconds / 1e6 : 0; }

std::string on_one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' '; }, ' ');
  return text;
}

std::string dot_escaped(const std::string& text) {
  std::string escaped;
  for (const char c : on_one_line(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c == '&' ? "&amp;" : std::string(1, c);
  }
  return escaped;
}

}  // namespace

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json steps_as_json(std::span<const StepInfo> steps) {
  Json list = Json::array();
  for (const StepInfo& step : steps) {
    Json entry{{"op", step.op},
               {"backend", step.backend},
               {"layer", step.layer},
               {"fused", step.fused},
               {"output", detail::text(step.output)},
               {"kernel", step.kernel.kernel},
               {"launches", step.kernel.launches}};
    if (!step.refusals.empty()) entry["refusals"] = step.refusals;
    if (step.milliseconds > 0) {
      entry.update(
          {{"ms", step.milliseconds}, {"gflops", rate(step.operations, step)}, {"gbps", rate(step.bytes, step)}});
    }
    list.push_back(std::move(entry));
  }
  return list;
}

std::string steps_as_table(std::span<const StepInfo> steps) {
  const bool timed = std::ranges::any_of(steps, [](const StepInfo& step) { return step.milliseconds > 0; });
  std::ostringstream table;
  table << std::fixed << "step " << (timed ? "       us  GFLOP/s    GB/s " : "")
        << " backend  output                   operator, layer, kernel\n";
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const StepInfo& step = steps[i];
    table << std::right << std::setw(4) << i << ' ';
    if (timed) {
      table << std::setprecision(1) << std::setw(9) << step.milliseconds * 1000 << std::setprecision(0) << std::setw(9)
            << rate(step.operations, step) << std::setw(8) << rate(step.bytes, step) << ' ';
    }
    table << ' ' << std::left << std::setw(9) << step.backend << std::setw(24) << detail::text(step.output) << ' '
          << title(step) << "  '" << on_one_line(step.layer) << "'  " << step.kernel.kernel;
    table << (step.refusals.empty() ? "" : "  (refused by " + step.refusals + ")") << '\n';
  }
  return table.str();
}

std::string steps_as_trace(std::span<const StepInfo> steps) {
  const Json details = steps_as_json(steps);
  Json events = Json::array();
  double microseconds = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const double duration = steps[i].milliseconds * 1000;
    events.push_back({{"name", steps[i].layer.empty() ? steps[i].op : steps[i].layer},
                      {"cat", steps[i].backend},
                      {"ph", "X"},
                      {"ts", microseconds},
                      {"dur", duration},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", details[i]}});
    microseconds += duration;
  }
  return dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

std::string steps_as_dot(std::span<const StepInfo> steps) {
  std::ostringstream dot;
  dot << "digraph network {\n  node [shape=box];\n";
  for (std::size_t i = 0; i < steps.size(); ++i) {
    dot << "  step" << i << " [label=\"" << dot_escaped(steps[i].layer) << "\\n"
        << title(steps[i]) << "\\n"
        << detail::text(steps[i].output) << " on " << steps[i].backend << "\"];\n";
    for (const std::size_t earlier : steps[i].reads) dot << "  step" << earlier << " -> step" << i << ";\n";
  }
  dot << "}\n";
  return dot.str();
}

}  // namespace nnrt::tools
