// Says when someone speaks in a sound file, with Silero VAD. The sound goes through 32 ms at a time, as it would from a
// microphone. All that carries over from one piece to the next is the network's state, and stays on the device.

#include <cstdio>
#include <optional>
#include <sndfile.hh>
#include <stdexcept>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/graph/layers.hpp"
#include "nnrt/model/network.hpp"
#include "readers.hpp"

namespace {

// Apart, so that a chance that hovers round one of them does not chop a word up.
constexpr float starts_above = 0.5F;
constexpr float ends_below = 0.35F;

/// The detector takes a piece with the end of the piece before it, its own memory, and the sample rate. It gives the
/// chance of speech, and its next memory.
nnrt::Network listen(const nnrt::Model& detector, int rate, int channels) {
  const int samples = rate * 32 / 1000;
  const int overlap = samples / 8;
  nnrt::Network network;
  nnrt::Graph& g = network.graph;
  const nnrt::Value piece = mean(g.input("piece", nnrt::f32, {1, samples, channels}), {-1});
  const nnrt::Value before = g.state("before", nnrt::f32, {1, overlap});
  const nnrt::Value memory = g.state("memory", nnrt::f32, {2, 1, 128});
  const auto heard = detector.call(network, {nnrt::concat({before, piece}, 1), memory, g.fill(nnrt::i64, {}, rate)});
  g.output("speech", heard.at(0));
  g.update(memory, heard.at(1));
  g.update(before, slice(piece, 1, samples - overlap, overlap));
  return network;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: voice MODEL SOUND.wav\n", stderr);
    return 2;
  }
  SndfileHandle sound(argv[2]);
  if (sound.error() != 0) throw std::runtime_error(std::string("cannot read '") + argv[2] + "': " + sound.strError());
  const int rate = sound.samplerate();
  if (rate != 8000 && rate != 16000) throw std::runtime_error("the sound must have 8000 or 16000 samples a second");

  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime;
  auto net = runtime.load(listen(nnrt::tools::read_model(argv[1]), rate, sound.channels()));
  auto input = net.input("piece");
  const auto speech = net.output("speech");

  const std::int64_t samples = input.shape()[1];
  std::vector<float> piece(input.shape().elements());
  std::optional<double> start;
  double now = 0;
  const auto report = [&] { std::printf("speech from %.3f s to %.3f s\n", *std::exchange(start, {}), now); };
  for (; sound.readf(piece.data(), samples) == samples; now += static_cast<double>(samples) / rate) {
    input.write(piece);
    net.run();
    const float chance = speech.map<const float>()[0];
    if (!start && chance > starts_above) start = now;
    if (start && chance < ends_below) report();
  }
  if (start) report();
} catch (const std::exception& error) {
  std::fprintf(stderr, "voice: %s\n", error.what());
  return 1;
}
