#pragma once

// `read_onnx`, which gives a `Model` from an ONNX file. It is declared in onnx/interface.hpp.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/io/onnx/interface.hpp"

#ifndef NNRT_COMPILED
#include "nnrt/io/onnx-inl.hpp"
#endif

#include "nnrt/core/restore_macros.inc"
