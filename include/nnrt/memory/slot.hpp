#pragma once

// The state behind a `TensorHandle`: a tensor's type, its memory, and who owns that memory.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "nnrt/core/tensor.hpp"
#include "nnrt/memory/device_memory.hpp"

namespace nnrt {

/// Whose memory a tensor handle refers to.
enum class Ownership : std::uint8_t {
  managed,    ///< an executor's, for one of its inputs or outputs
  allocated,  ///< the handle's own
  imported,   ///< someone else's
};

namespace detail {

/// An address, with the device that can reach it.
template <class B>
struct Region {
  using Backend = B;
  typename B::Device device;
  Address<B> address;

  static Region allocate(typename B::Device device, std::int64_t bytes) {
    return {device, {device.allocate(std::max<std::int64_t>(bytes, 1))}};
  }
};

/// Whether a tensor is an input or an output of an executor, and of which executor.
struct Role {
  std::shared_ptr<const void> executor = {};  ///< only identifies it; null if the tensor is no port
  bool output = false;
};

/// The state of one tensor. All its handles share it, and so does the executor if the tensor is a port.
template <class... Backends>
struct Slot {
  std::string name;
  TensorType type;
  std::variant<Region<Backends>...> region;
  std::int64_t capacity = 0;  ///< the bytes that `region` can hold
  Ownership ownership = Ownership::managed;
  /// The number of open mappings. A tensor that imports this one shares the counter.
  std::shared_ptr<int> maps = std::make_shared<int>();
  std::uint64_t version = 0;  ///< goes up whenever `region` changes
  Role role = {};
  std::optional<Location> host = {};  ///< the address of the host memory that it imported, if any
  /// Set if this tensor imported another executor's port. It says whether that port has since moved to other memory, or
  /// has been reshaped to a type that differs from `present`, this tensor's own.
  std::function<bool(const TensorType& present)> source_moved = {};

  std::string title() const { return name.empty() ? text("the tensor ", type) : text("'", name, "' ", type); }
};

}  // namespace detail

}  // namespace nnrt
