#pragma once

#include <unistd.h>

#include <chrono>
#include <future>
#include <iostream>
#include <mutex>
#include <string>
#include <string_view>

#include "nnrt/core/message.hpp"

namespace nnrt::tools {

/// While it lives, and if that is for over half a second, one line of the terminal says what is being done and for how
/// long. It prints nothing unless standard error is a terminal.
class Progress {
 public:
  explicit Progress(const char* work) {
    note("");
    if (isatty(STDERR_FILENO) != 0) shown_ = std::async(std::launch::async, show, work, ended_.get_future());
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { ended_.set_value(); }

  /// Adds a detail to the line, such as what the tuner is measuring.
  static void note(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    detail_ = text;
  }

 private:
  static void show(const char* work, const std::future<void>& ended) {
    constexpr std::size_t columns = 79;
    int ticks = 0;
    while (ended.wait_for(std::chrono::milliseconds(500)) == std::future_status::timeout) {
      const std::scoped_lock lock(mutex_);
      const std::string line = detail::text(detail_.empty() ? work : "tuning", ", ", ++ticks / 2, " s  ", detail_);
      std::cerr << "\033[K" << line.substr(0, columns) << '\r' << std::flush;
    }
    if (ticks > 0) std::cerr << "\033[K" << std::flush;
  }

  static inline std::mutex mutex_;
  static inline std::string detail_;
  std::promise<void> ended_;
  std::future<void> shown_;  ///< its destructor waits for the thread
};

}  // namespace nnrt::tools
