#include <string>
#include <string_view>

#include "fuzz/fuzz.hpp"
#include "nnrt/runtime/cache_files.hpp"

using namespace nnrt;
using detail::StoredProgram;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  std::string_view rest = file;
  std::string taken;
  while (const auto program = StoredProgram::take(rest)) taken += program->bytes();
  fuzz::require(taken.append(rest) == file, "what is taken is written back as it was");
  return 0;
}
