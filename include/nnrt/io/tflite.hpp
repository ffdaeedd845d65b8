#pragma once

// `read_tflite`, which gives a `Model` from a TFLite file. It is declared in tflite/interface.hpp.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/io/tflite/interface.hpp"

#ifndef NNRT_COMPILED
#include "nnrt/io/tflite-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
