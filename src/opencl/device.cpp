// OpenCL devices, with their caches of programs.

#include "nnrt/backends/opencl/device/hardware-inl.hpp"
#include "nnrt/backends/opencl/device/interface-inl.hpp"
#include "nnrt/backends/opencl/device/library-inl.hpp"
