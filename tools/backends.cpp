// The executor of all three backends, which is not among the lists that the libraries hold.

#include "backends.hpp"

#include "nnrt/runtime/runtime.hpp"

template class nnrt::Executor<nnrt::OpenCl, nnrt::Gles, nnrt::Cpu>;
template class nnrt::ExecutorBase<nnrt::OpenCl, nnrt::Gles, nnrt::Cpu>;
template class nnrt::TensorHandle<nnrt::OpenCl, nnrt::Gles, nnrt::Cpu>;
