#include <cstdio>
#include <nnrt/backends/cpu.hpp>

#include "network.hpp"

int main() {
#ifdef OWN_EIGEN
  std::puts("with the project's own Eigen");
#endif
  return runs_on<nnrt::Cpu>() ? 0 : 1;
}
