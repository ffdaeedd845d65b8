// The files of the OpenCL backend's cache folder, which need no device.

#include <string>

#include "nnrt/backends/opencl/tuning_file.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace nnrt::test {
namespace {

using detail::opencl::StoredProgram;
using detail::opencl::TuningFile;

/// The variant that a tuning file with these contents has for "problem" on "card".
std::string variant_in(const std::string& contents) {
  const TemporaryFolder folder;
  write_text(folder / "tuning.json", seed("tuning", contents));
  return TuningFile(folder.path(), "card").variant("problem");
}

TEST_CASE("stored programs are taken one by one, and a cut or changed one is not") {
  const std::string first = StoredProgram{"key", "binary"}.bytes();
  const std::string both = first + StoredProgram{"", "another"}.bytes();
  std::string_view rest = seed("programs", both);
  CHECK(StoredProgram::take(rest).value().key == "key");
  CHECK(StoredProgram::take(rest).value().binary == "another");
  CHECK(rest.empty());
  for (std::size_t at = 0; at < first.size(); ++at) {
    std::string changed = first;
    changed[at] ^= '\x80';
    for (std::string_view damaged : {std::string_view(first).substr(0, at), std::string_view(changed)}) {
      CHECK(!StoredProgram::take(damaged));
    }
  }
}

TEST_CASE("a tuning file may be saved as editors save it") {
  const std::string devices = R"("devices": {"card": {"problem": {"variant": "tiled", "microseconds": 1.5}}})";
  CHECK(variant_in("{\"version\": 1, " + devices + "}") == "tiled");
  CHECK(variant_in("\xef\xbb\xbf{\r\n\t\"version\": 1.0, // a note\r\n\t" + devices + "\r\n}\r\n\r\n") == "tiled");
  CHECK(variant_in("\r\n").empty());
}

TEST_CASE("a bad tuning file is refused with its cause") {
  CHECK_REFUSED("line 2", variant_in("{\"version\": 1,\n\"devices\": {},}"));
  CHECK_REFUSED("has no table of devices", variant_in(R"({"version": 1, "devices": []})"));
  CHECK_REFUSED("nested too deeply", variant_in(std::string(100'000, '[')));
}

}  // namespace
}  // namespace nnrt::test
