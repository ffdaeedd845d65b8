// Lets the weights of a large file leave memory once a device has its own copy of them.
//
// The whole file is read at first. A weight's pages go back to the system when its last reader is done, and are read
// again if a later plan needs them. Nothing is mapped, so a file that changes gives an error and never a signal; and
// once it has changed, what is still in memory stays there.

#pragma once

#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "nnrt/core/deferred.hpp"

namespace nnrt::detail {

#ifdef _WIN32

/// A file that is open cannot be deleted or replaced there, so weights stay in memory.
class PagedFile {
 public:
  explicit PagedFile(const std::filesystem::path&) {}
  static Tensor manage(const Tensor& tensor, std::uint64_t, bool) { return tensor; }
};

#else

class PagedFile : public std::enable_shared_from_this<PagedFile> {
 public:
  /// It stays open, so deleting or renaming the file changes nothing.
  explicit PagedFile(const std::filesystem::path& path)
      : name_(path.string()), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC)), opened_(stamp()) {}
  PagedFile(const PagedFile&) = delete;
  PagedFile& operator=(const PagedFile&) = delete;
  ~PagedFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  /// Takes note of a tensor that lies in the file's memory, and came from `offset`. If `may_leave`, it is deferred.
  Tensor manage(const Tensor& tensor, std::uint64_t offset, bool may_leave) {
    std::byte* const first = tensor.data().get();
    const std::size_t size = tensor.bytes().size();
    if (size == 0) return tensor;
    const auto entry = extents_.try_emplace(first, Extent{size, offset}).first;
    const auto next = std::next(entry);
    const bool overlaps =
        entry->second.size != size || (next != extents_.end() && next->first < first + size) ||
        (entry != extents_.begin() && std::prev(entry)->first + std::prev(entry)->second.size > first);
    keeps_all_ = keeps_all_ || overlaps;
    if (may_leave) return deferred(tensor.type(), [file = shared_from_this(), tensor] { return file->lend(tensor); });
    ++entry->second.readers;
    return tensor;
  }

 private:
  struct Extent {
    std::size_t size;
    std::uint64_t offset;
    int readers = 0;
    bool present = true;
  };

  /// The size and the time of the last change; empty if they cannot be had.
  std::string stamp() const {
    struct stat status = {};
    if (::fstat(descriptor_, &status) != 0) return {};
#ifdef __APPLE__
    const timespec changed = status.st_mtimespec;
#else
    const timespec changed = status.st_mtim;
#endif
    return text(status.st_size, " ", changed.tv_sec, " ", changed.tv_nsec);
  }
  bool unchanged() const { return !opened_.empty() && stamp() == opened_; }

  Tensor lend(const Tensor& tensor) {
    std::byte* const first = tensor.data().get();
    {
      const std::scoped_lock lock(mutex_);
      Extent& extent = extents_.at(first);
      if (!extent.present) read_again(first, extent);
      ++extent.readers;
    }
    const auto give_back = [file = shared_from_this(), memory = tensor.data()](std::byte* at) { file->take_back(at); };
    return {tensor.type(), std::shared_ptr<std::byte>(first, give_back)};
  }

  void read_again(std::byte* first, Extent& extent) const {
    constexpr std::size_t most = 1 << 30;  // for one call
    std::size_t done = 0;
    for (ssize_t got = 1; got > 0 && done<extent.size; done += got> 0 ? static_cast<std::size_t>(got) : 0)
      got = ::pread(descriptor_, first + done, std::min(extent.size - done, most),
                    static_cast<off_t>(extent.offset + done));
    extent.present = done == extent.size && unchanged();
    if (extent.present) return;
    throw Error(ErrorCode::io, "'", name_,
                "' has changed since it was read, and its weights are needed again: read it anew");
  }

  void take_back(std::byte* first) {
    const std::scoped_lock lock(mutex_);
    Extent& extent = extents_.find(first)->second;
    if (--extent.readers > 0 || keeps_all_ || !unchanged()) return;
    const auto page = static_cast<std::size_t>(::getpagesize());
    void* start = first;
    std::size_t size = extent.size;
    if (std::align(page, page, start, size) == nullptr) return;
    ::madvise(start, size / page * page, MADV_DONTNEED);
    extent.present = false;
  }

  std::string name_;
  int descriptor_;
  std::string opened_;
  std::mutex mutex_;
  std::map<std::byte*, Extent> extents_;  ///< all are known before any is lent
  bool keeps_all_ = false;                ///< set if some overlap
};

#endif

}  // namespace nnrt::detail
