#pragma once

// Every layer function.

#include "nnrt/core/hide_macros.inc"

#include "nnrt/core/quantization.hpp"

#include "nnrt/graph/begin_builders.inc"

#include "nnrt/graph/layers/blocks.hpp"
#include "nnrt/graph/layers/custom.hpp"
#include "nnrt/graph/layers/detection.hpp"
#include "nnrt/graph/layers/dropout.hpp"
#include "nnrt/graph/layers/einsum.hpp"
#include "nnrt/graph/layers/elementwise.hpp"
#include "nnrt/graph/layers/indexing.hpp"
#include "nnrt/graph/layers/normalization.hpp"
#include "nnrt/graph/layers/packed.hpp"
#include "nnrt/graph/layers/products.hpp"
#include "nnrt/graph/layers/quantized.hpp"
#include "nnrt/graph/layers/recurrent.hpp"
#include "nnrt/graph/layers/recurrent_unrolling.hpp"
#include "nnrt/graph/layers/reductions.hpp"
#include "nnrt/graph/layers/resize.hpp"
#include "nnrt/graph/layers/views.hpp"
#include "nnrt/graph/layers/windows.hpp"

#include "nnrt/graph/end_builders.inc"

#include "nnrt/core/restore_macros.inc"
