// OpenCL's own functions, where its library is loaded at run time.

#include "nnrt/backends/opencl/entry_points.hpp"
