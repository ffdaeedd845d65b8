# For projects that vendor nnrt with add_subdirectory. nnrt's own programs and tests are built by Meson.
cmake_minimum_required(VERSION 3.16)
project(nnrt LANGUAGES CXX)

find_package(Threads REQUIRED)
add_library(nnrt_core INTERFACE)
add_library(nnrt::core ALIAS nnrt_core)
target_include_directories(nnrt_core INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
target_compile_features(nnrt_core INTERFACE cxx_std_20)
target_link_libraries(nnrt_core INTERFACE Threads::Threads)

foreach(part cpu opencl gles onnx tflite safetensors)
  add_library(nnrt_${part} INTERFACE)
  add_library(nnrt::${part} ALIAS nnrt_${part})
  target_link_libraries(nnrt_${part} INTERFACE nnrt::core)
endforeach()

# A header-only library: the project's own target if it has one, or else the folder NNRT_<name>_INCLUDE_DIR, which is
# searched for unless it is set. One that is missing troubles only those who include the part's header.
function(nnrt_needs part name target header)
  if(TARGET ${target})
    target_link_libraries(nnrt_${part} INTERFACE ${target})
    return()
  endif()
  find_path(NNRT_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN})
  if(NNRT_${name}_INCLUDE_DIR)
    target_include_directories(nnrt_${part} SYSTEM INTERFACE "${NNRT_${name}_INCLUDE_DIR}")
  endif()
endfunction()

nnrt_needs(cpu EIGEN Eigen3::Eigen Eigen/Core eigen3)
nnrt_needs(opencl CLHPP OpenCL::HeadersCpp CL/opencl.hpp)
nnrt_needs(opencl JSON nlohmann_json::nlohmann_json nlohmann/json.hpp)
nnrt_needs(onnx PROTOZERO protozero::protozero protozero/pbf_reader.hpp)
nnrt_needs(tflite FLATBUFFERS flatbuffers::flatbuffers flatbuffers/flatbuffers.h)
nnrt_needs(safetensors JSON nlohmann_json::nlohmann_json nlohmann/json.hpp)

if(NOT TARGET OpenCL::OpenCL)
  find_package(OpenCL QUIET)
endif()
target_link_libraries(nnrt_opencl INTERFACE OpenCL::OpenCL)
target_link_libraries(nnrt_gles INTERFACE EGL GLESv2)
