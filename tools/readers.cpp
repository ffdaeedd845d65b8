#include "readers.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include "formats.hpp"

namespace nnrt::tools {

Model read_model(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  if (extension == ".onnx") return read_onnx(path);
  if (extension == ".tflite") return read_tflite(path);
  throw Error(ErrorCode::invalid_argument, "'", path.string(), "' is not a .onnx or .tflite file");
}

}  // namespace nnrt::tools
