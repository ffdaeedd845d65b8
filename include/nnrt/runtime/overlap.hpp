#pragma once

// Finds an output that shares memory with another port, which only imported memory can.

#include <algorithm>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "nnrt/memory/slot.hpp"
#include "nnrt/runtime/builtin.hpp"

namespace nnrt::detail {

/// Nothing for a backend whose addresses nnrt cannot compare.
template <class... Backends>
std::optional<Location> location_of(const Slot<Backends...>& slot) {
  const auto locate = []<class B>(const Region<B>& region) -> std::optional<Location> {
    if constexpr (requires { Builtin<B>::locate(region.address); }) return Builtin<B>::locate(region.address);
    return std::nullopt;
  };
  return slot.host ? slot.host : std::visit(locate, slot.region);
}

/// Throws if a run would write an output over an input or over another output. Inputs may share memory.
template <class... Backends>
void check_ports_apart(const std::vector<std::shared_ptr<Slot<Backends...>>>& slots) {
  for (const auto& imported : slots) {
    const std::optional<Location> here =
        imported->ownership == Ownership::imported ? location_of(*imported) : std::nullopt;
    if (!here) continue;
    for (const auto& other : slots) {
      if (other == imported || !(other->role.output || imported->role.output)) continue;
      const std::optional<Location> there = location_of(*other);
      if (!there || there->buffer != here->buffer) continue;
      if (here->buffer != 0 && other->region.index() != imported->region.index()) continue;
      const std::int64_t end = std::min(here->offset + imported->type.bytes(), there->offset + other->type.bytes());
      if (std::max(here->offset, there->offset) < end) {
        throw Error(ErrorCode::invalid_state, imported->title(), " shares memory with ", other->title(),
                    ", and a run writes its outputs while it still reads its inputs");
      }
    }
  }
}

}  // namespace nnrt::detail
