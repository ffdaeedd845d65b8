// The workloads of OpenGL ES.

#include "nnrt/backends/gles/workloads.hpp"
#include "nnrt/backends/gles/library-inl.hpp"
#include "nnrt/runtime/workload_table.hpp"

nnrt::detail::WorkloadTable<nnrt::Gles> nnrt::detail::Builtin<nnrt::Gles>::table(const Gles::Device&) {
  return workload_table<Gles>;
}
