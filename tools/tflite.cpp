#include "nnrt/io/tflite.hpp"

template struct nnrt::TfliteReader<>;
