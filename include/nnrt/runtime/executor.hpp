#pragma once

// The members of `Executor` that instantiate passes and workloads.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "nnrt/memory/tensor_handle-inl.hpp"
#include "nnrt/runtime/executor_base-inl.hpp"
#include "nnrt/runtime/interface.hpp"
#include "nnrt/runtime/loaded.hpp"

namespace nnrt {

template <Backend... Backends>
auto Executor<Backends...>::open(const std::vector<std::string>* wanted, detail::DeviceRequest<Backends>... requests)
    -> std::shared_ptr<const Devices> {
  const std::vector<std::string> all{std::string(Backends::name)...};
  const auto devices = std::make_shared<Devices>();
  for (const std::string& name : wanted != nullptr ? *wanted : all) {
    const auto index = static_cast<std::uint8_t>(std::ranges::find(all, name) - all.begin());
    if (index == all.size()) {
      throw Error(ErrorCode::invalid_argument, "there is no backend '", name,
                  "'; there are:", detail::text(" ", Backends::name)...);
    }
    if (std::ranges::count(devices->order, index) != 0) continue;
    try {
      detail::with_backend<Backends...>(index, [&]<class B>() {
        constexpr std::size_t at = detail::backend_index<B, Backends...>;
        std::get<at>(devices->each).emplace(std::get<at>(std::tie(requests...)).make());
      });
      devices->order.push_back(index);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::no_device) throw;
      devices->missing += detail::text(devices->missing.empty() ? "" : "; ", name, ": ", error.what());
    }
  }
  if (!devices->order.empty()) return devices;
  throw Error(ErrorCode::no_device, devices->missing.empty() ? "no backend is listed" : devices->missing);
}

template <Backend... Backends>
Executor<Backends...> Executor<Backends...>::load(const Devices& devices, const Arenas* arenas, const Model& model,
                                                  const LoadOptions& options) {
  const auto resources = [&]<class B>(const std::optional<MemoryManager<B>>& arena) {
    const auto& device = std::get<detail::backend_index<B, Backends...>>(devices.each);
    std::optional<detail::Resources<B>> found;
    if (device) found.emplace(*device, arena ? *arena : MemoryManager<B>(*device));
    return found;
  };
  const Arenas given = arenas != nullptr ? *arenas : Arenas();
  return {std::tuple(resources(std::get<std::optional<MemoryManager<Backends>>>(given))...), devices.order, model,
          options};
}

template <Backend... Backends>
Executor<Backends...>::Executor(typename Base::AllResources resources, const std::vector<std::uint8_t>& order,
                                const Model& model, const LoadOptions& options)
    : Base(resources),
      loaded_(std::make_unique<detail::Loaded<Backends...>>(std::move(resources), order, model, options)) {
  this->adopt_ports(loaded().ports());
}

template <Backend... Backends>
Executor<Backends...>::Executor(Executor&&) noexcept = default;
template <Backend... Backends>
Executor<Backends...>& Executor<Backends...>::operator=(Executor&&) noexcept = default;
template <Backend... Backends>
Executor<Backends...>::~Executor() = default;

template <Backend... Backends>
detail::Loaded<Backends...>& Executor<Backends...>::loaded() const {
  this->alive();
  return *loaded_;
}

template <Backend... Backends>
void Executor<Backends...>::start() {
  loaded().start();
}

template <Backend... Backends>
void Executor<Backends...>::reset() {
  loaded().ports().reset();
}

template <Backend... Backends>
void Executor<Backends...>::reshape(const InputShapes& given) {
  loaded().reshape(given);
}

template <Backend... Backends>
Executor<Backends...> Executor<Backends...>::clone() const {
  this->alive();
  typename Base::AllResources resources = this->resources();
  resources.for_each([]<class B>(detail::Resources<B>& one) {
    if constexpr (requires { one.device.fork(); }) one.device = one.device.fork();
    one.memory = MemoryManager<B>(one.device, one.arena().allocator);
  });
  return {std::move(resources), loaded().order(), loaded().model(), loaded().present_options()};
}

template <Backend... Backends>
std::vector<StepInfo> Executor<Backends...>::steps() {
  return loaded().survey(0);
}

template <Backend... Backends>
std::vector<StepInfo> Executor<Backends...>::profile(int runs) {
  return loaded().survey(std::max(runs, 1));
}

template <Backend... Backends>
std::int64_t Executor<Backends...>::arena_bytes() const {
  return loaded().footprint().arena_bytes;
}

template <Backend... Backends>
std::int64_t Executor<Backends...>::live_bytes() const {
  return loaded().footprint().live_bytes;
}

}  // namespace nnrt

#ifdef NNRT_COMPILED
#define NNRT_HAS_EXECUTOR
#include "nnrt/runtime/instances.inc"
#endif
