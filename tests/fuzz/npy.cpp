#include "nnrt/io/npy.hpp"

#include "fuzz/fuzz.hpp"

using namespace nnrt;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz::attempt(data, size, [](fuzz::Bytes file) { read_npy(file, fuzz::limits).to<float>(); });
}
