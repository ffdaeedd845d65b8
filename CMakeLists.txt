# For projects that take nnrt in with CMake. nnrt's own programs and tests are built by Meson.
cmake_minimum_required(VERSION 3.16)
project(nnrt VERSION 0.2.0 LANGUAGES CXX)

# A setting that the vendoring project has made with a plain `set` is kept.
function(nnrt_setting name default meaning)
  if(NOT DEFINED ${name})
    set(${name} "${default}" CACHE STRING "${meaning}")
  endif()
endfunction()

nnrt_setting(NNRT_LIBRARIES "" "The parts to compile, of: cpu opencl gles onnx tflite safetensors generation")
nnrt_setting(NNRT_CPU_SETS "avx2;avx2_vnni;avx512;avx512_vnni;neon_dot"
  "The instruction sets, beyond the baseline, that the compiled CPU backend can choose among")
nnrt_setting(NNRT_LOAD_GPU_LIBRARIES AUTO
  "Load OpenCL, EGL and OpenGL ES at run time: ON, OFF, or AUTO for the compiled libraries only")
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" nnrt_top_level)
option(NNRT_INSTALL "Install nnrt with this project" ${nnrt_top_level})

set(nnrt_include_dir "${CMAKE_CURRENT_SOURCE_DIR}/include")
set(nnrt_imported)
include(cmake/nnrtTargets.cmake)

if(NNRT_INSTALL)
  include(GNUInstallDirs)
  configure_file(cmake/nnrtConfig.cmake.in nnrtConfig.cmake @ONLY)
  configure_file(cmake/nnrtConfigVersion.cmake.in nnrtConfigVersion.cmake @ONLY)
  install(DIRECTORY include/nnrt TYPE INCLUDE)
  install(FILES cmake/nnrtTargets.cmake "${PROJECT_BINARY_DIR}/nnrtConfig.cmake"
    "${PROJECT_BINARY_DIR}/nnrtConfigVersion.cmake" DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/nnrt")
endif()

if(NNRT_LIBRARIES)
  add_subdirectory(src)
endif()
