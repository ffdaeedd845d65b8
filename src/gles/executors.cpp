// The executors of OpenGL ES, alone and with the CPU behind it. Only a program that makes a CPU device needs that
// library.

#include "nnrt/backends/cpu/interface.hpp"
#include "nnrt/backends/gles/device.hpp"
#include "nnrt/runtime/executor.hpp"

template class nnrt::Executor<nnrt::Gles>;
template class nnrt::ExecutorBase<nnrt::Gles>;
template class nnrt::TensorHandle<nnrt::Gles>;

template class nnrt::Executor<nnrt::Gles, nnrt::Cpu>;
template class nnrt::ExecutorBase<nnrt::Gles, nnrt::Cpu>;
template class nnrt::TensorHandle<nnrt::Gles, nnrt::Cpu>;
