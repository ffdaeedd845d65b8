#include "readers.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include "nnrt/io/onnx.hpp"
#include "nnrt/io/tflite.hpp"

namespace nnrt::tools {

Model read_model(const std::filesystem::path& path, const Limits& limits) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (extension == ".onnx") return read_onnx(path, {limits});
  if (extension == ".tflite") return read_tflite(path, {limits});
  throw Error(ErrorCode::invalid_argument, "'", path.string(), "' is not a .onnx or .tflite file");
}

}  // namespace nnrt::tools
