// OpenCL devices, with their caches of programs.

#include "nnrt/backends/opencl/hardware-inl.hpp"
#include "nnrt/backends/opencl/interface-inl.hpp"
#include "nnrt/backends/opencl/library-inl.hpp"
