#pragma once

// The CPU backend, `nnrt::Cpu`. Header-only code needs Eigen.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/model/model.hpp"
#include "nnrt/runtime/interface.hpp"

#ifdef NNRT_COMPILED
#define NNRT_HAS_CPU
#include "nnrt/runtime/instances.inc"
#else
#include "nnrt/backends/cpu/workloads.hpp"
#include "nnrt/runtime/runtime.hpp"
#endif

static_assert(nnrt::Backend<nnrt::Cpu>);

#include "nnrt/core/restore_macros.inc"
