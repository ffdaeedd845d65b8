#pragma once

// The devices of a `Runtime`.

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace nnrt::detail {

/// How to make the device of `B`. The function comes from the user's file, so that a library which holds an executor of
/// two backends need not link the second one.
template <class B>
struct DeviceRequest {
  const typename B::Options* options;
  typename B::Device (*make)(const typename B::Options&);
};

template <class B>
typename B::Device make_device(const typename B::Options& options) {
  return typename B::Device(options);
}

template <class... Backends>
struct Devices {
  std::tuple<std::optional<typename Backends::Device>...> each;
  std::vector<std::uint8_t> order;  ///< the backends that have a device, best first
  std::string missing;              ///< why the others have none
};

}  // namespace nnrt::detail
