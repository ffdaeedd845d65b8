// The workloads of OpenCL.

#include "nnrt/backends/opencl/workloads.hpp"
#include "nnrt/runtime/workload_table.hpp"

nnrt::detail::WorkloadTable<nnrt::OpenCl> nnrt::detail::Builtin<nnrt::OpenCl>::table(const OpenCl::Device&) {
  return workload_table<OpenCl>;
}
