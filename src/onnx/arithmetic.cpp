// One half of ONNX's operators.

#include "nnrt/io/onnx/arithmetic_tables-inl.hpp"
