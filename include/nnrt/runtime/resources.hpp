#pragma once

// What an executor holds of its backends: devices, arenas and the constants that lie on them.

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "nnrt/memory/memory_manager.hpp"
#include "nnrt/runtime/weak_cache.hpp"

namespace nnrt::detail {

/// Numbers for the distinct constants of an executor and its clones: see `ConstantValues`. None is used twice.
struct ConstantIdentities {
  WeakCache<std::uint64_t> by_recipe;
  std::uint64_t next = 0;  ///< only touched while `by_recipe` is locked
};

/// What an executor has of one backend.
template <class B>
struct Resources {
  // Not an aggregate: if making one throws, g++ 12 can destroy its members after their storage has gone.
  Resources(typename B::Device on, MemoryManager<B> in) : device(std::move(on)), memory(std::move(in)) {}

  typename B::Device device;
  MemoryManager<B> memory;
  /// The constants that the device holds for this executor, its other plans and its clones.
  std::shared_ptr<WeakCache<typename B::Buffer>> constants = std::make_shared<WeakCache<typename B::Buffer>>();

  Arena<B>& arena() const { return *memory.arena_; }
};

/// The resources of those backends that have a device. Copies share them.
template <class... Backends>
struct AllResources {
  using Each = std::tuple<std::optional<Resources<Backends>>...>;

  // Not an aggregate: g++ 12 can fail to emit a function that only a member's default value calls.
  AllResources(Each given) : each(std::move(given)), identities(std::make_shared<ConstantIdentities>()) {}

  Each each;
  std::shared_ptr<ConstantIdentities> identities;

  template <class B>
  Resources<B>& on() {
    auto& resources = std::get<std::optional<Resources<B>>>(each);
    if (!resources) throw Error(ErrorCode::no_device, "the runtime has no device for ", B::name);
    return *resources;
  }

  template <class F>
  void for_each(F f) {
    std::apply([&](auto&... one) { ((one ? (void)f(*one) : void()), ...); }, each);
  }
};

/// The position of `B` in a list of backends.
template <class B, class... Backends>
inline constexpr std::size_t backend_index = [] {
  constexpr bool same[] = {std::is_same_v<B, Backends>...};
  return static_cast<std::size_t>(std::ranges::find(same, true) - same);
}();

/// Calls `f.operator()<B>()` for the backend at `index`.
template <class... Backends, class F>
void with_backend(std::size_t index, F&& f) {
  (void)((index == backend_index<Backends, Backends...> && (f.template operator()<Backends>(), true)) || ...);
}

}  // namespace nnrt::detail
