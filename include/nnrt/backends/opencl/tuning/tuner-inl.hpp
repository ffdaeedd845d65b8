#pragma once

// The implementation of tuner.hpp: measuring variants, and looking up earlier results.

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "nnrt/backends/opencl/tuning/test_bench.hpp"
#include "nnrt/backends/opencl/tuning/tuner.hpp"
#include "nnrt/backends/opencl/tuning/tuning_file.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt::detail::opencl {

/// The device's tuning results. The file is read on first use, and not when the device is opened, so that code which
/// only opens a device need not compile a JSON parser.
inline TuningFile& tuning_of(Context& context) {
  const std::scoped_lock lock(context.tuning_mutex);
  if (!context.tuning) {
    const std::string device = text(context.info.name, ", driver ", context.info.driver);
    context.tuning = std::make_shared<TuningFile>(context.options.cache_dir, device);
  }
  return *context.tuning;
}

/// Measures the reference variant and the first few of `variants`, which are sorted by cost, and records the fastest.
/// Each launch counts `launch_microseconds` on top of its measured time. A candidate that fails to build or run, or
/// whose output differs from the reference's, is skipped.
inline void tune(Preparation<OpenCl>& preparation, const Task& task, const std::string& problem,
                 std::vector<Variant> variants) {
  Context& context = preparation.device().shared();
  const Tune level = context.options.tune;
  const std::size_t count = std::min<std::size_t>(variants.size(), level == Tune::rapid    ? 4
                                                                   : level == Tune::normal ? 12
                                                                                           : 1000);
  const Variant oracle = *std::ranges::max_element(variants, {}, &Variant::oracle);
  variants.resize(count);
  Kernels trusted(preparation.device(), oracle.make());
  std::vector<Kernels> candidates;
  for (const Variant& variant : variants) candidates.emplace_back(preparation.device(), variant.make());
  context.programs->build_requested();

  TestBench bench(preparation, task);
  const auto cost = [](double microseconds, const Kernels& kernels) {
    return microseconds + launch_microseconds * kernels.describe().launches;
  };
  // The cost, the measured time and the name. The reference runs first, and so sets the expected output.
  std::tuple best{0.0, bench.measure(trusted, 1), oracle.name};
  std::get<0>(best) = cost(std::get<1>(best), trusted);
  for (std::size_t i = 0; i < count; ++i) {
    std::string outcome;
    try {
      const double microseconds = bench.measure(candidates[i], level == Tune::rapid ? 3 : 5);
      best = std::min(best, {cost(microseconds, candidates[i]), microseconds, variants[i].name});
      outcome = std::to_string(microseconds) + " us";
    } catch (const Error& error) {  // it does not build or fit on this driver, or is wrong there
      outcome = text("rejected: ", error.what());
    }
    if (context.options.progress) context.options.progress(text(problem, " | ", variants[i].name, " | ", outcome));
  }
  tuning_of(context).record(problem, std::get<2>(best), std::get<1>(best));
}

NNRT_FUNC Recipe choose(Preparation<OpenCl>& preparation, const Task& task, std::string problem,
                        std::vector<Variant> variants) {
  Context& context = preparation.device().shared();
  problem += text(" to ", task.output.dtype);
  for (const Term& term : task.epilogue) {
    if (term.fn > Fn::constant) problem += text(" ", function_of(term.fn).name);
  }
  std::ranges::stable_sort(variants, {}, &Variant::cost);
  std::vector<std::string> names;
  for (const Variant& variant : variants) names.push_back(variant.name);
  // The index of the variant that the tuning file names, or `names.size()` if it names none of these.
  const auto stored = [&] {
    return static_cast<std::size_t>(std::ranges::find(names, tuning_of(context).variant(problem)) - names.begin());
  };
  if (!context.options.choose && context.options.tune != Tune::none && names.size() > 1 && stored() == names.size()) {
    tune(preparation, task, problem, variants);
  }
  const std::size_t wanted = context.options.choose ? context.options.choose(problem, names) : stored();
  const Variant& variant = variants[wanted < variants.size() ? wanted : 0];
  Recipe recipe = variant.make();
  recipe.variant = variant.name + (recipe.variant.empty() ? "" : " (" + recipe.variant + ")");
  return recipe;
}

}  // namespace nnrt::detail::opencl
