#pragma once

// Declares the TFLite reader and its options. reader.hpp defines it.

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

struct TfliteNode;  // in options.hpp

/// For `read_tflite`.
struct TfliteOptions {
  /// Adds the layers of one operator, and gives a value for each of its outputs.
  using Lowering = std::function<std::vector<Value>(const TfliteNode&)>;

  Limits limits = {};
  /// The user's operators, by custom code or by builtin name. They come before nnrt's own.
  std::map<std::string, Lowering, std::less<>> operators = {};
  /// The keys of the signatures to read. With none the model is the first subgraph, and with one it has that
  /// signature's ports. Several share their weights and variables: the ports are named "key/name", and the first input,
  /// "signature", is an i32 that says which one a run takes. The outputs of the others are then empty.
  std::vector<std::string> signatures = {};
};

/// Reads a TFLite model. Its variable tensors become state. One error lists all the operators that are not supported.
Model read_tflite(const std::filesystem::path& path, const TfliteOptions& options = {});

/// Reads a TFLite model from memory, which it copies.
Model read_tflite(std::span<const std::byte> bytes, const TfliteOptions& options = {});

/// The keys of a TFLite file's signatures.
std::vector<std::string> tflite_signatures(const std::filesystem::path& path, const Limits& limits = {});

/// The code behind `read_tflite`. To compile it once, put `template struct nnrt::TfliteReader<>;` in one file, and
/// `extern template struct nnrt::TfliteReader<>;` in the others.
template <class = void>
struct TfliteReader {
  static Model read(const detail::FileBytes& file, const TfliteOptions& options);
  static std::vector<OperatorInfo> operators();
};

}  // namespace nnrt
