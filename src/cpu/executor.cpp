// The executor of the CPU alone.

#include "nnrt/runtime/executor.hpp"
#include "nnrt/backends/cpu/interface.hpp"

template class nnrt::Executor<nnrt::Cpu>;
template class nnrt::ExecutorBase<nnrt::Cpu>;
template class nnrt::TensorHandle<nnrt::Cpu>;
