// The ONNX reader, without its operators.

#include "nnrt/io/onnx-inl.hpp"
