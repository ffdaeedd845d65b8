#pragma once

// An earlier path of this header, which stays valid.

#include "nnrt/backends/cpu/simd/simd.hpp"
