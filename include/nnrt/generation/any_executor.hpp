// A runtime and an executor with their backends hidden, so that one compiled generator serves every list of them.

#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "nnrt/model/model.hpp"
#include "nnrt/runtime/interface.hpp"

namespace nnrt::detail {

class AnyExecutor {
 public:
  virtual ~AnyExecutor() = default;
  virtual void reshape(const InputShapes& given) = 0;
  virtual void write(std::size_t input, const Tensor& value) = 0;
  virtual void enqueue() = 0;
  /// Waits for the run. It keeps the memory of `value` if that has the output's type already.
  virtual void read(std::size_t output, Tensor& value) = 0;
  virtual std::vector<StepInfo> profile(int runs) = 0;
};

struct AnyRuntime {
  std::function<std::unique_ptr<AnyExecutor>(const Model&, const LoadOptions&)> load;
  bool half_storage = false;  ///< of the backend that it prefers
};

template <Backend... Backends>
class ExecutorOf final : public AnyExecutor {
 public:
  explicit ExecutorOf(Executor<Backends...> executor) : executor_(std::move(executor)) {}

  void reshape(const InputShapes& given) override { executor_.reshape(given); }
  void write(std::size_t input, const Tensor& value) override { executor_.input(input).write(value); }
  void enqueue() override { executor_.enqueue(); }
  void read(std::size_t output, Tensor& value) override {
    const auto& handle = executor_.outputs()[output];
    if (value.type() != handle.type()) value = Tensor::uninitialized(handle.type());
    handle.read(value);
  }
  std::vector<StepInfo> profile(int runs) override { return executor_.profile(runs); }

 private:
  Executor<Backends...> executor_;
};

template <Backend... Backends>
AnyRuntime any_runtime(const Runtime<Backends...>& runtime) {
  const auto load = [runtime](const Model& model, const LoadOptions& options) -> std::unique_ptr<AnyExecutor> {
    return std::make_unique<ExecutorOf<Backends...>>(runtime.load(model, options));
  };
  return {load, ((runtime.order().front() == Backends::name && Backends::capabilities.half_storage) || ...)};
}

}  // namespace nnrt::detail
