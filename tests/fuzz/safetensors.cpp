#include "nnrt/io/safetensors.hpp"

#include "fuzz/fuzz.hpp"

using namespace nnrt;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz::attempt(data, size, [](fuzz::Bytes file) {
    for (const auto& [name, tensor] : read_safetensors(file, fuzz::limits)) tensor.to<float>();
  });
}
