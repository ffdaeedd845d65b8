#pragma once

// A whole backend, on the public headers alone. It takes two operators, and the runtime gives the rest to the next one.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <vector>

#include "nnrt/runtime/runtime.hpp"

struct Toy {
  static constexpr std::string_view name = "toy";
  static constexpr nnrt::Capabilities capabilities{};  // no views, so all its tensors are dense

  using Buffer = std::shared_ptr<std::vector<float>>;
  struct Options {};
  class Device;
};

class Toy::Device {
 public:
  using Address = nnrt::Address<Toy>;

  explicit Device(const Options&) {}
  static std::string name() { return "a toy accelerator"; }
  static void finish() {}

  static std::int64_t max_allocation() { return 1 << 30; }
  static nnrt::MemorySource import_sources() { return nnrt::MemorySource::none; }
  static Buffer allocate(std::int64_t bytes) { return std::make_shared<std::vector<float>>(bytes / 4 + 1); }

  static float* floats(const Address& at) { return at.buffer->data() + at.offset / 4; }
  static std::byte* map(const Address& at, std::int64_t = 0, nnrt::Access = {}) {
    return reinterpret_cast<std::byte*>(floats(at));
  }
  static void unmap(const Address&, std::byte*) {}
  static void write(const Address& to, std::span<const std::byte> from) { std::ranges::copy(from, map(to)); }
  static void read(const Address& from, std::span<std::byte> to) { std::copy_n(map(from), to.size(), to.begin()); }
  static void copy(const Address& from, const Address& to, std::int64_t bytes) {
    std::copy_n(map(from), bytes, map(to));
  }
};

template <>
class nnrt::Workload<Toy, nnrt::op::MatMul> {
 public:
  static Message refuses(const Toy::Device&, const op::MatMul&, const Task& task) {
    if (task.output.dtype != f32 || task.inputs[1].shape.rank() != 2)
      return Message::of("it multiplies by one f32 matrix only");
    return task.epilogue.empty() ? Message{} : Message::of("it has no epilogues");
  }

  Workload(Preparation<Toy>&, const op::MatMul&, const Task& task)
      : rows_(task.output.rows()), columns_(task.output.columns()), depth_(task.inputs[0].columns()) {}

  void bind(const Bindings<Toy>& bindings) {
    a_ = Toy::Device::floats(bindings.operands[0]);
    b_ = Toy::Device::floats(bindings.operands[1]);
    y_ = Toy::Device::floats(bindings.output);
  }

  void enqueue(Toy::Device&) const {
    for (std::int64_t i = 0; i < rows_ * columns_; ++i) {
      y_[i] = 0;
      for (std::int64_t k = 0; k < depth_; ++k)
        y_[i] += a_[i / columns_ * depth_ + k] * b_[k * columns_ + i % columns_];
    }
  }

 private:
  std::int64_t rows_, columns_, depth_;
  const float* a_ = nullptr;
  const float* b_ = nullptr;
  float* y_ = nullptr;
};

template <>
class nnrt::Workload<Toy, nnrt::op::Softmax> {
 public:
  static Message refuses(const Toy::Device&, const op::Softmax& op, const Task& task) {
    const bool plain =
        task.output.dtype == f32 && !op.log && op.axis == task.output.shape.rank() - 1 && task.epilogue.empty();
    return plain ? Message{} : Message::of("it has only the plain f32 softmax of the last axis");
  }

  Workload(Preparation<Toy>&, const op::Softmax&, const Task& task)
      : rows_(task.output.rows()), columns_(task.output.columns()) {}

  void bind(const Bindings<Toy>& bindings) {
    x_ = Toy::Device::floats(bindings.operands[0]);
    y_ = Toy::Device::floats(bindings.output);
  }

  void enqueue(Toy::Device&) const {
    for (std::int64_t row = 0; row < rows_; ++row) {
      const std::span x(x_ + row * columns_, columns_);
      const std::span y(y_ + row * columns_, columns_);
      std::ranges::transform(x, y.begin(), [top = std::ranges::max(x)](float value) { return std::exp(value - top); });
      std::ranges::transform(y, y.begin(),
                             [total = std::reduce(y.begin(), y.end())](float value) { return value / total; });
    }
  }

 private:
  std::int64_t rows_, columns_;
  const float* x_ = nullptr;
  float* y_ = nullptr;
};
