#pragma once

// The part of making a `Runtime` that is the same for every list of backends.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnrt::detail {

/// Calls `open(index)` for each backend that `wanted` names, or for all of `names` if that is null. Those that have a device
/// are added to `opened`, and the reasons of the others to `missing`. Throws if none has one.
void open_devices(std::span<const std::string_view> names, const std::vector<std::string>* wanted,
                  const std::function<void(std::size_t)>& open, std::vector<std::uint8_t>& opened, std::string& missing);

}  // namespace nnrt::detail

#ifndef NNRT_COMPILED
#include "nnrt/runtime/open_devices-inl.hpp"
#endif
