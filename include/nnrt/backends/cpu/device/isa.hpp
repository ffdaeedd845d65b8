#pragma once

// Names the instruction set that the including file is compiled for, and the inline namespaces that follow from it.

#include <cstdint>

// The kernels lie in an inline namespace that is named for the instruction set. Files built with different `-march`
// would otherwise share inline functions that disagree on the vector width and on how weights are packed. That does not
// keep the standard library's inline functions apart, so it does not make it safe to mix such files: the libraries do
// that.
#if defined(EIGEN_DONT_VECTORIZE)
#define NNRT_CPU_ISA generic
#elif defined(__AVX512BW__) && defined(__AVX512VL__) && defined(__AVX512VNNI__)
#define NNRT_CPU_ISA avx512_vnni
#elif defined(__AVX512BW__) && defined(__AVX512VL__)
#define NNRT_CPU_ISA avx512
#elif defined(__AVX512F__)
#define NNRT_CPU_ISA avx512f
#elif defined(__AVXVNNI__)
#define NNRT_CPU_ISA avx2_vnni
#elif defined(__AVX2__)
#define NNRT_CPU_ISA avx2
#elif defined(__AVX__)
#define NNRT_CPU_ISA avx
#elif defined(__SSE4_1__)
#define NNRT_CPU_ISA sse4
#elif defined(__SSE2__)
#define NNRT_CPU_ISA sse2
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
#define NNRT_CPU_ISA neon_dot
#elif defined(__ARM_NEON)
#define NNRT_CPU_ISA neon
#else
#define NNRT_CPU_ISA generic
#endif

// In header-only code `Cpu` and its threads are in that namespace too, since an executor holds the kernels themselves.
// With the libraries they know no instruction set.
#ifdef NNRT_COMPILED
#define NNRT_CPU_ABI compiled
#else
#define NNRT_CPU_ABI NNRT_CPU_ISA
#endif

#define NNRT_CPU_QUOTE(name) #name
#define NNRT_CPU_NAME(name) NNRT_CPU_QUOTE(name)

namespace nnrt::detail::cpu {

using Index = std::int64_t;

inline namespace NNRT_CPU_ISA {
inline constexpr const char* isa_name = NNRT_CPU_NAME(NNRT_CPU_ISA);
}

}  // namespace nnrt::detail::cpu

#undef NNRT_CPU_NAME
#undef NNRT_CPU_QUOTE
