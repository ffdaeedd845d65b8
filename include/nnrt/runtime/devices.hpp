#pragma once

// The devices of a `Runtime`.

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace nnrt::detail {

/// The options for a device of `B`, on their way from a `Runtime` to the file that holds its executor.
template <class B>
class DeviceRequest {
 public:
  explicit DeviceRequest(const typename B::Options& options) : options_(&options) {}

#ifdef NNRT_COMPILED
  // The constructor is called from the user's file, so that a library with an executor of two backends need not link
  // both.
  typename B::Device make() const { return make_(*options_); }

 private:
  static typename B::Device construct(const typename B::Options& options) { return typename B::Device(options); }
  typename B::Device (*make_)(const typename B::Options&) = construct;
#else
  typename B::Device make() const { return typename B::Device(*options_); }

 private:
#endif
  const typename B::Options* options_;
};

template <class... Backends>
struct Devices {
  std::tuple<std::optional<typename Backends::Device>...> each;
  std::vector<std::uint8_t> order;  ///< the backends that have a device, best first
  std::string missing;              ///< why the others have none
};

}  // namespace nnrt::detail
