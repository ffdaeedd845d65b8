#pragma once

// Finds launches that the device can run.
//
// A kernel's own limits are known only once it is built, and a load builds all its programs together. So a workload is
// first made in the hope that it fits. `Kernels::finish_building` then notes each launch that does not as a misfit, and
// the runtime makes that workload again. This time the misfit is avoided:
//
//     the kernel does not build, or needs too much memory    `choose` takes the next variant
//     its work-group is too large, or no variant is left     `fit_recipe` starts again with half the work-group
//     a work-group of one item does not help                 the workload throws, and the node goes to the next backend
//
// At each level the failure is an `Error` with the code `unsupported`.

#include <functional>
#include <optional>
#include <string_view>

#include "nnrt/backends/opencl/kernels/launch.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// Throws if the device cannot allocate `bytes` at once. `what` names them for the message.
inline void require_allocation(const OpenClDeviceInfo& device, std::int64_t bytes, std::string_view what) {
  if (bytes <= device.max_allocation) return;
  throw Error(ErrorCode::unsupported, "it needs ", bytes, " bytes for ", what, ", and ", device.name,
              " allocates at most ", device.max_allocation);
}

/// Throws if the recipe is known not to run. With `any_group`, a work-group that is too large is let through.
inline void require_fit(const Context& context, const Recipe& recipe, bool any_group = false) {
  require_allocation(context.info, recipe.scratch_bytes, "scratch memory");
  if (context.misfits.empty()) return;
  for (const Launch& launch : recipe.launches) {
    const std::optional<Misfit> misfit = context.misfits.find(launch.identity());
    if (misfit && !(any_group && misfit->group_too_large)) throw Error(ErrorCode::unsupported, misfit->reason);
  }
}

/// Returns the first result of `make(preparation)` that is not known to be a misfit. Each attempt sees a device that
/// allows half the work-group of the one before. If none is left, this throws the error of the first.
inline Recipe fit_recipe(const Preparation<OpenCl>& preparation,
                         const std::function<Recipe(Preparation<OpenCl>&)>& make) {
  std::optional<Error> first;
  for (OpenCl::Device device = preparation.device();; device = Devices::with_half_the_group(device)) {
    try {
      Preparation<OpenCl> attempt = with_device(preparation, device);
      Recipe recipe = make(attempt);
      require_fit(device.shared(), recipe);
      return recipe;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      if (!first) first = error;
      if (device.info().max_group <= 1) throw Error(*first);
    }
  }
}

}  // namespace nnrt::detail::opencl
