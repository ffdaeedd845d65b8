#pragma once

// What a user of the ONNX reader sees of it. reader.hpp has the rest.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "nnrt/io/operator_info.hpp"
#include "nnrt/model/model.hpp"

namespace nnrt {

namespace detail {
class FileBytes;
}

class OnnxNode;  // in node.hpp

/// For `read_onnx`.
struct OnnxOptions {
  /// Adds the layers of one node, and gives a value for each of its outputs.
  using Lowering = std::function<std::vector<Value>(const OnnxNode&)>;

  Limits limits = {};
  /// The user's operators, by "domain.Type", or by "Type" alone in the standard domain. They come before nnrt's own.
  std::map<std::string, Lowering, std::less<>> operators = {};
  /// Where external data lies. The default is the model's folder, and none for a model read from bytes.
  std::filesystem::path data_folder = {};
};

/// Reads an ONNX model, with its external data. One error lists all the operators that are not supported.
Model read_onnx(const std::filesystem::path& path, OnnxOptions options = {});

/// Reads an ONNX model from memory, which it copies.
Model read_onnx(std::span<const std::byte> bytes, const OnnxOptions& options = {});

/// The code behind `read_onnx`. To compile it once, put `template struct nnrt::OnnxReader<>;` in one file, and
/// `extern template struct nnrt::OnnxReader<>;` in the others.
template <class = void>
struct OnnxReader {
  static Model read(const detail::FileBytes& file, const OnnxOptions& options);
  static std::vector<OperatorInfo> operators();
};

}  // namespace nnrt
