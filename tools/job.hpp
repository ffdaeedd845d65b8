#pragma once

#include <string>

#include "backends.hpp"
#include "request.hpp"

namespace nnrt::tools {

AnyRuntime make_runtime(const Request& request);

/// The name of the device that the runtime prefers.
std::string device_name(const AnyRuntime& runtime);

/// A model with the inputs and options of a request.
struct Job {
  Model model;
  LoadOptions options;
  Weights inputs;  ///< by name

  /// Inputs with no file are an error if `need_files`, and are otherwise seeded random values.
  Job(const Request& request, bool need_files);

  void write_inputs(const AnyExecutor& executor);
};

/// Writes text to a file, or throws.
void write_text(const std::filesystem::path& path, const std::string& text);

}  // namespace nnrt::tools
