#pragma once

// The body of `open_devices`.

#include <algorithm>

#include "nnrt/core/build.hpp"
#include "nnrt/core/error.hpp"
#include "nnrt/runtime/open_devices.hpp"

namespace nnrt::detail {

NNRT_FUNC void open_devices(std::span<const std::string_view> names, const std::vector<std::string>* wanted,
                  const std::function<void(std::size_t)>& open, std::vector<std::uint8_t>& opened, std::string& missing) {
  const std::size_t count = wanted != nullptr ? wanted->size() : names.size();
  for (std::size_t i = 0; i < count; ++i) {
    const std::string_view name = wanted != nullptr ? std::string_view((*wanted)[i]) : names[i];
    const auto index = static_cast<std::uint8_t>(std::ranges::find(names, name) - names.begin());
    if (index == names.size()) {
      std::string all;
      for (const std::string_view known : names) all += text(" ", known);
      throw Error(ErrorCode::invalid_argument, "there is no backend '", name, "'; there are:", all);
    }
    if (std::ranges::count(opened, index) != 0) continue;
    try {
      open(index);
      opened.push_back(index);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::no_device) throw;
      missing += text(missing.empty() ? "" : "; ", name, ": ", error.what());
    }
  }
  if (opened.empty()) throw Error(ErrorCode::no_device, count == 0 ? "no backend is listed" : missing);
}

}  // namespace nnrt::detail
