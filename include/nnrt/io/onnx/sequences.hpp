#pragma once

// The operators on sequences of time steps, tokens or samples.

#include "nnrt/io/onnx/attention.hpp"
#include "nnrt/io/onnx/recurrent.hpp"
#include "nnrt/io/onnx/signal.hpp"
