// The text of the OpenCL kernels.

#include "nnrt/backends/opencl/kernels/sources-inl.hpp"
