#pragma once

// The class that runs each primitive on the CPU, for the instruction set that this file is compiled for.

#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/backends/cpu/kernels/attention.hpp"
#include "nnrt/backends/cpu/kernels/convolution.hpp"
#include "nnrt/backends/cpu/kernels/custom.hpp"
#include "nnrt/backends/cpu/kernels/elementwise.hpp"
#include "nnrt/backends/cpu/kernels/gemm.hpp"
#include "nnrt/backends/cpu/kernels/movement.hpp"
#include "nnrt/backends/cpu/kernels/packed_product.hpp"
#include "nnrt/backends/cpu/kernels/pool.hpp"
#include "nnrt/backends/cpu/kernels/ranking.hpp"
#include "nnrt/backends/cpu/kernels/recurrent.hpp"
#include "nnrt/backends/cpu/kernels/reductions.hpp"
#include "nnrt/backends/cpu/kernels/resample.hpp"
#include "nnrt/backends/cpu/kernels/separable.hpp"

namespace nnrt::detail {

#define NNRT_CPU_WORKLOAD(Primitive, Class)                      \
  template <>                                                    \
  class Implementation<Cpu, op::Primitive> : public cpu::Class { \
   public:                                                       \
    using cpu::Class::Class;                                     \
  }

NNRT_CPU_WORKLOAD(Elementwise, Elementwise);
NNRT_CPU_WORKLOAD(Conv, Convolution);
NNRT_CPU_WORKLOAD(ConvTranspose, TransposedConvolution);
NNRT_CPU_WORKLOAD(Separable, Separable);
NNRT_CPU_WORKLOAD(MatMul, Gemm);
NNRT_CPU_WORKLOAD(PackedMatMul, PackedProduct);
NNRT_CPU_WORKLOAD(Attention, Attention);
NNRT_CPU_WORKLOAD(CachedAttention, Attention);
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
NNRT_CPU_WORKLOAD(Recurrent, Recurrent);
NNRT_CPU_WORKLOAD(Custom, Custom);

#undef NNRT_CPU_WORKLOAD

}  // namespace nnrt::detail
