#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <random>
#include <span>
#include <string>
#include <string_view>

namespace nnrt::test {

/// A new folder, with a space and an accent in its name, that goes at the end of the scope.
class TemporaryFolder {
 public:
  TemporaryFolder()
      : path_(std::filesystem::temp_directory_path() / ("nnrt t\xc3\xa9st " + std::to_string(std::random_device()()))) {
    std::filesystem::create_directories(path_);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline std::string read_text(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline void write_text(const std::filesystem::path& path, std::string_view text) {
  std::ofstream(path, std::ios::binary) << text;
}

/// Gives `file` back. Under scripts/fuzz, it is also kept as a seed for the fuzzer of `format`.
inline const std::string& seed(std::string_view format, const std::string& file) {
  if (const char* corpus = std::getenv("NNRT_FUZZ_CORPUS")) {
    write_text(std::filesystem::path(corpus) / format / std::to_string(std::hash<std::string>{}(file)), file);
  }
  return file;
}

}  // namespace nnrt::test
