// Finds the faces in a photo with UltraFace, and writes the photo with a frame round each. Scaling, normalisation and
// the choice among overlapping boxes are part of the graph, so the host only hands over bytes and reads back boxes.

#include <algorithm>
#include <cstdio>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/graph/layers.hpp"
#include "nnrt/model/network.hpp"
#include "picture.hpp"
#include "readers.hpp"

namespace {

constexpr int most_faces = 64;
constexpr float least_score = 0.7F;
constexpr float most_overlap = 0.3F;

/// The detector takes [1, 3, height, width]. For each of its anchors it gives the scores of the background and of a
/// face, and a box: left, top, right and bottom, from 0 to 1.
nnrt::Network find_faces(const nnrt::Model& detector, const nnrt::Shape& photo_shape) {
  const nnrt::Shape wanted = detector.inputs().at(0).shape.value();
  nnrt::Network network;
  const nnrt::Value photo = cast(network.graph.input("photo", nnrt::u8, photo_shape), nnrt::f32);
  const nnrt::Value image = (resize(photo, wanted[2], wanted[3], {.antialias = true}) - 127) / 128;
  const std::vector<nnrt::Value> found = detector.call(network, {to_channels_first(image)});

  const nnrt::Value scores = select(found.at(0), -1, 1);
  const nnrt::Value boxes = found.at(1);
  const nnrt::Value kept = non_max_suppression(boxes, unsqueeze(scores, 1), most_faces, most_overlap, least_score);
  network.graph.output("scores", where(less(kept, 0), 0, gather(select(scores, 0, 0), kept)));
  network.graph.output("boxes", gather(select(boxes, 0, 0), kept));
  return network;
}

struct Box {
  std::int64_t left, top, right, bottom;
};

Box in_pixels(std::span<const float> box, const nnrt::Shape& photo) {
  const auto scale = [](float at, std::int64_t size) {
    return std::clamp<std::int64_t>(nnrt::convert<std::int64_t>(at * static_cast<float>(size)), 0, size - 1);
  };
  return {scale(box[0], photo[2]), scale(box[1], photo[1]), scale(box[2], photo[2]), scale(box[3], photo[1])};
}

void draw_frame(nnrt::Tensor& photo, const Box& box) {
  constexpr std::uint8_t green[] = {0, 255, 0};
  constexpr int thickness = 2;
  for (std::int64_t y = box.top; y <= box.bottom; ++y) {
    for (std::int64_t x = box.left; x <= box.right; ++x) {
      if (std::min({x - box.left, box.right - x, y - box.top, box.bottom - y}) >= thickness) continue;
      std::ranges::copy(green, &photo.values<std::uint8_t>()[(y * photo.shape()[2] + x) * 3]);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: faces MODEL PHOTO RESULT.png\n", stderr);
    return 2;
  }
  nnrt::Tensor photo = read_picture(argv[2]);
  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime;
  auto net = runtime.load(find_faces(nnrt::tools::read_model(argv[1]), photo.shape()));
  net.input("photo").write(photo);
  net.run();

  const std::vector<float> scores = net.output("scores").read().to<float>();
  const std::vector<float> boxes = net.output("boxes").read().to<float>();
  for (std::size_t i = 0; i < scores.size() && scores[i] > 0; ++i) {
    const Box box = in_pixels(std::span(boxes).subspan(4 * i, 4), photo.shape());
    std::printf("%.0f%%: from (%jd, %jd) to (%jd, %jd)\n", 100 * scores[i], box.left, box.top, box.right, box.bottom);
    draw_frame(photo, box);
  }
  write_png(argv[3], photo);
} catch (const std::exception& error) {
  std::fprintf(stderr, "faces: %s\n", error.what());
  return 1;
}
