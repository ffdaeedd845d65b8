#pragma once

// A GPU library that is opened at run time, so that a program starts on a machine that lacks it.

#include <filesystem>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace nnrt::detail {

/// Opens its file on first use, and never closes it, since drivers do not survive that. Safe to use from several
/// threads.
class SharedLibrary {
 public:
  using Function = void (*)();

  /// The environment variable `variable`, if it is set, names the file. Otherwise the first of `usual` that opens is
  /// used.
  SharedLibrary(std::string title, const char* variable, std::vector<std::filesystem::path> usual);

  /// Opens this file and no other. Throws if that fails, or if another is open already.
  void use(const std::filesystem::path& path);

  bool is_present();
  /// Throws `ErrorCode::no_device`, with the system's reason, unless the library is present.
  void require();

  /// Null if the library is absent or has no such function.
  Function find(const char* name);

 private:
  void open_once();

  std::string title_;
  const char* variable_;
  std::vector<std::filesystem::path> candidates_;  ///< the files that are still to try
  std::mutex mutex_;
  void* handle_ = nullptr;
  std::filesystem::path opened_;
  std::string failure_;
};

}  // namespace nnrt::detail

#ifndef NNRT_COMPILED
#include "nnrt/runtime/shared_library-inl.hpp"
#endif
