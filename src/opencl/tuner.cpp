// The tuner, and its file.

#include "nnrt/backends/opencl/tuning/tuner-inl.hpp"
