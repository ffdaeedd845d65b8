// Runs cases on the kernel variants that another kind of device would be offered.

#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "operators/operands.hpp"
#include "operators/random_cases.hpp"
#include "support/guarded.hpp"

namespace nnrt::test {

struct Case {
  Build build;
  CheckOptions options = {};
};

/// A runtime that picks kernels as for `family`, and among variants the `pick`-th by name.
struct Picky {
  std::size_t pick = 0;
  std::size_t offered = 0;
  std::string picked;
  std::string prefix;
  std::string problem_prefix;
  tools::AnyRuntime runtime;

  /// Only variants and problems whose names start as given count. `variants` that starts with a hyphen may be any part.
  explicit Picky(DeviceFamily family, std::string variants = {}, std::string problems = {})
      : prefix(std::move(variants)), problem_prefix(std::move(problems)), runtime(make(family)) {}

  tools::AnyRuntime make(DeviceFamily family) {
    const auto choose = [this](std::string_view problem, std::span<const std::string> variants) -> std::size_t {
      if (!problem.starts_with(problem_prefix)) return 0;
      std::vector<std::string> names;
      std::ranges::copy_if(variants, std::back_inserter(names), [&](const std::string& name) {
        return prefix.starts_with('-') ? name.find(prefix) != name.npos : name.starts_with(prefix);
      });
      std::ranges::sort(names);
      offered = std::max(offered, names.size());
      picked = names.empty() ? variants[0] : names[pick % names.size()];
      return static_cast<std::size_t>(std::ranges::find(variants, picked) - variants.begin());
    };
    return runtime_with<OpenCl>({.family = family, .choose = choose});
  }

  /// Every variant meets every case on a real GPU. Where compiling is slow, they take turns until each has had one.
  /// With the variable NNRT_TEST_SAMPLE set, for a simulator, each case meets one variant, and those are spread evenly.
  void check_all(const std::vector<Case>& cases) {
    const bool sample = std::getenv("NNRT_TEST_SAMPLE") != nullptr;
    for (std::size_t i = 0; sample && i < cases.size(); ++i) {
      pick = i * offered / cases.size();
      check_on(runtime, cases[i].build, cases[i].options);
    }
    const bool all_pairs = runtime.device<OpenCl>().info().tensor_cores;
    for (pick = 0; !sample && pick < std::max(offered, all_pairs ? 1 : cases.size()); ++pick) {
      for (std::size_t i = 0; i < cases.size(); ++i) {
        if (all_pairs || i == pick % cases.size()) check_on(runtime, cases[i].build, cases[i].options);
      }
    }
    CHECK(offered > 0);
  }
};

/// The primitives of a network's steps, as "gather row_product".
inline std::string primitives_of(const tools::AnyRuntime& runtime, const Build& build) {
  Network net;
  net.graph.output("y", build(net));
  std::string names;
  for (const StepInfo& step : runtime.load(net).steps()) names += (names.empty() ? "" : " ") + step.op;
  return names;
}

inline Case float_conv(const Shape& x, const Shape& filter, const ConvOptions& options,
                       Precision precision = Precision::fp32) {
  const auto build = [=](Network& net) {
    const DType dtype = precision == Precision::fp16 && x[-1] > 3 ? f16 : f32;
    const Value y =
        conv(net.graph.input("x", dtype, x), constant(net, dtype, filter), options) + constant(net, dtype, {filter[0]});
    return relu(y + net.graph.input("skip", dtype, y.shape()));
  };
  return {build, {.precision = precision}};
}

inline Case byte_conv(DType dtype, const Shape& x, const Shape& filter, const ConvOptions& options) {
  const ConvCase conv{x, filter, options, dtype, dtype, dtype == u8 ? 201 : -77, dtype == u8 ? 93 : 0};
  return {[=](Network& net) { return conv.add_to(net); }};
}

inline std::vector<Case> product_cases() {
  const auto batched = [](Network& net) {
    return matmul(net.graph.input("a", f32, {2, 1, 35, 133}), net.graph.input("b", f32, {1, 3, 133, 37}));
  };
  return {float_conv({2, 9, 11, 20}, {132, 3, 2, 20}, {.padding = 1}),
          byte_conv(u8, {1, 13, 11, 48}, {72, 2, 3, 48}, {.stride = {1, 2}, .padding = 1}),
          float_conv({1, 23, 27, 3}, {45, 5, 5, 3}, {.stride = 2, .padding = 2}),
          {batched},
          byte_conv(i8, {1, 12, 13, 7}, {37, 3, 3, 7}, {.padding = 1, .dilation = 2}),
          float_conv({1, 131, 1, 296}, {136, 1, 1, 296}, {}, Precision::fp16)};
}

}  // namespace nnrt::test
