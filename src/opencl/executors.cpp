// The executors of OpenCL, alone and with the CPU behind it. Only a program that makes a CPU device needs that library.

#include "nnrt/backends/cpu/interface.hpp"
#include "nnrt/backends/opencl/interface.hpp"
#include "nnrt/runtime/executor.hpp"

template class nnrt::Executor<nnrt::OpenCl>;
template class nnrt::ExecutorBase<nnrt::OpenCl>;
template class nnrt::TensorHandle<nnrt::OpenCl>;

template class nnrt::Executor<nnrt::OpenCl, nnrt::Cpu>;
template class nnrt::ExecutorBase<nnrt::OpenCl, nnrt::Cpu>;
template class nnrt::TensorHandle<nnrt::OpenCl, nnrt::Cpu>;
