// The CPU's kernels. The build compiles this file once for each instruction set, with NNRT_CPU_SET as the name of the
// one symbol that the object shows.
//
// Every other symbol is made local, by `-fwhole-program` or by `objcopy`. Otherwise the linker would keep one copy of
// each inline function that the objects share, such as those of `std::vector`, and might give a copy with AVX
// instructions to a processor that has none. For the same reason nothing here may run before `main`: the symbol is a
// constant, and Eigen's streams are left out.

#define EIGEN_NO_IO

#include "nnrt/backends/cpu/workloads.hpp"
#include "nnrt/runtime/workload_table.hpp"

#if __has_cpp_attribute(gnu::externally_visible)
#define NNRT_VISIBLE [[gnu::externally_visible]]
#else
#define NNRT_VISIBLE
#endif

extern "C" {
NNRT_VISIBLE extern constexpr nnrt::detail::cpu::InstructionSet NNRT_CPU_SET{nnrt::detail::cpu::isa_name,
                                                                             nnrt::detail::workload_table<nnrt::Cpu>};
}
