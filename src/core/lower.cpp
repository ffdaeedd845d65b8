// The passes and the scheduler.

#include "nnrt/runtime/lower-inl.hpp"
