#pragma once

// The CPU's workload for custom operators.

#include <algorithm>
#include <string_view>
#include <vector>

#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/backends/cpu/device/threads.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ISA {

/// Calls the user's function on tensors that share the network's memory.
class Custom {
 public:
  static Message refuses(const Cpu::Device& device, const op::Custom& op, const Task&) {
    if (device.definition(key_of(op))) return {};
    return Message::of("the custom operator '", key_of(op), "' has no code: give it to the device with define");
  }

  Custom(Preparation<Cpu>& preparation, const op::Custom& op, const Task& task)
      : function_(preparation.device().definition(key_of(op))),
        attributes_(op.attributes),
        output_(task.output.type(), {}) {
    for (const View& input : task.inputs) inputs_.emplace_back(input.type(), Cpu::Buffer{});
  }

  void bind(const Bindings<Cpu>& bindings) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) point(inputs_[i], bindings.operands[i]);
    point(output_, bindings.output);
  }

  void enqueue(Cpu::Device&) const {
    Tensor output = output_;
    function_(inputs_, output, attributes_);
  }

 private:
  static std::string_view key_of(const op::Custom& op) { return {op.key.begin(), std::ranges::find(op.key, '\0')}; }

  /// Points `tensor` at an address without sharing ownership of its buffer, so that releasing the arena frees the
  /// memory.
  static void point(Tensor& tensor, const Address<Cpu>& at) {
    tensor = Tensor(tensor.type(), Cpu::Buffer(Cpu::Buffer{}, Cpu::Device::pointer(at)));
  }

  Cpu::Function function_;
  decltype(op::Custom::attributes) attributes_;
  std::vector<Tensor> inputs_;
  Tensor output_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ISA
