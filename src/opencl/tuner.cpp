// The tuner, and its file.

#include "nnrt/backends/opencl/tuner-inl.hpp"
