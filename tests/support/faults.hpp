#pragma once

#include <atomic>
#include <cstdint>
#include <string>

// allocations.cpp replaces `operator new`, and opencl_calls.cpp stands before the OpenCL driver. Both report here.

namespace nnrt::test {

/// Counts calls of one kind, and makes one of them fail.
struct Calls {
  std::atomic<std::int64_t> made = 0;
  std::atomic<std::int64_t> held = 0;  ///< blocks or references taken, less those given back
  std::int64_t failing = -1;

  bool next_fails() { return made++ == failing; }
};

inline std::atomic<int> allocations_of_all_threads = 0;
/// Where this thread's allocations are counted, if anywhere. The driver's own are not.
inline thread_local Calls* allocations = nullptr;
inline std::atomic<Calls*> opencl_calls = nullptr;
/// The programs and kernels that the driver has rejected. A test of a variant must not pass because the next stood in.
inline std::atomic<int> rejected_programs = 0;
/// What was last wrong with the arguments that this thread gave a kernel.
inline thread_local std::string last_argument_mistake;

}  // namespace nnrt::test
