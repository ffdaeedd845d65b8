#pragma once

// Every quantised layer.

#include "nnrt/graph/layers/quantized/conversion.hpp"
#include "nnrt/graph/layers/quantized/elementwise.hpp"
#include "nnrt/graph/layers/quantized/products.hpp"
#include "nnrt/graph/layers/quantized/recurrent.hpp"
#include "nnrt/graph/layers/quantized/reductions.hpp"
