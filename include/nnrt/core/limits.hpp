#pragma once

#include <cstdint>
#include <string_view>

#include "nnrt/core/shape.hpp"

// The limits that keep a damaged or hostile file from using up time and memory.

namespace nnrt {

/// Bounds on what a file or a graph may ask for. Past one, the answer is `ErrorCode::limit_exceeded`, and the message
/// names the member to raise.
struct Limits {
  std::int64_t file_bytes = std::int64_t{32} << 30;                                    ///< of one file
  std::int64_t tensor_bytes = sizeof(void*) == 4 ? INT32_MAX : std::int64_t{4} << 30;  ///< of one tensor
  std::int64_t nodes = 1'000'000;                      ///< in one graph, after unrolling and lowering to primitives
  int nesting = 32;                                    ///< of subgraphs and function calls
  int expansion = 32;                                  ///< times its own size that a file may unpack to
  std::int64_t constant_work = std::int64_t{1} << 32;  ///< steps of about a nanosecond, for evaluating constants
  std::int64_t trips = 1'000'000;                      ///< of all loops together, in one run
};

namespace detail {

/// The error for what has passed `limit`, the member of `Limits` called `name`.
template <class... Parts>
Error past_limit(std::string_view name, std::int64_t limit, const Parts&... what) {
  return Error(ErrorCode::limit_exceeded, what..., " is past the limit ", name, " = ", limit);
}

/// Whether `type` is within `tensor_bytes`. An empty axis counts as one entry, or the strides of the others could
/// overflow.
constexpr bool fits(const TensorType& type, const Limits& limits) {
  if (const std::int64_t bytes = type.bytes(); bytes != 0) return bytes <= limits.tensor_bytes;
  TensorType filled = type;
  for (std::int64_t& size : filled.shape) size += size == 0 ? 1 : 0;
  return filled.bytes() <= limits.tensor_bytes;
}

}  // namespace detail

}  // namespace nnrt
