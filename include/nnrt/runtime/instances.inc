// The lists of backends whose executors the libraries hold. Any other list needs runtime/runtime.hpp, and is compiled where it
// is used.
//
// A file that lacks the executor's bodies just links to the libraries. One that has them must be told not to compile them again.
// So executor.hpp and each backend's header end with this file, and a list is declared once all that it takes has been read.

#ifdef NNRT_HAS_EXECUTOR

#ifdef NNRT_HAS_CPU
extern template class nnrt::Executor<nnrt::Cpu>;
extern template class nnrt::ExecutorBase<nnrt::Cpu>;
extern template class nnrt::TensorHandle<nnrt::Cpu>;
#endif

#ifdef NNRT_HAS_OPENCL
extern template class nnrt::Executor<nnrt::OpenCl>;
extern template class nnrt::ExecutorBase<nnrt::OpenCl>;
extern template class nnrt::TensorHandle<nnrt::OpenCl>;
#endif

#if defined(NNRT_HAS_OPENCL) && defined(NNRT_HAS_CPU)
extern template class nnrt::Executor<nnrt::OpenCl, nnrt::Cpu>;
extern template class nnrt::ExecutorBase<nnrt::OpenCl, nnrt::Cpu>;
extern template class nnrt::TensorHandle<nnrt::OpenCl, nnrt::Cpu>;
#endif

#ifdef NNRT_HAS_GLES
extern template class nnrt::Executor<nnrt::Gles>;
extern template class nnrt::ExecutorBase<nnrt::Gles>;
extern template class nnrt::TensorHandle<nnrt::Gles>;
#endif

#if defined(NNRT_HAS_GLES) && defined(NNRT_HAS_CPU)
extern template class nnrt::Executor<nnrt::Gles, nnrt::Cpu>;
extern template class nnrt::ExecutorBase<nnrt::Gles, nnrt::Cpu>;
extern template class nnrt::TensorHandle<nnrt::Gles, nnrt::Cpu>;
#endif

#endif
