#include "fuzz/fuzz.hpp"
#include "nnrt/backends/opencl/tuning/tuning_file.hpp"
#include "support/files.hpp"

using namespace nnrt;
using detail::opencl::TuningFile;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const test::TemporaryFolder folder;
  test::write_text(folder / "tuning.json", {reinterpret_cast<const char*>(data), size});
  try {
    TuningFile(folder.path(), "card").record("problem", "variant", 1);
  } catch (const Error&) {
    return 0;
  }
  fuzz::require(TuningFile(folder.path(), "card").variant("problem") == "variant", "a recorded result is read again");
  return 0;
}
