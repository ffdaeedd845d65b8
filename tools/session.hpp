#pragma once

// What the C interface and the Python module share: a network whose shapes may be given after it is opened.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "nnrt/generation/generator.hpp"
#include "readers.hpp"
#include "runtime.hpp"

namespace nnrt::tools {

class Session {
 public:
  /// Loads the model at once if it declares all its shapes, and otherwise when it is first used.
  Session(const std::filesystem::path& path, const Request& request)
      : runtime_(open_runtime(request)),
        model_(read_model(path, request.limits, request.signature)),
        options_(load_options(request)) {
    const auto known = [](const TensorInfo& input) {
      return input.default_shape || (input.shape && std::ranges::count(*input.shape, -1) == 0);
    };
    if (std::ranges::all_of(model_.inputs(), known)) executor();
  }

  /// One for another thread, which shares the weights if they are loaded.
  Session clone() const {
    Session twin(runtime_, model_, options_);
    if (executor_) twin.executor_ = executor_->clone();
    return twin;
  }

  const Model& model() const { return model_; }
  const AnyRuntime& runtime() const { return runtime_; }
  /// The executor as it is, without the shapes that have been set since; none before the load.
  const std::optional<AnyExecutor>& loaded() const { return executor_; }

  /// It takes effect at the next call of `executor`.
  void set_shape(const std::string& input, const Shape& shape) {
    if (executor_ && executor_->input(input).shape() == shape) {
      options_.shapes.erase(input);
    } else {
      options_.shapes[input] = shape;
    }
  }

  /// The executor, at the shapes that have been set. If it is loaded already, shapes that it refuses are forgotten.
  AnyExecutor& executor() {
    if (!executor_) {
      executor_ = runtime_.load(model_, options_);
      options_.shapes.clear();
    } else if (!options_.shapes.empty()) {
      executor_->reshape({std::exchange(options_.shapes, {})});
    }
    return *executor_;
  }

 private:
  Session(AnyRuntime runtime, Model model, LoadOptions options)
      : runtime_(std::move(runtime)), model_(std::move(model)), options_(std::move(options)) {}

  AnyRuntime runtime_;
  Model model_;
  LoadOptions options_;  ///< its shapes are those that have not taken effect yet
  std::optional<AnyExecutor> executor_;
};

inline Generator open_generator(const std::filesystem::path& path, const Request& request) {
  const LoadOptions load = load_options(request);
  GeneratorOptions options{.precision = load.precision, .passes = load.passes};
  if (request.context > 0) options.context = request.context;
  return {open_runtime(request), read_model(path, request.limits, request.signature), options};
}

}  // namespace nnrt::tools
