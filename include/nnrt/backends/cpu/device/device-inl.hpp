#pragma once

// Starts a CPU device: its threads, and its choice of kernels.

#include <algorithm>
#include <functional>
#include <memory>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <utility>

#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/backends/cpu/device/threads.hpp"
#include "nnrt/core/build.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ABI {

#ifndef NNRT_COMPILED  // the library has several sets: see src/cpu/device.cpp
inline std::vector<const InstructionSet*> usable_instruction_sets() {
  static constexpr InstructionSet own{isa_name, {}};
  return {&own};
}
#endif

NNRT_FUNC std::shared_ptr<Team> Startup::make_team(const Cpu::Options& options) {
  constexpr int max_threads = 1024;
  if (options.threads < 0 || options.threads > max_threads) {
    throw Error(ErrorCode::invalid_argument, "the number of threads must be from 0 to ", max_threads, ", not ",
                options.threads);
  }
  const int cores = std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, max_threads);
  const int threads = options.threads > 0 ? options.threads : cores;
  Scheduler scheduler = options.pool;
  if (!scheduler && threads > 1) {
    scheduler = [pool = std::make_shared<Eigen::ThreadPool>(threads - 1, /*allow_spinning=*/false)](
                    std::function<void()> task) { pool->Schedule(std::move(task)); };
  }
  return std::make_shared<Team>(threads, std::move(scheduler));
}

NNRT_FUNC const InstructionSet& Startup::choose_instruction_set(std::string_view wanted) {
  const std::vector<const InstructionSet*> usable = usable_instruction_sets();
  if (wanted.empty()) return *usable.back();
  if (wanted == "baseline") return *usable.front();
  std::string names;
  for (const InstructionSet* set : usable) {
    if (set->name == wanted) return *set;
    names += text(", ", set->name);
  }
  throw Error(ErrorCode::invalid_argument, "this program cannot use the instruction set '", wanted,
              "' on this processor; it can use baseline", names);
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ABI
