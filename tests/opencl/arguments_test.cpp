// Every launch in the tests has its arguments checked by support/kernel_arguments.hpp. This shows that the check works.

#include <string>
#include <utility>

#include "nnrt/backends/opencl/kernels/kernels.hpp"
#include "support/faults.hpp"
#include "support/guarded.hpp"

namespace nnrt::test {
namespace {

/// Launches a kernel with these arguments, and returns what the check says of them.
template <class... Values>
std::string mistake_in_arguments(const Values&... values) {
  constexpr std::string_view source = R"(
typedef struct {
  Divisor by;
  int step;
} Steps;
kernel void sample(TARGET(y), int count, float scale, Steps steps) {})";
  const OpenCl::Device device = runtime_of("opencl").device<OpenCl>();
  detail::opencl::Launch launch(device.info(), "sample", {source});
  launch.pass(values...).items(1, 1);
  const std::string error = error_of([&] { detail::opencl::run_once(device, {{launch}}, {}, 4); });
  CHECK(error.empty() == last_argument_mistake.empty());
  return std::exchange(last_argument_mistake, {});
}

TEST_CASE("a launch whose arguments do not match its kernel fails, and the parameter is named") {
  using Catch::Matchers::EndsWith;
  struct Steps {
    detail::opencl::Divisor by;
    cl_int step = 1;
  };
  const detail::opencl::Pointer y;
  CHECK(mistake_in_arguments(y, 1, 0.5F, Steps{}).empty());
  CHECK(mistake_in_arguments(y, 1, 0.5F) == "sample is launched without its parameter Steps steps");
  CHECK(mistake_in_arguments(y, 1, 0.5F, Steps{}, 1) == "sample has 5 parameters, but is given more");
  CHECK(mistake_in_arguments(y, 1, 0.5F, Steps{}.by) ==
        "sample: parameter 4, Steps steps of 16 bytes, is given a value of another size (12 bytes)");
  CHECK_THAT(mistake_in_arguments(y, 0.5F, 1, Steps{}), EndsWith("scale of 4 bytes, is given an integer (4 bytes)"));
  CHECK_THAT(mistake_in_arguments(cl_ulong{64}), EndsWith("y_buffer of 8 bytes, is given no buffer (8 bytes)"));
  CHECK_THAT(mistake_in_arguments(y, y), EndsWith("int count of 4 bytes, is given a buffer (8 bytes)"));
}

}  // namespace
}  // namespace nnrt::test
