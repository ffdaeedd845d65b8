#pragma once

// A cache that keeps nothing alive by itself.

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace nnrt::detail {

/// Values by key, each of which lasts as long as somebody holds it. An executor shares these with its clones, so they
/// are safe to use from several threads.
template <class T>
class WeakCache {
 public:
  /// The value of `key`. If nobody holds one, it is `make()`.
  std::shared_ptr<const T> get(const std::string& key, const std::function<T()>& make) {
    const std::scoped_lock lock(mutex_);
    auto& entry = entries_[key];
    std::shared_ptr<const T> value = entry.lock();
    if (!value) entry = value = std::make_shared<const T>(make());
    return value;
  }

  /// Drops the keys of the values that are gone. That takes a pass over all, so it waits until they have doubled.
  void forget_unused() {
    const std::scoped_lock lock(mutex_);
    if (entries_.size() < 2 * in_use_) return;
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    in_use_ = entries_.size();
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<const T>> entries_;
  std::size_t in_use_ = 0;  ///< after the last pass
};

}  // namespace nnrt::detail
