#include "backends.hpp"

template class nnrt::Runtime<NNRT_BACKENDS>;
template class nnrt::Executor<NNRT_BACKENDS>;
