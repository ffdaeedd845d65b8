// Running a model in stages.

#include "nnrt/runtime/stages-inl.hpp"
