cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES CXX)
add_compile_options(-Wall -Wextra -Werror)

if(EXISTS "${PROJECT_SOURCE_DIR}/subprojects/nnrt")
  set(NNRT_LIBRARIES cpu safetensors)
  add_subdirectory(subprojects/nnrt)
else()
  find_package(nnrt 0.1 REQUIRED)
endif()

add_executable(main main.cpp)
target_link_libraries(main PRIVATE nnrt::compiled::cpu nnrt::compiled::safetensors)
