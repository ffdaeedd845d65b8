#pragma once

// A lock between processes, so that only one at a time rewrites the tuning file.

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <share.h>
#include <sys/stat.h>
#else
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#endif

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>

namespace nnrt::detail::opencl {

/// Waits for an exclusive lock on `folder`, and holds it until destroyed. The system releases the lock of a process
/// that is killed. If the folder cannot be opened, nothing is locked, and the write that follows reports the failure.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder) {
#ifdef _WIN32
    // Windows cannot lock a folder. Instead, a file in it is opened with sharing denied, which fails while another has
    // it open.
    constexpr int most_tries = 1000;
    for (int tries = 0; tries < most_tries; ++tries) {
      descriptor_ = _wsopen((folder / "lock").c_str(), _O_CREAT | _O_TEMPORARY | _O_RDWR, _SH_DENYRW, _S_IWRITE);
      if (descriptor_ >= 0 || errno != EACCES) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
#else
    descriptor_ = ::open(folder.c_str(), O_RDONLY | O_CLOEXEC);
    while (::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
#endif
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

 private:
  int descriptor_ = -1;
};

}  // namespace nnrt::detail::opencl
