#pragma once

// An earlier path of this header, which stays valid.

#include "nnrt/runtime/cache_files.hpp"
