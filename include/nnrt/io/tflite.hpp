#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "nnrt/io/tflite/reader.hpp"

namespace nnrt {

/// Reads a TFLite model. Its variable tensors become state. One error lists all the operators that are not supported.
inline Model read_tflite(const std::filesystem::path& path, const TfliteOptions& options = {}) {
  return TfliteReader<>::read({path, options.limits}, options);
}

/// Reads a TFLite model from memory, which it copies.
inline Model read_tflite(std::span<const std::byte> bytes, const TfliteOptions& options = {}) {
  return TfliteReader<>::read({bytes, options.limits}, options);
}

}  // namespace nnrt
