// Must not compile: an executor for a backend whose workloads this file lacks.

#include "nnrt/backends/cpu/device.hpp"
#include "nnrt/runtime/runtime.hpp"

#ifdef MISTAKE
void load(const nnrt::Model& model) { nnrt::Runtime<nnrt::Cpu>().load(model); }
#endif
