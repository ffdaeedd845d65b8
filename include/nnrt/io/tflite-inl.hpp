#pragma once

// The bodies of `read_tflite`.

#include <flatbuffers/flatbuffers.h>

#include <cstddef>
#include <filesystem>
#include <span>

#include "nnrt/core/build.hpp"
#include "nnrt/io/file.hpp"
#include "nnrt/model/model.hpp"
#include "nnrt/model/network.hpp"

#include "nnrt/graph/begin_builders.inc"

#include "nnrt/io/tflite/reader.hpp"

#include "nnrt/graph/end_builders.inc"

namespace nnrt {

NNRT_FUNC Model read_tflite(const std::filesystem::path& path, const TfliteOptions& options) {
  return TfliteReader<>::read({path, options.limits}, options);
}

NNRT_FUNC Model read_tflite(std::span<const std::byte> bytes, const TfliteOptions& options) {
  return TfliteReader<>::read({bytes, options.limits}, options);
}

NNRT_FUNC std::vector<std::string> tflite_signatures(const std::filesystem::path& path, const Limits& limits) {
  detail::tflite::Parser parser({path, limits}, limits);
  std::vector<std::string> keys;
  for (const detail::tflite::Signature& signature : parser.signatures()) keys.emplace_back(signature.key);
  return keys;
}

}  // namespace nnrt
