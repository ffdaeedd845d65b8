#pragma once

// Lets processes take turns at changing a file.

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

/// Waits until no other process or thread holds `folder`, and holds it for a scope. The system lets go of it for a
/// process that is killed. A folder that cannot be opened is not held, and the write that follows reports that.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder) {
#ifdef _WIN32
    // Windows cannot lock a folder, but refuses to open a file that somebody has opened for themselves.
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
