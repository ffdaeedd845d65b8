#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "nnrt/io/onnx/reader.hpp"

namespace nnrt {

/// Reads an ONNX model, with its external data. One error lists all the operators that are not supported.
inline Model read_onnx(const std::filesystem::path& path, OnnxOptions options = {}) {
  if (options.data_folder.empty()) options.data_folder = path.has_parent_path() ? path.parent_path() : ".";
  return OnnxReader<>::read({path, options.limits}, options);
}

/// Reads an ONNX model from memory, which it copies.
inline Model read_onnx(std::span<const std::byte> bytes, const OnnxOptions& options = {}) {
  return OnnxReader<>::read({bytes, options.limits}, options);
}

}  // namespace nnrt
