// Enhances grey pictures with one model and classifies them with another, inside an application that has its own OpenCL
// context, queues and buffers. What lies between the models never reaches the host, and the next frame is uploaded
// while this one is worked on.

#include <algorithm>
#include <array>
#include <cstdio>

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 110
#include <CL/opencl.hpp>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/graph/layers.hpp"
#include "nnrt/io/npy.hpp"
#include "nnrt/model/network.hpp"
#include "readers.hpp"

namespace {

using Address = nnrt::Address<nnrt::OpenCl>;

/// A model of one picture [1, channels, height, width], for pictures of another size.
nnrt::Network fitted(const nnrt::Model& model, const nnrt::Shape& given) {
  const nnrt::Shape wanted = model.inputs().at(0).shape.value();
  nnrt::Network network;
  const nnrt::Value picture = to_channels_last(network.graph.input("picture", nnrt::f32, given));
  const nnrt::Value scaled = to_channels_first(resize(picture, wanted[2], wanted[3], {.antialias = true}));
  network.graph.output("result", model.call(network, {scaled}).at(0));
  return network;
}

/// What one frame in flight needs.
struct Lane {
  nnrt::Tensor frame;
  cl::Buffer buffer;
  nnrt::Tensor scores;
  cl::Event done;

  /// The queues may still be using the tensors when an error unwinds.
  ~Lane() {
    if (done() != nullptr) clWaitForEvents(1, &done());
  }
};

void run(const nnrt::Model& enhancer, const nnrt::Model& classifier, std::span<char* const> files) {
  const cl::Context context(CL_DEVICE_TYPE_DEFAULT);
  const cl::CommandQueue uploads(context);
  const cl::CommandQueue work(context);
  const auto buffer_for = [&](const auto& tensor) {
    return cl::Buffer(context, CL_MEM_READ_WRITE, tensor.type().bytes());
  };

  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime({"opencl"}, {.queue = work}, {});
  auto first = runtime.load(fitted(enhancer, nnrt::read_npy(files[0]).shape()));
  auto second = runtime.load(fitted(classifier, first.output(0).shape()));
  auto input = first.input(0);
  const cl::Buffer scores = buffer_for(second.output(0));
  second.input(0).import(first.output(0));
  second.output(0).import(Address{scores});

  const auto make_lane = [&] { return Lane{{}, buffer_for(input), {nnrt::f32, second.output(0).shape()}, {}}; };
  std::array lanes{make_lane(), make_lane()};

  const auto start = [&](Lane& lane, const char* file) {
    lane.frame = nnrt::read_npy(file);
    if (lane.frame.type() != input.type()) throw std::runtime_error("the frames must be f32, and of one shape");
    cl::Event uploaded;
    uploads.enqueueWriteBuffer(lane.buffer, CL_FALSE, 0, lane.frame.bytes().size(), lane.frame.bytes().data(), nullptr,
                               &uploaded);
    uploads.flush();
    input.import(Address{lane.buffer});
    first.enqueue(uploaded);
    second.enqueue();
    work.enqueueReadBuffer(scores, CL_FALSE, 0, lane.scores.bytes().size(), lane.scores.bytes().data(), nullptr,
                           &lane.done);
    work.flush();
  };
  const auto finish = [](const Lane& lane, const char* file) {
    lane.done.wait();
    const std::span<const float> values = lane.scores.values<float>();
    const auto best = std::ranges::max_element(values);
    std::printf("%s: class %td, with %.2f\n", file, best - values.begin(), *best);
  };

  for (std::size_t i = 0; i <= files.size(); ++i) {
    if (i < files.size()) start(lanes[i % 2], files[i]);
    if (i > 0) finish(lanes[(i - 1) % 2], files[i - 1]);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) {
    std::fputs("usage: pipeline ENHANCER CLASSIFIER FRAME.npy...\n", stderr);
    return 2;
  }
  run(nnrt::tools::read_model(argv[1]), nnrt::tools::read_model(argv[2]), {argv + 3, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "pipeline: %s\n", error.what());
  return 1;
}
