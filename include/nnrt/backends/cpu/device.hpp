#pragma once

// All that is needed to create a `Cpu::Device`, without the workloads that run on it.

#include "nnrt/core/hide_macros.inc"

#include <memory>
#include <string_view>
#include <vector>

#include "nnrt/backends/cpu/interface.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ABI {

/// The instruction sets that the program has and this processor can run, from the baseline up to the best.
std::vector<const InstructionSet*> usable_instruction_sets();

/// The two choices that the constructor of `Cpu::Device` makes: its threads and its instruction set.
struct Startup {
  static std::shared_ptr<Team> make_team(const Cpu::Options& options);
  /// The set that is called `wanted`, or the best if that is empty.
  static const InstructionSet& choose_instruction_set(std::string_view wanted);
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ABI

#ifndef NNRT_COMPILED
#include "nnrt/backends/cpu/device/device-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
