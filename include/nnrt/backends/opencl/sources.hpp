#pragma once

// An earlier path of this header, which stays valid.

#include "nnrt/backends/opencl/kernels/sources.hpp"
