#pragma once

// The whole of `OpenCl::Device`, without the workloads.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/backends/opencl/interface.hpp"

#include "nnrt/core/restore_macros.inc"
