// What every program needs of the host: tensors, the CPU's device, and opening libraries at run time.

#include "nnrt/backends/cpu/device/interface-inl.hpp"
#include "nnrt/core/tensor-inl.hpp"
#include "nnrt/runtime/shared_library-inl.hpp"

nnrt::Error::~Error() = default;
