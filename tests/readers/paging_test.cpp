// A large file's weights leave memory once a device has them, and are read again if they are needed.

#ifdef __linux__
#include <malloc.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>

#include "readers/common.hpp"
#include "readers/onnx_writer.hpp"
#include "support/files.hpp"

namespace nnrt::test::onnx {
namespace {

#ifdef __linux__

constexpr std::int64_t paged_width = 512;
constexpr int paged_layers = 34;  // of 1 MiB each

/// Each layer moves the elements of x along by one.
std::string rotating_model() {
  Tensor shift(f32, {paged_width, paged_width});
  for (std::int64_t i = 0; i < paged_width; ++i) shift.values<float>()[i * paged_width + (i + 1) % paged_width] = 1;
  std::string graph = input("x0", {-1, paged_width});
  for (int i = 0; i < paged_layers; ++i) {
    const std::string weights = detail::text("w", i);
    graph += initializer(weights, shift) + node("MatMul", {detail::text("x", i), weights}, {detail::text("x", i + 1)});
  }
  return model(graph + output(detail::text("x", paged_layers)));
}

bool rotates(tools::AnyExecutor& executor) {
  Tensor x = random_tensor({f32, executor.input(0).shape()}, 1);
  executor.input(0).write(x);
  executor.run();
  const std::span<float> row = x.values<float>().first(paged_width);
  std::ranges::rotate(row, row.end() - paged_layers);
  return std::ranges::equal(executor.output(0).read().values<float>().first(paged_width), row);
}

std::int64_t resident_pages() {
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident;
}

TEST_CASE("a large file may be deleted or changed, and its weights are held once") {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder / "large.onnx";
  write_text(path, rotating_model());
  const Model large = read_onnx(path);
  const LoadOptions one_row{.shapes = {{"x0", {1, paged_width}}}};
  const auto load = [&] { return runtime_of("cpu").load(large, one_row); };

  SECTION("changed before the load, which then keeps what it has read") {
    write_text(path, "gone");
    load();
    tools::AnyExecutor second = load();
    CHECK(rotates(second));
  }
  SECTION("deleted after the load") {
    load();
    std::filesystem::remove(path);
    tools::AnyExecutor second = load();
    CHECK(rotates(second));
    const Network built = large.build({one_row.shapes});
    CHECK(built.weights.begin()->second.values<float>()[1] == 1);
  }
  SECTION("changed after the load") {
    tools::AnyExecutor first = load();
    std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) + std::chrono::seconds(1));
    CHECK_REFUSED("large.onnx' has changed since it was read", load());
    write_text(path, "gone");
    first.reshape({{{"x0", {7, paged_width}}}});
    tools::AnyExecutor clone = first.clone();
    CHECK(rotates(first));
    CHECK(rotates(clone));
  }
}

TEST_CASE("loading a large file adds little to the memory that reading it took", "[growth]") {
  const TemporaryFolder folder;
  write_text(folder / "large.onnx", rotating_model());
  const Model large = read_onnx(folder / "large.onnx");
  malloc_trim(0);
  const std::int64_t before = resident_pages();
  const tools::AnyExecutor executor = runtime_of("cpu").load(large, {.shapes = {{"x0", {1, paged_width}}}});
  CHECK((resident_pages() - before) * sysconf(_SC_PAGESIZE) < (paged_layers << 20) / 4);
}

#endif

}  // namespace
}  // namespace nnrt::test::onnx
