#pragma once

// The bodies of `read_tflite`.

#include <cstddef>
#include <filesystem>
#include <span>

#include "nnrt/core/build.hpp"
#include "nnrt/io/tflite/reader.hpp"

namespace nnrt {

NNRT_FUNC Model read_tflite(const std::filesystem::path& path, const TfliteOptions& options) {
  return TfliteReader<>::read({path, options.limits}, options);
}

NNRT_FUNC Model read_tflite(std::span<const std::byte> bytes, const TfliteOptions& options) {
  return TfliteReader<>::read({bytes, options.limits}, options);
}

}  // namespace nnrt
