#pragma once

// Includes `OpenCl` and `OpenCl::Device` without the workloads, for code that opens a device but compiles no kernels.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/backends/opencl/interface.hpp"

#include "nnrt/core/restore_macros.inc"
