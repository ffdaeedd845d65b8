#pragma once

#include "nnrt/io/onnx.hpp"
#include "nnrt/io/tflite.hpp"

// Both readers, compiled once each: in onnx.cpp and tflite.cpp.
extern template struct nnrt::OnnxReader<>;
extern template struct nnrt::TfliteReader<>;
