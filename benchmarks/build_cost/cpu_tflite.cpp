// A whole program with one backend and one reader.

#include <nnrt/backends/cpu.hpp>
#include <nnrt/io/tflite.hpp>

int main(int argc, char** argv) { nnrt::Runtime<nnrt::Cpu>().load(nnrt::read_tflite(argv[argc - 1])).run(); }
