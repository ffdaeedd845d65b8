// Classifies a photo with ResNet-50, written with the C++ builder. Scaling and normalisation are part of the graph.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "classify/resnet.hpp"
#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/io/npy.hpp"
#include "nnrt/io/safetensors.hpp"
#include "picture.hpp"

namespace {

/// The middle 224 x 224 of the photo at 256 pixels on its shorter side, in the units that the network was trained on.
nnrt::Value prepare(nnrt::Graph& g, nnrt::Value photo) {
  const std::int64_t side = std::max<std::int64_t>(std::min(photo.dim(1), photo.dim(2)) * 224 / 256, 1);
  const nnrt::Value middle =
      slice(slice(photo, 1, (photo.dim(1) - side) / 2, side), 2, (photo.dim(2) - side) / 2, side);
  const nnrt::Value scaled = resize(cast(middle, nnrt::f32), 224, 224, {.antialias = true});
  return (scaled / 255 - g.literal({3}, std::array{0.485F, 0.456F, 0.406F})) /
         g.literal({3}, std::array{0.229F, 0.224F, 0.225F});
}

void classify(const std::filesystem::path& checkpoint, const std::string& path, const char* dump_folder) {
  const nnrt::Tensor photo = read_picture(path);
  nnrt::Network network({}, nnrt::read_safetensors(checkpoint / "model.safetensors"));
  const nnrt::Value image = prepare(network.graph, network.graph.input("photo", nnrt::u8, photo.shape()));
  network.graph.output("scores", softmax(ResNet50(network)(image)));
  network.graph.output("image", image);

  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime;
  auto net = runtime.load(network);
  net.input("photo").write(photo);
  std::chrono::duration<double, std::milli> fastest = std::chrono::hours(1);
  for (int run = 0; run < 4; ++run) {
    const auto start = std::chrono::steady_clock::now();
    net.run();
    fastest = std::min<decltype(fastest)>(fastest, std::chrono::steady_clock::now() - start);
  }

  const std::vector<float> scores = net.output("scores").read().to<float>();
  const nlohmann::json labels = nlohmann::json::parse(std::ifstream(checkpoint / "config.json")).at("id2label");
  std::vector<std::size_t> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::sort(classes, std::ranges::greater{}, [&](std::size_t i) { return scores[i]; });
  for (const std::size_t i : std::span(classes).first(5)) {
    std::printf("%5.1f%%  %s\n", 100 * scores[i], labels.at(std::to_string(i)).get<std::string>().c_str());
  }
  const std::string device =
      runtime.has<nnrt::OpenCl>() ? runtime.device<nnrt::OpenCl>().name() : runtime.device<nnrt::Cpu>().name();
  std::printf("ResNet-50 took %.2f ms on %s\n", fastest.count(), device.c_str());
  if (dump_folder == nullptr) return;
  for (const auto& output : net.outputs())
    nnrt::write_npy(std::filesystem::path(dump_folder) / (output.name() + ".npy"), output.read());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::fputs("usage: classify CHECKPOINT_FOLDER PHOTO [FOLDER_FOR_TENSORS]\n", stderr);
    return 2;
  }
  classify(argv[1], argv[2], argv[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "classify: %s\n", error.what());
  return 1;
}
