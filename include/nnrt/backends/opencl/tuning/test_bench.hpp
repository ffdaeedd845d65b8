#pragma once

// Times kernel variants for the tuner, and checks that they agree.

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <vector>

#include "nnrt/backends/opencl/kernels/kernels.hpp"
#include "nnrt/runtime/preparation.hpp"

namespace nnrt::detail::opencl {

/// Runs the variants of one task on its own queue and buffers. Constant operands have their real values, and the others
/// are pseudo-random.
class TestBench {
 public:
  TestBench(Preparation<OpenCl>& preparation, const Task& task)
      : device_(Devices::timed_fork(preparation.device())),
        task_(task),
        output_{device_.allocate(span_of(task.output).bytes())} {
    std::vector<View> views = task.inputs;
    views.insert(views.end(), task.sides.begin(), task.sides.end());
    for (std::size_t i = 0; i < views.size(); ++i) {
      const cl::Buffer buffer =
          preparation.upload(task.constant[i] ? preparation.constant(i) : noise(span_of(views[i])));
      operands_.push_back({buffer, views[i].offset * size_of(views[i].dtype)});
    }
  }

  /// Returns the median of `runs` timings, in microseconds. Throws if the output differs from that of the first kernels
  /// that were measured.
  double measure(Kernels& kernels, int runs) {
    const Address<OpenCl> scratch{device_.allocate(std::max<std::int64_t>(kernels.scratch_bytes(), 1))};
    kernels.bind({operands_, output_ + task_.output.offset * size_of(task_.output.dtype), scratch});
    // Only the start, the middle and the end of the output are compared, which keeps large layers quick to tune.
    const TensorType whole = span_of(task_.output);
    Tensor answer(whole.dtype, {3, std::min<std::int64_t>(whole.shape[0], 1 << 15)});
    const auto each_sample = [&](auto f) {
      const std::size_t size = answer.bytes().size() / 3;
      for (int i = 0; i < 3; ++i) {
        f(output_ + (whole.shape[0] - answer.shape()[1]) * i / 2 * size_of(whole.dtype),
          answer.bytes().subspan(i * size, size));
      }
    };
    each_sample([&](const Address<OpenCl>& at, std::span<std::byte> zeros) { device_.write(at, zeros); });
    kernels.enqueue(device_);
    each_sample([&](const Address<OpenCl>& at, std::span<std::byte> sample) { device_.read(at, sample); });
    if (!expected_) expected_ = answer;
    if (!agrees(answer)) throw Error(ErrorCode::device, "its answer is wrong");
    // Each timing repeats a short kernel, up to 12 times, so as to last about 200 microseconds.
    const double once = time_in_a_row(kernels, 1);
    std::vector<double> times;
    while (std::ssize(times) < runs)
      times.push_back(time_in_a_row(kernels, std::clamp(static_cast<int>(200 / (once + 1)), 1, 12)));
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

 private:
  /// The mean time of `count` back-to-back runs, in microseconds. Enqueueing a small kernel takes longer than running
  /// it, so a delay kernel first keeps the device busy while the host enqueues them all:
  ///
  ///     | long delay | run 1 | run 2 | ... | empty delay |
  ///                  <----- measured ----->
  ///
  /// A device without timestamps is timed by the host's clock.
  double time_in_a_row(const Kernels& kernels, int count) {
    const auto run_all = [&] {
      for (int run = 0; run < count; ++run) kernels.enqueue(device_);
    };
    if (!device_.shared().features.timestamps) return device_.time_ms(run_all) * 1e3 / count;
    constexpr int steps_per_launch = 8000;
    const auto delay = [&](int steps) {
      Launch launch(device_.info(), "delay", {source::delay});
      Kernels waiting(device_, {{launch.pass(Pointer{}, steps).items(1, 1)}});
      waiting.bind({{}, output_, {}});
      return waiting;
    };
    const Kernels before = delay(steps_per_launch * (1 + count * kernels.describe().launches));
    const Kernels after = delay(0);
    const std::vector<cl::Event> opening = device_.events_of([&] { before.enqueue(device_); });
    run_all();
    const std::vector<cl::Event> closing = device_.events_of([&] { after.enqueue(device_); });
    device_.finish();
    return (nanoseconds(closing[0], CL_PROFILING_COMMAND_START) - nanoseconds(opening[0], CL_PROFILING_COMMAND_END)) /
           1e3 / count;
  }

  /// The type of a flat tensor that reaches from the start of a view's buffer to its last element.
  static TensorType span_of(const View& view) {
    std::int64_t last = view.offset;
    for (int axis = 0; axis < view.shape.rank(); ++axis)
      last += std::max<std::int64_t>((view.shape[axis] - 1) * view.strides[axis], 0);
    return {view.dtype, {last + 1}};
  }

  /// Repeatable pseudo-random values: floats between -1 and 1, or integers cast from values between -100 and 100.
  static Tensor noise(const TensorType& type) {
    constexpr std::int64_t period = 8191;
    std::minstd_rand random(1);
    Tensor block(f32, {period});
    for (float& value : block.values<float>())
      value = std::uniform_real_distribution<float>(-1, 1)(random) * (is_float(type.dtype) ? 1 : 100);
    block = block.cast(type.dtype);
    Tensor tensor = Tensor::uninitialized(type);
    for (std::span<std::byte> rest = tensor.bytes(); !rest.empty();) {
      const std::size_t size = std::min(rest.size(), block.bytes().size());
      std::copy_n(block.bytes().begin(), size, rest.begin());
      rest = rest.subspan(size);
    }
    return tensor;
  }

  /// Integers must match exactly. Floats are compared by their relative L2 error, where the expected value is finite.
  bool agrees(const Tensor& answer) const {
    if (!is_float(answer.dtype())) return answer == *expected_;
    const std::vector<float> got = answer.to<float>();
    const std::vector<float> wanted = expected_->to<float>();
    double error = 0;
    double norm = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (!std::isfinite(wanted[i])) continue;
      error += static_cast<double>(got[i] - wanted[i]) * (got[i] - wanted[i]);
      norm += static_cast<double>(wanted[i]) * wanted[i];
    }
    const bool halves = task_.precision == Precision::fp16 || answer.dtype() == f16 || task_.inputs[0].dtype == f16;
    return std::sqrt(error) <= (halves ? 5e-3 : 1e-4) * std::sqrt(norm);
  }

  OpenCl::Device device_;
  const Task& task_;
  Address<OpenCl> output_;
  std::vector<Address<OpenCl>> operands_;
  std::optional<Tensor> expected_;
};

}  // namespace nnrt::detail::opencl
