#pragma once

#include <string>

#include "runtime.hpp"

namespace nnrt::tools {

/// `open_runtime`, which also tells the user of the tuner's work and of backends that have no device.
AnyRuntime make_runtime(const Request& request);

/// A model with the inputs and options of a request.
struct Job {
  Model model;
  LoadOptions options;
  Weights inputs;  ///< by name

  /// Inputs with no file are an error if `need_files`, and are otherwise seeded random values.
  Job(const Request& request, bool need_files);

  AnyExecutor load(const AnyRuntime& runtime) const;
  void write_inputs(const AnyExecutor& executor);
};

/// Writes text to a file, or throws.
void write_text(const std::filesystem::path& path, const std::string& text);

}  // namespace nnrt::tools
