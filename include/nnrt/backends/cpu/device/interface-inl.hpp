#pragma once

// The members of `Cpu::Device`, except those that start it. They need no Eigen and are in the core library, so that a
// GPU backend's library can hold an executor that falls back to the CPU without linking the CPU's kernels.

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "nnrt/backends/cpu/device/threads.hpp"
#include "nnrt/backends/cpu/interface.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt::inline NNRT_CPU_ABI {

struct Cpu::Device::Functions : std::map<std::string, Function, std::less<>> {};

NNRT_FUNC Cpu::Device::Device(std::shared_ptr<detail::cpu::Team> team,
                              const detail::cpu::InstructionSet& instruction_set)
    : team_(std::move(team)), instruction_set_(&instruction_set), functions_(std::make_shared<Functions>()) {}

NNRT_FUNC std::string Cpu::Device::name() const {
  return detail::text("CPU (", instruction_set_->name, ", ", threads(), threads() == 1 ? " thread)" : " threads)");
}

NNRT_FUNC int Cpu::Device::threads() const { return team_->size(); }

NNRT_FUNC Cpu::Device Cpu::Device::fork() const {
  Device other = *this;
  other.team_ = std::make_shared<detail::cpu::Team>(threads(), team_->scheduler());
  return other;
}

NNRT_FUNC void Cpu::Device::define(std::string_view key, Function function) {
  (*functions_)[std::string(key)] = std::move(function);
}

NNRT_FUNC Cpu::Function Cpu::Device::definition(std::string_view key) const {
  const auto found = functions_->find(key);
  return found == functions_->end() ? Function{} : found->second;
}

NNRT_FUNC Message Cpu::Device::import_refusal(const HostMemory& memory, std::int64_t bytes) const {
  if (memory.data == nullptr) return Message::of("the memory is a null pointer");
  if (memory.bytes < bytes) return Message::of("the memory has ", memory.bytes, " bytes, but ", bytes, " are needed");
  return {};
}

NNRT_FUNC Message Cpu::Device::import_refusal(const Address<Cpu>& at, std::int64_t bytes) const {
  if (!at.buffer) return Message::of("the buffer is empty");
  if (const auto* block = std::get_deleter<detail::HostBlock>(at.buffer)) {
    const std::int64_t start = at.buffer.get() - block->start + at.offset;
    if (start < 0) return Message::of("the address lies before its buffer");
    const std::int64_t room = std::max<std::int64_t>(block->bytes - start, 0);
    if (room < bytes) return Message::of("the memory has ", room, " bytes, but ", bytes, " are needed");
  }
  // The element type is not known here. But an element has at most 8 bytes, and its size divides `bytes`. So it is
  // enough to align to the largest power of two, up to 8, that divides `bytes`.
  const std::int64_t alignment = (bytes | 8) & -(bytes | 8);
  if (reinterpret_cast<std::uintptr_t>(pointer(at)) % static_cast<std::uintptr_t>(alignment) == 0) return {};
  return Message::of("the address is not aligned to ", alignment, " bytes");
}

NNRT_FUNC Address<Cpu> Cpu::Device::import(const HostMemory& memory) const {
  auto* const start = static_cast<std::byte*>(memory.data);
  return {Buffer(start, detail::HostBlock{start, memory.bytes})};
}

}  // namespace nnrt::inline NNRT_CPU_ABI
