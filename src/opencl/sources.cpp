// The text of the OpenCL kernels.

#include "nnrt/backends/opencl/sources-inl.hpp"
