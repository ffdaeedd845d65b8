#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "support/faults.hpp"

namespace nnrt::test {
namespace {

// Not inlined, so that the compiler does not take `free` for the wrong partner of `new`.
__attribute__((noinline)) void* take(std::size_t bytes, std::size_t alignment = alignof(std::max_align_t)) noexcept {
  ++allocations_of_all_threads;
  void* memory = nullptr;
  if ((allocations != nullptr && allocations->next_fails()) || posix_memalign(&memory, alignment, bytes) != 0)
    return nullptr;
  if (allocations != nullptr) ++allocations->held;
  return memory;
}

__attribute__((noinline)) void give_back(void* memory) noexcept {
  if (allocations != nullptr && memory != nullptr) --allocations->held;
  std::free(memory);
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace
}  // namespace nnrt::test

void* operator new(std::size_t bytes) { return nnrt::test::or_throw(nnrt::test::take(bytes)); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return nnrt::test::take(bytes); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return nnrt::test::or_throw(nnrt::test::take(bytes, std::max(static_cast<std::size_t>(alignment), sizeof(void*))));
}
void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return nnrt::test::take(bytes, std::max(static_cast<std::size_t>(alignment), sizeof(void*)));
}
void operator delete(void* memory) noexcept { nnrt::test::give_back(memory); }
void operator delete(void* memory, std::size_t) noexcept { nnrt::test::give_back(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { nnrt::test::give_back(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { nnrt::test::give_back(memory); }
