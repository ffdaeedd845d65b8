#pragma once

// All that a program needs beside its backends: `Runtime` and `Executor` for any list of them, models and the layers.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/graph/layers.hpp"
#include "nnrt/runtime/executor.hpp"

#include "nnrt/core/restore_macros.inc"
