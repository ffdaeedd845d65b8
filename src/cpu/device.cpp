// The CPU device, and its choice among the objects that kernels.cpp is compiled to. The build defines
// NNRT_CPU_WITH_<set> for each set beyond the baseline.

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#include "nnrt/backends/cpu/device/device-inl.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ABI {

extern "C" const InstructionSet nnrt_cpu_baseline, nnrt_cpu_avx2, nnrt_cpu_avx2_vnni, nnrt_cpu_avx512,
    nnrt_cpu_avx512_vnni, nnrt_cpu_neon_dot;

namespace {

#ifdef __x86_64__

// These ask for what the flags in meson.build allow. The builtin also checks that the system saves the registers.

[[maybe_unused]] bool has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
}

/// Clang 16's builtin does not know AVX-VNNI.
[[maybe_unused]] bool has_avx2_vnni() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & bit_AVXVNNI) != 0;
}

[[maybe_unused]] bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

#endif

}  // namespace

std::vector<const InstructionSet*> usable_instruction_sets() {
  std::vector sets{&nnrt_cpu_baseline};
#ifdef NNRT_CPU_WITH_avx2
  if (has_avx2()) sets.push_back(&nnrt_cpu_avx2);
#endif
#ifdef NNRT_CPU_WITH_avx2_vnni
  if (has_avx2_vnni()) sets.push_back(&nnrt_cpu_avx2_vnni);
#endif
#ifdef NNRT_CPU_WITH_avx512
  if (has_avx512()) sets.push_back(&nnrt_cpu_avx512);
#endif
#ifdef NNRT_CPU_WITH_avx512_vnni
  if (has_avx512() && __builtin_cpu_supports("avx512vnni")) sets.push_back(&nnrt_cpu_avx512_vnni);
#endif
#ifdef NNRT_CPU_WITH_neon_dot
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) sets.push_back(&nnrt_cpu_neon_dot);
#endif
  return sets;
}

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ABI
