#pragma once

// Runs the parallel loops of the CPU's kernels.
//
// A loop is cut into a few parts for each thread. The calling thread and its helpers claim parts from an atomic counter
// until none is left, so a slow or late thread simply takes fewer.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "nnrt/backends/cpu/device/isa.hpp"

namespace nnrt::detail::cpu::inline NNRT_CPU_ABI {

using Scheduler = std::function<void(std::function<void()>)>;

/// The calling thread, and helpers borrowed from a thread pool. The caller never waits for a helper to start, so a busy
/// pool only costs speed. A helper keeps polling for a short time after each loop, since the next layer usually starts
/// sooner than a sleeping thread could be woken.
class Team {
 public:
  Team(int threads, Scheduler scheduler) : scheduler_(std::move(scheduler)), board_(new Board(threads)) {}

  int size() const { return static_cast<int>(board_->present.size()); }
  const Scheduler& scheduler() const { return scheduler_; }

  /// Calls `f(first, last, thread)` on ranges that together cover `count` items, and returns when all are done.
  /// `cycles` is a rough cost of one item, which decides how many threads are worth using. `thread` is below `size()`,
  /// and calls that run at the same time get different ones, so it can index scratch memory.
  template <class F>
  void split(Index count, Index cycles, const F& f) {
    const double worthwhile = static_cast<double>(count) * static_cast<double>(cycles) / least_cycles;
    // Parts of very few items would differ much in size, so those items get a part each.
    const Index most = count <= 3 * parts_each * size() ? count : parts_each * size();
    const auto parts = static_cast<Index>(std::min(worthwhile, static_cast<double>(most)));
    run({&f, count, parts, [](const void* body, Index first, Index last, int thread) {
           (*static_cast<const F*>(body))(first, last, thread);
         }});
  }

 private:
  static constexpr double least_cycles = 20'000;             ///< the least work that is worth a part of its own
  static constexpr Index parts_each = 4;                     ///< the usual parts for each thread
  static constexpr std::chrono::microseconds patience{200};  ///< how long an idle helper polls

  /// A loop body with its type erased, and the number of parts that its `count` items are cut into.
  struct Loop {
    const void* body = nullptr;
    Index count = 0;
    Index parts = 0;
    void (*call)(const void*, Index, Index, int) = nullptr;
  };

  /// The state that the threads share. A helper may start after the team is destroyed, so this is reference-counted. It
  /// counts its owners itself, because a task that captured a `shared_ptr` would make `std::function` allocate.
  struct Board {
    explicit Board(int threads) : present(static_cast<std::size_t>(threads)) {}

    /// Claims and runs parts until none is left, and returns whether it ran any. It reads `loop` only after it has
    /// claimed a part, since the caller may replace `loop` once all parts are finished.
    bool work(int thread) {
      bool worked = false;
      for (Index left = unclaimed.load(); left > 0;) {
        if (!unclaimed.compare_exchange_weak(left, left - 1)) continue;
        const Index part = loop.parts - left;
        loop.call(loop.body, loop.count * part / loop.parts, loop.count * (part + 1) / loop.parts, thread);
        --unfinished;
        worked = true;
        left = unclaimed.load();
      }
      return worked;
    }

    /// The task of a helper: works on any loop that appears, and leaves when none has for `patience`.
    void help(int thread) {
      using Clock = std::chrono::steady_clock;
      for (auto last = Clock::now(); Clock::now() - last < patience; std::this_thread::yield()) {
        if (work(thread)) last = Clock::now();
      }
      present[thread] = false;
      Release{}(this);
    }

    Loop loop;
    std::atomic<Index> unclaimed = 0;
    std::atomic<Index> unfinished = 0;
    std::atomic<int> owners = 1;
    std::vector<std::atomic<bool>> present;  ///< whether each thread's number is in use; the caller's is 0
  };

  struct Release {
    void operator()(Board* board) const {
      if (--board->owners == 0) delete board;
    }
  };

  void run(const Loop& loop) {
    Board* board = board_.get();
    // Two executors of one device may call at the same time. The second then runs its loop alone.
    if (loop.parts < 2 || size() == 1 || board->present[0].exchange(true))
      return loop.call(loop.body, 0, loop.count, 0);
    for (int thread = 1; thread < std::min<Index>(size(), loop.parts); ++thread) {
      if (board->present[thread].exchange(true)) continue;
      ++board->owners;
      scheduler_([board, thread] { board->help(thread); });
    }
    board->loop = loop;
    board->unfinished = loop.parts;
    board->unclaimed = loop.parts;
    board->work(0);
    while (board->unfinished > 0) std::this_thread::yield();
    board->present[0] = false;
  }

  Scheduler scheduler_;
  std::unique_ptr<Board, Release> board_;
};

}  // namespace nnrt::detail::cpu::inline NNRT_CPU_ABI
