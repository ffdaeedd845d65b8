#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

#include "nnrt/core/limits.hpp"

/// libFuzzer's own mutation, for targets that add theirs.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace nnrt::fuzz {

using Bytes = std::span<const std::byte>;

/// Low, so that a file within them is quick, and one that is slow or large has found a way round them.
inline constexpr Limits limits{.tensor_bytes = 1 << 18, .nodes = 2000, .constant_work = 1 << 25, .trips = 100};

/// Calls `use` on the file. It may refuse it with an `Error`; any other exception ends the program, and is a find.
template <class Use>
int attempt(const std::uint8_t* data, std::size_t size, Use use) {
  try {
    use(std::as_bytes(std::span(data, size)));
  } catch (const Error&) {
  }
  return 0;
}

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

}  // namespace nnrt::fuzz
