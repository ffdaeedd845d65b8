#include <cstring>

#include "fuzz/models.hpp"

using namespace nnrt;

/// Sizes, indices and options are mostly aligned 32-bit integers.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (size < 4 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const auto number = static_cast<std::int32_t>(fuzz::telling_number(random));
  std::memcpy(data + random() % (size / 4) * 4, &number, 4);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return fuzz::attempt(data, size,
                       [](fuzz::Bytes file) { fuzz::load_and_run(read_tflite(file, {fuzz::limits}), file); });
}
