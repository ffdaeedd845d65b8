#pragma once

// The state behind an `OpenCl::Device`.

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "nnrt/backends/opencl/device/features.hpp"
#include "nnrt/backends/opencl/device/misfits.hpp"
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
        features(features_of(info)),
        context(std::move(made)),
        options(std::move(given)),
        programs(std::make_shared<Programs>(context, info, features, options.cache_dir,
                                            std::exchange(options.programs, {}))) {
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
  Features features;
  cl::Context context;
  OpenCl::Options options;
  std::shared_ptr<Programs> programs;
  Misfits misfits;
  std::mutex wgmma_mutex;
  std::optional<bool> wgmma;  ///< what `runs_wgmma` found
  std::mutex tuning_mutex;
  std::shared_ptr<TuningFile> tuning;  ///< loaded on first use, by `tuning_of` in tuner-inl.hpp
  std::map<std::string, OpenCl::Function, std::less<>> functions;  ///< custom operators, by key
};

/// An in-order queue and its means of transfer. Copies of a device share one, and each fork has its own.
struct Queue {
  /// On the user's queue.
  Queue(const Context& context, cl::CommandQueue given)
      : queue(std::move(given)),
        staging(context.context, queue, !context.info.shares_host_memory),
        profiles((query<cl_command_queue_properties>(clGetCommandQueueInfo, queue(), CL_QUEUE_PROPERTIES) &
                  CL_QUEUE_PROFILING_ENABLE) != 0) {}

  /// On a new queue. Profiling slows some drivers down, so it is on only for a queue that is `timed`.
  Queue(const Context& context, bool timed)
      : Queue(context, make_queue(context.context(), context.info.id, timed && context.features.timestamps)) {
    times_aside = !profiles && context.features.timestamps;
  }

  cl::CommandQueue queue;
  Staging staging;
  bool profiles;
  bool times_aside = false;        ///< a kernel that is to be timed goes to `timed`
  std::atomic<int> unflushed = 0;  ///< the launches since the last flush
  std::mutex mutex;                ///< guards the making of these two, on their first use
  cl::CommandQueue uploads;        ///< for `write_async`
  cl::CommandQueue timed;          ///< has profiling on
};

}  // namespace nnrt::detail::opencl
