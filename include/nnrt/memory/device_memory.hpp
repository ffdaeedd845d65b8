#pragma once

// What a backend must provide to hold tensors, and the types that describe memory to import.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "nnrt/core/error.hpp"

namespace nnrt {

/// Kinds of memory that a tensor can be imported from or exported as. They combine with `|`.
enum class MemorySource : std::uint8_t {
  none = 0,
  host = 1,     ///< a pointer
  buffer = 2,   ///< the backend's own kind of buffer, such as a `cl_mem`
  dma_buf = 4,  ///< a file descriptor
};
constexpr MemorySource operator|(MemorySource a, MemorySource b) {
  return static_cast<MemorySource>(static_cast<int>(a) | static_cast<int>(b));
}
/// Whether `one` is among the kinds in `all`.
constexpr bool includes(MemorySource all, MemorySource one) { return (all | one) == all; }

/// Memory of the host, to import.
struct HostMemory {
  void* data = nullptr;
  std::int64_t bytes = 0;
};

/// A dma-buf, to import. The descriptor stays the caller's.
struct DmaBuf {
  int descriptor = -1;
  std::int64_t bytes = 0;
};

/// What the host does with memory that it maps.
enum class Access : std::uint8_t { read, write, read_write };

/// A place in a backend's memory.
template <class B>
struct Address {
  typename B::Buffer buffer = {};
  std::int64_t offset = 0;  ///< in bytes

  Address operator+(std::int64_t bytes) const { return {buffer, offset + bytes}; }
};

namespace detail {

/// An address in a form that can be compared with those of other tensors.
struct Location {
  std::uintptr_t buffer = 0;  ///< 0 is the host's memory as a whole
  std::int64_t offset = 0;

  static Location on_host(const void* pointer) {
    return {0, static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(pointer))};
  }
};

}  // namespace detail

/// The memory half of a backend. `Buffer` and `Device` are shared handles: copies refer to the same thing and keep it
/// alive. `write`, `read` and `map` come after all work enqueued on the device, and return when they are done.
///
/// A device that can import a kind `S` of memory also has `Message import_refusal(const S&, bytes)`, which is empty or
/// says why not, and `Address<B> import(const S&)`, which never copies. For its own buffers `S` is `Address<B>`.
template <class B>
concept MemoryBackend = std::semiregular<typename B::Buffer> && std::copyable<typename B::Device> &&
                        requires(typename B::Device device, const Address<B>& at, std::int64_t bytes,
                                 std::span<std::byte> host, std::byte* mapped) {
                          { B::name } -> std::convertible_to<std::string_view>;
                          { device.max_allocation() } -> std::same_as<std::int64_t>;
                          { device.import_sources() } -> std::same_as<MemorySource>;
                          { device.allocate(bytes) } -> std::same_as<typename B::Buffer>;
                          device.write(at, std::span<const std::byte>(host));
                          device.read(at, host);
                          device.copy(at, at, bytes);  // from, to
                          { device.map(at, bytes, Access::read) } -> std::same_as<std::byte*>;
                          device.unmap(at, mapped);
                        };

}  // namespace nnrt
