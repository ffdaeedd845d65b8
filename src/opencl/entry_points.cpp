// OpenCL's own functions, where its library is loaded at run time.

#include "nnrt/backends/opencl/device/entry_points.hpp"
