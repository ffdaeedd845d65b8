// The other half of ONNX's operators.

#include "nnrt/io/onnx/movement_tables-inl.hpp"
