#pragma once

// The CPU backend, `nnrt::Cpu`. It needs Eigen, and uses the instruction set that the including file is compiled for.

#include "nnrt/backends/cpu/convolution.hpp"
#include "nnrt/backends/cpu/custom.hpp"
#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/backends/cpu/elementwise.hpp"
#include "nnrt/backends/cpu/gemm.hpp"
#include "nnrt/backends/cpu/movement.hpp"
#include "nnrt/backends/cpu/pool.hpp"
#include "nnrt/backends/cpu/ranking.hpp"
#include "nnrt/backends/cpu/reductions.hpp"
#include "nnrt/backends/cpu/resample.hpp"
#include "nnrt/runtime/runtime.hpp"

namespace nnrt {

#define NNRT_CPU_WORKLOAD(Primitive, Class)                        \
  template <>                                                      \
  class Workload<Cpu, op::Primitive> : public detail::cpu::Class { \
   public:                                                         \
    using detail::cpu::Class::Class;                               \
  }

NNRT_CPU_WORKLOAD(Elementwise, Elementwise);
NNRT_CPU_WORKLOAD(Conv, Convolution);
NNRT_CPU_WORKLOAD(ConvTranspose, TransposedConvolution);
NNRT_CPU_WORKLOAD(MatMul, Gemm);
NNRT_CPU_WORKLOAD(Pool, Pool);
NNRT_CPU_WORKLOAD(Resample, Resample);
NNRT_CPU_WORKLOAD(Suppress, Suppress);
NNRT_CPU_WORKLOAD(Reduce, Reduce);
NNRT_CPU_WORKLOAD(Softmax, Softmax);
NNRT_CPU_WORKLOAD(Normalize, Normalize);
NNRT_CPU_WORKLOAD(CumSum, CumSum);
NNRT_CPU_WORKLOAD(TopK, TopK);
NNRT_CPU_WORKLOAD(Pad, Pad);
NNRT_CPU_WORKLOAD(Gather, Gather);
NNRT_CPU_WORKLOAD(Scatter, Scatter);
NNRT_CPU_WORKLOAD(Custom, Custom);

#undef NNRT_CPU_WORKLOAD

static_assert(Backend<Cpu>);

}  // namespace nnrt
