#pragma once

// The state behind an `OpenCl::Device`.

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "nnrt/backends/opencl/device/programs.hpp"
#include "nnrt/backends/opencl/device/staging.hpp"
#include "nnrt/backends/opencl/kernels/sources.hpp"
#include "nnrt/backends/opencl/policy.hpp"

namespace nnrt::detail::opencl {

class TuningFile;

/// The state that a device shares with its copies and with the devices that `fork` makes from it.
struct Context {
  Context(OpenClDeviceInfo found, cl::Context made, OpenCl::Options given)
      : info(std::move(found)),
        context(std::move(made)),
        options(std::move(given)),
        programs(std::make_shared<Programs>(context, info, options.cache_dir, std::exchange(options.programs, {}))) {
    info.family = options.family.value_or(info.family);
    if (options.cache_dir.empty()) return;
    remove_abandoned_drafts(options.cache_dir / "programs");
    remove_abandoned_drafts(link_target(options.cache_dir / "tuning.json").parent_path());
  }

  /// Whether this is a Hopper GPU whose driver takes programs with `wgmma`: see hopper.hpp. The first call builds one.
  bool runs_wgmma() {
    const std::scoped_lock lock(wgmma_mutex);
    if (!wgmma) {
      try {
        wgmma = is_hopper(info) && programs->get(programs->request(text("#define PROBE\n#define LOCAL_BYTES 200000\n",
                                                                        source::common, source::hopper)))() != nullptr;
      } catch (const Error&) {
        wgmma = false;
      }
    }
    return *wgmma;
  }

  OpenClDeviceInfo info;
  cl::Context context;
  OpenCl::Options options;
  std::shared_ptr<Programs> programs;
  std::mutex wgmma_mutex;
  std::optional<bool> wgmma;  ///< what `runs_wgmma` found
  std::mutex tuning_mutex;
  std::shared_ptr<TuningFile> tuning;  ///< loaded on first use, by `tuning_of` in tuner-inl.hpp
  std::map<std::string, OpenCl::Function, std::less<>> functions;  ///< custom operators, by key
};

/// An in-order queue and its means of transfer. Copies of a device share one, and each fork has its own.
struct Queue {
  Queue(const Context& context, cl::CommandQueue made)
      : queue(std::move(made)), staging(context.context, queue, !context.info.shares_host_memory) {}

  cl::CommandQueue queue;
  Staging staging;
  std::mutex mutex;
  cl::CommandQueue uploads;  ///< a second queue for `write_async`, made on first use under `mutex`
};

}  // namespace nnrt::detail::opencl
