#pragma once

// The implementation of tuner.hpp: measuring variants, and looking up earlier results.

#include <algorithm>
#include <optional>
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
    const std::string shared = text(context.info.name, ", driver ", context.info.driver);
    const std::string own =
        text(shared, ", ", context.features.version, ", platform ", context.features.platform_version);
    context.tuning = std::make_shared<TuningFile>(context.options.cache_dir, own, shared);
  }
  return *context.tuning;
}

/// The recipe of a variant. Throws if it is known not to run in a work-group of any size.
inline Recipe make_fitting(const Context& context, const Variant& variant) {
  Recipe recipe = variant.make();
  require_fit(context, recipe, true);
  recipe.variant = variant.name + (recipe.variant.empty() ? "" : " (" + recipe.variant + ")");
  return recipe;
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
  variants.insert(variants.begin(), oracle);
  const auto report = [&](const Variant& variant, std::string_view outcome) {
    if (context.options.progress) context.options.progress(text(problem, " | ", variant.name, " | ", outcome));
  };
  std::vector<std::optional<Kernels>> candidates(variants.size());
  for (std::size_t i = 0; i < variants.size(); ++i) {
    try {
      candidates[i].emplace(preparation.device(), make_fitting(context, variants[i]));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      report(variants[i], text("rejected: ", error.what()));
    }
  }
  context.programs->build_requested();

  // The first that runs sets the expected output. That is the reference, if the device can run it.
  TestBench bench(preparation, task);
  std::optional<std::tuple<double, double, std::string>> best;  // the cost, the measured time and the name
  for (std::size_t i = 0; i < variants.size(); ++i) {
    if (!candidates[i]) continue;
    try {
      const double microseconds = bench.measure(*candidates[i], i == 0 ? 1 : level == Tune::rapid ? 3 : 5);
      const std::tuple result{microseconds + launch_microseconds * candidates[i]->describe().launches, microseconds,
                              variants[i].name};
      best = std::min(best.value_or(result), result);
      if (i > 0) report(variants[i], std::to_string(microseconds) + " us");
    } catch (const Error& error) {  // it does not build or fit on this driver, or is wrong there
      if (i == 0 && error.code() != ErrorCode::unsupported) throw;
      report(variants[i], text("rejected: ", error.what()));
    }
  }
  if (best) tuning_of(context).record(problem, std::get<2>(*best), std::get<1>(*best));
}

NNRT_FUNC Recipe choose(Preparation<OpenCl>& preparation, const Task& task, std::string problem,
                        std::vector<Variant> variants) {
  Context& context = preparation.device().shared();
  // The name ends before any table. Users' tuning files have results from when a table was always a step of its own.
  const auto table = std::ranges::find(task.epilogue, Fn::look_up, &Term::fn);
  problem += text(" to ", table == task.epilogue.end() ? task.output.dtype : task.epilogue[table->args[0]].type);
  for (const Term& term : std::span(task.epilogue.begin(), table)) {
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
  if (wanted < variants.size()) {
    const auto front = variants.begin() + static_cast<std::ptrdiff_t>(wanted);
    std::rotate(variants.begin(), front, front + 1);
  }
  Error first(ErrorCode::unsupported, "no kernel variant suits ", context.info.name);
  for (const Variant& variant : variants) {
    try {
      return make_fitting(context, variant);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      if (&variant == variants.data()) first = error;
    }
  }
  throw Error(first);
}

}  // namespace nnrt::detail::opencl
