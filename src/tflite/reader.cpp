// The TFLite reader.

#include "nnrt/io/tflite-inl.hpp"
