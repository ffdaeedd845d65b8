#include <nnrt/backends/opencl.hpp>

#include "network.hpp"

int main() { return runs_on<nnrt::OpenCl>() ? 0 : 1; }
