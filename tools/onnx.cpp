#include "nnrt/io/onnx.hpp"

template struct nnrt::OnnxReader<>;
