// Opening libraries at run time.

#include "nnrt/runtime/shared_library-inl.hpp"
