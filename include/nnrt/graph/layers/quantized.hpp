#pragma once

// Includes every layer on quantised tensors.

#include "nnrt/graph/layers/quantized/conversion.hpp"
#include "nnrt/graph/layers/quantized/elementwise.hpp"
#include "nnrt/graph/layers/quantized/products.hpp"
#include "nnrt/graph/layers/quantized/recurrent.hpp"
#include "nnrt/graph/layers/quantized/reductions.hpp"
