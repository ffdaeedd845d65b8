// A user's settings for CLHPP before every header of nnrt. Linked with settings_after.cpp.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 110
#include <CL/opencl.hpp>

// What windows.h defines.
#define near
#define far
#define small char

#include "every_header.hpp"
#include "network.hpp"

bool errors_are_nnrts();

bool errors_are_clhpps() try {
  const cl::Buffer empty(nnrt::OpenCl::Device().context(), CL_MEM_READ_WRITE, 0);
  return false;
} catch (const cl::Error& error) {
  return error.err() == CL_INVALID_BUFFER_SIZE;
}

int main() { return runs_on<nnrt::OpenCl>() && errors_are_clhpps() && errors_are_nnrts() ? 0 : 1; }
