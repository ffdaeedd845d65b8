// Other settings, after every header of nnrt. CLHPP has been read by then, but they must not clash with nnrt's.

#include "every_header.hpp"

#define CL_HPP_TARGET_OPENCL_VERSION 200
#define CL_HPP_MINIMUM_OPENCL_VERSION 200
#include <CL/opencl.hpp>

bool errors_are_nnrts() try {
  const nnrt::OpenCl::Device device;
  device.allocate(device.max_allocation() + 1);
  return false;
} catch (const nnrt::Error& error) {
  return error.code() == nnrt::ErrorCode::device;
}
