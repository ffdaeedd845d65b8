#pragma once

#include <cstdint>

namespace nnrt {

/// Bounds on what a file or a graph may ask for. Past one, the answer is `ErrorCode::limit_exceeded`.
struct Limits {
  std::int64_t file_bytes = std::int64_t{32} << 30;   ///< of one file
  std::int64_t tensor_bytes = std::int64_t{4} << 30;  ///< of one tensor
  std::int64_t nodes = 1'000'000;                     ///< in one graph, after lowering to primitives
  int nesting = 32;                                   ///< of subgraphs and function calls
};

}  // namespace nnrt
