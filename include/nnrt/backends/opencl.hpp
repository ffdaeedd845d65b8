#pragma once

// The OpenCL backend, `nnrt::OpenCl`. Link with -lOpenCL, or have it loaded at run time: see opencl/library.hpp.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/backends/opencl/device.hpp"
#include "nnrt/model/model.hpp"
#include "nnrt/runtime/interface.hpp"

#ifdef NNRT_COMPILED
#define NNRT_HAS_OPENCL
#include "nnrt/runtime/instances.inc"
#else
#include "nnrt/backends/opencl/workloads.hpp"
#include "nnrt/runtime/runtime.hpp"
#endif

static_assert(nnrt::Backend<nnrt::OpenCl>);

#include "nnrt/core/restore_macros.inc"
