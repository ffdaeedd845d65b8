#pragma once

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

/// Whether a tensor is a port of an executor, and of which.
struct Role {
  std::shared_ptr<const void> executor = {};  ///< only compared; null for a tensor of its own
  bool output = false;
};

/// What the handles of one tensor, and the executor that it belongs to, share.
template <class... Backends>
struct Slot {
  std::string name;
  TensorType type;
  std::variant<Region<Backends>...> region;
  std::int64_t capacity = 0;
  Ownership ownership = Ownership::managed;
  std::optional<Tensor> frozen = {};                    ///< the value that decided a shape or a branch
  std::shared_ptr<int> maps = std::make_shared<int>();  ///< open mappings, counted with those who imported it
  std::uint64_t version = 0;                            ///< changes with `region`
  Role role = {};
  std::optional<Location> host = {};  ///< of imported host memory
  /// If this imported another executor's port: says whether that port has since left the memory, or changed its shape
  /// to one that differs from this tensor's present type.
  std::function<bool(const TensorType& present)> source_moved = {};

  std::string title() const { return name.empty() ? text("the tensor ", type) : text("'", name, "' ", type); }
};

}  // namespace detail

}  // namespace nnrt
