// The lists of backends whose executors the libraries hold. Each backend's header ends with this file, so a list is
// declared as soon as all its backends are. Any other list needs runtime/runtime.hpp, and is compiled where it is used.

#ifdef NNRT_HAS_CPU
extern template class nnrt::Executor<nnrt::Cpu>;
extern template class nnrt::TensorHandle<nnrt::Cpu>;
#endif

#ifdef NNRT_HAS_OPENCL
extern template class nnrt::Executor<nnrt::OpenCl>;
extern template class nnrt::TensorHandle<nnrt::OpenCl>;
#endif

#if defined(NNRT_HAS_OPENCL) && defined(NNRT_HAS_CPU)
extern template class nnrt::Executor<nnrt::OpenCl, nnrt::Cpu>;
extern template class nnrt::TensorHandle<nnrt::OpenCl, nnrt::Cpu>;
#endif

#ifdef NNRT_HAS_GLES
extern template class nnrt::Executor<nnrt::Gles>;
extern template class nnrt::TensorHandle<nnrt::Gles>;
#endif

#if defined(NNRT_HAS_GLES) && defined(NNRT_HAS_CPU)
extern template class nnrt::Executor<nnrt::Gles, nnrt::Cpu>;
extern template class nnrt::TensorHandle<nnrt::Gles, nnrt::Cpu>;
#endif
