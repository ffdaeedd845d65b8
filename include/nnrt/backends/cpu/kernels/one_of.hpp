#pragma once

// The base of a workload that picks one of several methods when it is made.

#include <utility>
#include <variant>

#include "nnrt/backends/cpu/kernels/workload_base.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Forwards every call to the method that it was given.
template <class... Methods>
class OneOf {
 public:
  Index scratch_bytes() const {
    return std::visit([](const auto& method) { return method.scratch_bytes(); }, method_);
  }
  KernelInfo describe() const {
    return std::visit([](const auto& method) { return method.describe(); }, method_);
  }
  void bind(const Bindings<Cpu>& bindings) {
    std::visit([&](auto& method) { method.bind(bindings); }, method_);
  }
  void enqueue(Cpu::Device& device) const {
    std::visit([&](const auto& method) { method.enqueue(device); }, method_);
  }

 protected:
  using Method = std::variant<Methods...>;

  explicit OneOf(Method method) : method_(std::move(method)) {}

 private:
  Method method_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
