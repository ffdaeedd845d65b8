#include "readers.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include "nnrt/io/onnx.hpp"
#include "nnrt/io/tflite.hpp"

namespace nnrt::tools {

namespace {

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

}  // namespace

std::vector<std::string> signatures_of(const std::filesystem::path& path, const Limits& limits) {
  return extension_of(path) == ".tflite" ? tflite_signatures(path, limits) : std::vector<std::string>();
}

Model read_model(const std::filesystem::path& path, const Limits& limits, const std::string& signature) {
  const std::string extension = extension_of(path);
  if (extension == ".onnx" && !signature.empty())
    throw Error(ErrorCode::invalid_argument, "an ONNX file has no signatures");
  if (extension == ".onnx") return read_onnx(path, {limits});
  if (extension == ".tflite")
    return read_tflite(path, {.limits = limits, .signatures = std::vector(signature.empty() ? 0 : 1, signature)});
  throw Error(ErrorCode::invalid_argument, "'", path.string(), "' is not a .onnx or .tflite file");
}

}  // namespace nnrt::tools
