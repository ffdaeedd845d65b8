#pragma once

// Remembers the launches that a device has turned out not to run.

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace nnrt::detail::opencl {

/// Why a launch cannot run. That shows only once its kernel is built.
struct Misfit {
  std::string reason;
  bool group_too_large = false;  ///< the kernel was built, and may run with a smaller work-group
};

/// The misfits of one device, by `Launch::identity`. Safe to use from several threads.
class Misfits {
 public:
  void add(std::size_t launch, Misfit misfit) {
    const std::scoped_lock lock(mutex_);
    known_.emplace(launch, std::move(misfit));
  }

  std::optional<Misfit> find(std::size_t launch) const {
    const std::scoped_lock lock(mutex_);
    const auto found = known_.find(launch);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  bool empty() const {
    const std::scoped_lock lock(mutex_);
    return known_.empty();
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::size_t, Misfit> known_;
};

}  // namespace nnrt::detail::opencl
