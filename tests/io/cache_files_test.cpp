// The files of the OpenCL backend's cache folder, which need no device.

#include <chrono>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "nnrt/backends/opencl/tuning/tuning_file.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace nnrt::test {
namespace {

using detail::StoredProgram;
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

TEST_CASE("tuners that share a file keep one another's results") {
  constexpr int tuners = 4;
  constexpr int problems = 25;
  const TemporaryFolder folder;
  std::vector<std::thread> threads;
  threads.reserve(tuners);
  for (int tuner = 0; tuner < tuners; ++tuner) {
    threads.emplace_back([&, tuner] {
      TuningFile own(folder.path(), "card");  // shares nothing but the file, as another process would
      for (int problem = 0; problem < problems; ++problem)
        own.record(detail::text(tuner * problems + problem), "tiled", 1);
    });
  }
  for (std::thread& thread : threads) thread.join();
  TuningFile all(folder.path(), "card");
  int kept = 0;
  for (int problem = 0; problem < tuners * problems; ++problem)
    kept += all.variant(detail::text(problem)) == "tiled" ? 1 : 0;
  CHECK(kept == tuners * problems);
}

TEST_CASE("a tuning file that is a link stays one") {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder / "cache");
  std::filesystem::create_symlink("../tuning.json", folder / "cache/tuning.json");
  for (const char* problem : {"while it dangles", "once it does not"}) {
    TuningFile(folder / "cache", "card").record(problem, "tiled", 1);
    CHECK(std::filesystem::is_symlink(folder / "cache/tuning.json"));
    CHECK(TuningFile(folder.path(), "card").variant(problem) == "tiled");
  }
}

TEST_CASE("old drafts are removed, and nothing else") {
  const TemporaryFolder folder;
  const auto stays = [&](const char* name, int minutes_old) {
    write_text(folder / name, "half");
    std::filesystem::last_write_time(folder / name,
                                     std::filesystem::file_time_type::clock::now() - std::chrono::minutes(minutes_old));
    detail::remove_abandoned_drafts(folder.path());
    return std::filesystem::exists(folder / name);
  };
  CHECK(!stays("tuning.json.123456.part", 60));
  CHECK(!stays("987.bin.123456.part", 60));
  CHECK(stays("tuning.json.123456.part", 0));
  CHECK(stays("model.safetensors.part", 60));
  CHECK(stays("tuning.json", 60));
}

}  // namespace
}  // namespace nnrt::test
