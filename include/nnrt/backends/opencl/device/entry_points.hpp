#pragma once

// Defines the functions of the OpenCL API as calls into the library that library.hpp loads at run time, so that a
// program need not link OpenCL. Each line of the list gives a function and its number of parameters.

#include <mutex>
#include <tuple>
#include <type_traits>

#include "nnrt/backends/opencl/device/api.hpp"
#include "nnrt/backends/opencl/library.hpp"
#include "nnrt/runtime/entry_point.hpp"

namespace nnrt::detail::opencl {

struct LoadedApi {
  /// Looks up a function by name. The library of Pixel phones must first be enabled, and gives out its functions
  /// through `loadOpenCLPointer`.
  static SharedLibrary::Function find(const char* name) {
    const auto look_up = reinterpret_cast<void* (*)(const char*)>(library().find("loadOpenCLPointer"));
    if (look_up == nullptr) return library().find(name);
    static std::once_flag once;
    if (const auto enable = library().find("enableOpenCL")) std::call_once(once, enable);
    return reinterpret_cast<SharedLibrary::Function>(look_up(name));
  }

  /// Stands in for a function that the library lacks. It reports CL_INVALID_OPERATION as that function would report an
  /// error: as its result, or through its last argument.
  template <class Result, class... Arguments>
  static Result absent(Arguments... arguments) {
    if constexpr (std::is_same_v<Result, cl_int>) {
      return CL_INVALID_OPERATION;
    } else {
      const auto last = std::get<sizeof...(Arguments) - 1>(std::tie(arguments...));
      if constexpr (std::is_same_v<decltype(last), cl_int* const>) {
        if (last != nullptr) *last = CL_INVALID_OPERATION;
      }
      (void)last;
      return Result();
    }
  }
};

}  // namespace nnrt::detail::opencl

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define NNRT_OPENCL(function, parameters) NNRT_ENTRY_POINT(nnrt::detail::opencl::LoadedApi, function, parameters)

NNRT_OPENCL(clBuildProgram, 6)
NNRT_OPENCL(clCompileProgram, 9)
NNRT_OPENCL(clCreateBuffer, 5)
NNRT_OPENCL(clCreateCommandQueue, 4)
NNRT_OPENCL(clCreateContext, 6)
NNRT_OPENCL(clCreateContextFromType, 5)
NNRT_OPENCL(clCreateImage, 6)
NNRT_OPENCL(clCreateImage2D, 8)
NNRT_OPENCL(clCreateImage3D, 10)
NNRT_OPENCL(clCreateKernel, 3)
NNRT_OPENCL(clCreateKernelsInProgram, 4)
NNRT_OPENCL(clCreateProgramWithBinary, 7)
NNRT_OPENCL(clCreateProgramWithBuiltInKernels, 5)
NNRT_OPENCL(clCreateProgramWithSource, 5)
NNRT_OPENCL(clCreateSampler, 5)
NNRT_OPENCL(clCreateSubBuffer, 5)
NNRT_OPENCL(clCreateSubDevices, 5)
NNRT_OPENCL(clCreateUserEvent, 2)
NNRT_OPENCL(clEnqueueBarrier, 1)
NNRT_OPENCL(clEnqueueBarrierWithWaitList, 4)
NNRT_OPENCL(clEnqueueCopyBuffer, 9)
NNRT_OPENCL(clEnqueueCopyBufferRect, 13)
NNRT_OPENCL(clEnqueueCopyBufferToImage, 9)
NNRT_OPENCL(clEnqueueCopyImage, 9)
NNRT_OPENCL(clEnqueueCopyImageToBuffer, 9)
NNRT_OPENCL(clEnqueueFillBuffer, 9)
NNRT_OPENCL(clEnqueueFillImage, 8)
NNRT_OPENCL(clEnqueueMapBuffer, 10)
NNRT_OPENCL(clEnqueueMapImage, 12)
NNRT_OPENCL(clEnqueueMarker, 2)
NNRT_OPENCL(clEnqueueMarkerWithWaitList, 4)
NNRT_OPENCL(clEnqueueMigrateMemObjects, 7)
NNRT_OPENCL(clEnqueueNDRangeKernel, 9)
NNRT_OPENCL(clEnqueueNativeKernel, 10)
NNRT_OPENCL(clEnqueueReadBuffer, 9)
NNRT_OPENCL(clEnqueueReadBufferRect, 14)
NNRT_OPENCL(clEnqueueReadImage, 11)
NNRT_OPENCL(clEnqueueTask, 5)
NNRT_OPENCL(clEnqueueUnmapMemObject, 6)
NNRT_OPENCL(clEnqueueWaitForEvents, 3)
NNRT_OPENCL(clEnqueueWriteBuffer, 9)
NNRT_OPENCL(clEnqueueWriteBufferRect, 14)
NNRT_OPENCL(clEnqueueWriteImage, 11)
NNRT_OPENCL(clFinish, 1)
NNRT_OPENCL(clFlush, 1)
NNRT_OPENCL(clGetCommandQueueInfo, 5)
NNRT_OPENCL(clGetContextInfo, 5)
NNRT_OPENCL(clGetDeviceIDs, 5)
NNRT_OPENCL(clGetDeviceInfo, 5)
NNRT_OPENCL(clGetEventInfo, 5)
NNRT_OPENCL(clGetEventProfilingInfo, 5)
NNRT_OPENCL(clGetExtensionFunctionAddress, 1)
NNRT_OPENCL(clGetExtensionFunctionAddressForPlatform, 2)
NNRT_OPENCL(clGetImageInfo, 5)
NNRT_OPENCL(clGetKernelArgInfo, 6)
NNRT_OPENCL(clGetKernelInfo, 5)
NNRT_OPENCL(clGetKernelWorkGroupInfo, 6)
NNRT_OPENCL(clGetMemObjectInfo, 5)
NNRT_OPENCL(clGetPlatformIDs, 3)
NNRT_OPENCL(clGetPlatformInfo, 5)
NNRT_OPENCL(clGetProgramBuildInfo, 6)
NNRT_OPENCL(clGetProgramInfo, 5)
NNRT_OPENCL(clGetSamplerInfo, 5)
NNRT_OPENCL(clGetSupportedImageFormats, 6)
NNRT_OPENCL(clLinkProgram, 9)
NNRT_OPENCL(clReleaseCommandQueue, 1)
NNRT_OPENCL(clReleaseContext, 1)
NNRT_OPENCL(clReleaseDevice, 1)
NNRT_OPENCL(clReleaseEvent, 1)
NNRT_OPENCL(clReleaseKernel, 1)
NNRT_OPENCL(clReleaseMemObject, 1)
NNRT_OPENCL(clReleaseProgram, 1)
NNRT_OPENCL(clReleaseSampler, 1)
NNRT_OPENCL(clRetainCommandQueue, 1)
NNRT_OPENCL(clRetainContext, 1)
NNRT_OPENCL(clRetainDevice, 1)
NNRT_OPENCL(clRetainEvent, 1)
NNRT_OPENCL(clRetainKernel, 1)
NNRT_OPENCL(clRetainMemObject, 1)
NNRT_OPENCL(clRetainProgram, 1)
NNRT_OPENCL(clRetainSampler, 1)
NNRT_OPENCL(clSetEventCallback, 4)
NNRT_OPENCL(clSetKernelArg, 4)
NNRT_OPENCL(clSetMemObjectDestructorCallback, 3)
NNRT_OPENCL(clSetUserEventStatus, 2)
NNRT_OPENCL(clUnloadCompiler, 0)
NNRT_OPENCL(clUnloadPlatformCompiler, 1)
NNRT_OPENCL(clWaitForEvents, 2)
#ifdef CL_VERSION_2_0
NNRT_OPENCL(clCreateCommandQueueWithProperties, 4)
NNRT_OPENCL(clCreatePipe, 6)
NNRT_OPENCL(clCreateSamplerWithProperties, 3)
NNRT_OPENCL(clEnqueueSVMFree, 8)
NNRT_OPENCL(clEnqueueSVMMap, 8)
NNRT_OPENCL(clEnqueueSVMMemFill, 8)
NNRT_OPENCL(clEnqueueSVMMemcpy, 8)
NNRT_OPENCL(clEnqueueSVMUnmap, 5)
NNRT_OPENCL(clGetPipeInfo, 5)
NNRT_OPENCL(clSVMAlloc, 4)
NNRT_OPENCL(clSVMFree, 2)
NNRT_OPENCL(clSetKernelArgSVMPointer, 3)
NNRT_OPENCL(clSetKernelExecInfo, 4)
#endif
#ifdef CL_VERSION_2_1
NNRT_OPENCL(clCloneKernel, 2)
NNRT_OPENCL(clCreateProgramWithIL, 4)
NNRT_OPENCL(clEnqueueSVMMigrateMem, 8)
NNRT_OPENCL(clGetDeviceAndHostTimer, 3)
NNRT_OPENCL(clGetHostTimer, 2)
NNRT_OPENCL(clGetKernelSubGroupInfo, 8)
NNRT_OPENCL(clSetDefaultDeviceCommandQueue, 3)
#endif
#ifdef CL_VERSION_2_2
NNRT_OPENCL(clSetProgramReleaseCallback, 3)
NNRT_OPENCL(clSetProgramSpecializationConstant, 4)
#endif
#ifdef CL_VERSION_3_0
NNRT_OPENCL(clCreateBufferWithProperties, 6)
NNRT_OPENCL(clCreateImageWithProperties, 7)
NNRT_OPENCL(clSetContextDestructorCallback, 3)
#endif

#undef NNRT_OPENCL
#pragma GCC diagnostic pop
