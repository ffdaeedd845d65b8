cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES CXX)
add_compile_options(-Wall -Wextra -Werror)

# Stands for the project's own copy: the system's headers, with a mark that the program prints.
find_package(Eigen3 REQUIRED NO_MODULE)
target_compile_definitions(Eigen3::Eigen INTERFACE OWN_EIGEN)
add_subdirectory(subprojects/nnrt)

add_executable(cpu cpu.cpp)
target_link_libraries(cpu PRIVATE nnrt::cpu)
add_executable(opencl opencl.cpp)
target_link_libraries(opencl PRIVATE nnrt::opencl)
add_executable(readers readers.cpp)
target_link_libraries(readers PRIVATE nnrt::onnx nnrt::tflite)
