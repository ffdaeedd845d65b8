#pragma once

// The bodies of `read_onnx`.

#include <protozero/pbf_reader.hpp>

#include <cstddef>
#include <filesystem>
#include <span>

#include "nnrt/core/build.hpp"
#include "nnrt/io/file.hpp"
#include "nnrt/model/model.hpp"
#include "nnrt/model/network.hpp"

#include "nnrt/graph/begin_builders.inc"

#include "nnrt/io/onnx/reader.hpp"

#include "nnrt/graph/end_builders.inc"

namespace nnrt {

NNRT_FUNC Model read_onnx(const std::filesystem::path& path, OnnxOptions options) {
  if (options.data_folder.empty()) options.data_folder = path.has_parent_path() ? path.parent_path() : ".";
  return OnnxReader<>::read({path, options.limits}, options);
}

NNRT_FUNC Model read_onnx(std::span<const std::byte> bytes, const OnnxOptions& options) {
  return OnnxReader<>::read({bytes, options.limits}, options);
}

}  // namespace nnrt
