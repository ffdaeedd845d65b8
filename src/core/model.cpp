// Models, and the plain loops that evaluate their constants.

#include "nnrt/model/evaluate-inl.hpp"
#include "nnrt/model/model-inl.hpp"
#include "nnrt/runtime/constant_values-inl.hpp"
