#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "nnrt/graph/layers.hpp"
#include "nnrt/runtime/executor.hpp"

namespace nnrt {

/// Owns one device for each backend, and loads models on them. Each node runs on the first backend that takes it. A
/// backend with no device is passed over, as long as one is left. Executors may outlive their runtime.
template <Backend... Backends>
class Runtime {
 public:
  Runtime() : Runtime(typename Backends::Options{}...) {}
  explicit Runtime(const typename Backends::Options&... options)
      : Runtime({std::string(Backends::name)...}, options...) {}
  /// Uses only the backends that `order` names, and prefers them in that order.
  Runtime(const std::vector<std::string>& order, const typename Backends::Options&... options);

  /// Fuses, plans and compiles a model. A backend uses the arena that is given for it, or else one of its own.
  template <class... Sharing>
  Executor<Backends...> load(const Model& model, const LoadOptions& options = {},
                             const MemoryManager<Sharing>&... arenas) const {
    Arenas given;
    ((std::get<std::optional<MemoryManager<Sharing>>>(given) = arenas), ...);
    return load_into(model, options, given);
  }

  template <class B>
  bool has() const {
    return std::get<detail::backend_index<B, Backends...>>(devices_).has_value();
  }

  /// A handle to the device of `B`. Throws if there is none.
  template <class B>
  typename B::Device device() const {
    const auto& device = std::get<detail::backend_index<B, Backends...>>(devices_);
    if (!device) throw Error(ErrorCode::no_device, "the runtime has no device for ", B::name, ". ", missing_);
    return *device;
  }

  /// The backends that have a device, in order of preference.
  std::vector<std::string_view> order() const {
    std::vector<std::string_view> found;
    for (const std::uint8_t index : order_) found.push_back(names[index]);
    return found;
  }

  /// Why the backends that were passed over have no device; empty if all have one.
  const std::string& missing() const { return missing_; }

 private:
  static constexpr std::string_view names[] = {Backends::name...};
  using Arenas = std::tuple<std::optional<MemoryManager<Backends>>...>;

  Executor<Backends...> load_into(const Model& model, const LoadOptions& options, const Arenas& arenas) const;

  std::tuple<std::optional<typename Backends::Device>...> devices_;
  std::vector<std::uint8_t> order_;
  std::string missing_;
};

template <Backend... Backends>
Runtime<Backends...>::Runtime(const std::vector<std::string>& order, const typename Backends::Options&... options) {
  for (const std::string& name : order) {
    const auto index = static_cast<std::uint8_t>(std::ranges::find(names, name) - names);
    if (index == sizeof...(Backends)) {
      throw Error(ErrorCode::invalid_argument, "there is no backend '", name,
                  "'; there are:", detail::text(" ", Backends::name)...);
    }
    if (std::ranges::count(order_, index) != 0) continue;
    try {
      detail::with_backend<Backends...>(index, [&]<class B>() {
        constexpr std::size_t at = detail::backend_index<B, Backends...>;
        std::get<at>(devices_).emplace(std::get<at>(std::tie(options...)));
      });
      order_.push_back(index);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::no_device) throw;
      missing_ += detail::text(missing_.empty() ? "" : "; ", name, ": ", error.what());
    }
  }
  if (order_.empty()) throw Error(ErrorCode::no_device, order.empty() ? "no backend is listed" : missing_);
}

template <Backend... Backends>
Executor<Backends...> Runtime<Backends...>::load_into(const Model& model, const LoadOptions& options,
                                                      const Arenas& arenas) const {
  const auto resources = [&]<class B>(const std::optional<MemoryManager<B>>& arena) {
    return has<B>() ? std::optional(detail::Resources<B>{device<B>(), arena ? *arena : MemoryManager<B>(device<B>())})
                    : std::nullopt;
  };
  return {{resources(std::get<std::optional<MemoryManager<Backends>>>(arenas))...}, order_, model, options};
}

}  // namespace nnrt
