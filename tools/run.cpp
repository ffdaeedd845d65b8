#include <filesystem>
#include <vector>

#include "job.hpp"
#include "nnrt/io/npy.hpp"
#include "progress.hpp"

namespace nnrt::tools {

int run(const Request& request) {
  Job job(request, true);
  AnyExecutor executor = job.load(make_runtime(request));
  job.write_inputs(executor);
  {
    const Progress progress("running");
    executor.run();
  }

  // Nothing takes an output's name until all are written, so a failure leaves the folder as it was.
  const auto path = [&](std::size_t index, const char* suffix) {
    return request.output_dir / detail::text("output_", index, suffix);
  };
  const std::size_t count = executor.outputs().size();
  std::filesystem::create_directories(request.output_dir);
  try {
    for (std::size_t i = 0; i < count; ++i) write_npy(path(i, ".npy.part"), executor.output(i).read());
    for (std::size_t i = 0; i < count; ++i) std::filesystem::rename(path(i, ".npy.part"), path(i, ".npy"));
  } catch (...) {
    std::error_code ignored;
    for (std::size_t i = 0; i < count; ++i) std::filesystem::remove(path(i, ".npy.part"), ignored);
    throw;
  }
  return 0;
}

}  // namespace nnrt::tools
