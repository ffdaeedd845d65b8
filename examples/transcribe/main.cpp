// Writes down what is said in a sound file, with Whisper as optimum exports it. The encoder hears 30 seconds at a time,
// and a `Generator` then runs the decoder on what it heard.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <numbers>
#include <sndfile.hh>
#include <stdexcept>
#include <string>
#include <vector>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/generation/generator.hpp"
#include "nnrt/io/onnx.hpp"
#include "transcribe/log_mel.hpp"

namespace {

constexpr std::int64_t clip_samples = 30 * whisper::sample_rate;

nlohmann::json read_json(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read '" + path.string() + "', which comes with the model");
  return nlohmann::json::parse(file);
}

/// The mean of the channels at Whisper's rate, resampled by a windowed sinc.
std::vector<float> read_sound(const std::string& path) {
  SndfileHandle file(path);
  if (file.error() != 0) throw std::runtime_error("cannot read '" + path + "': " + file.strError());
  const int channels = file.channels();
  std::vector<float> given(file.frames() * channels);
  const std::int64_t frames = file.readf(given.data(), file.frames());

  const double stride = static_cast<double>(file.samplerate()) / whisper::sample_rate;
  const double width = std::max(stride, 1.0);
  constexpr int lobes = 16;
  const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); };
  std::vector<float> samples(static_cast<std::size_t>(static_cast<double>(frames) / stride));
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const double centre = static_cast<double>(i) * stride;
    const std::int64_t end = std::min<std::int64_t>(std::llround(centre + lobes * width), frames);
    for (std::int64_t at = std::max<std::int64_t>(std::llround(centre - lobes * width), 0); at < end; ++at) {
      const double distance = (static_cast<double>(at) - centre) / width;
      const auto weight = static_cast<float>(sinc(distance) * sinc(distance / lobes) / width / channels);
      for (int channel = 0; channel < channels; ++channel) samples[i] += weight * given[at * channels + channel];
    }
  }
  return samples;
}

/// The bytes of each token. The vocabulary spells a byte that is not a visible character as one from U+0100 on.
std::map<std::int64_t, std::string> spellings(const nlohmann::json& vocabulary) {
  std::map<int, char> bytes;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    bytes[visible ? byte : spare++] = static_cast<char>(byte);
  }
  std::map<std::int64_t, std::string> all;
  for (const auto& [word, token] : vocabulary.items()) {
    for (std::size_t i = 0; i < word.size(); ++i) {
      int character = static_cast<unsigned char>(word[i]);
      if (character >= 0xc0) character = (character & 0x1f) << 6 | (word[++i] & 0x3f);  // two bytes of UTF-8
      all[token] += bytes.at(character);
    }
  }
  return all;
}

/// Appends the likeliest of the tokens that `allowed` accepts.
template <class Allowed>
std::int64_t choose(nnrt::Generator& decoder, Allowed allowed) {
  const std::span<const float> logits = decoder.logits();
  std::int64_t best = -1;
  for (std::int64_t token = 0; token < std::ssize(logits); ++token) {
    if ((best < 0 || logits[token] > logits[best]) && allowed(token)) best = token;
  }
  decoder.append({&best, 1});
  return best;
}

/// The tokens of the text. The prompt asks for a transcript without times, in the language that the model detects.
std::vector<std::int64_t> decode(nnrt::Generator& decoder, const nlohmann::json& config) {
  const auto append = [&](std::int64_t token) { decoder.append({&token, 1}); };
  const auto listed = [&](const char* key, std::int64_t token) {
    const nlohmann::json& list = config.at(key);
    return std::find(list.begin(), list.end(), token) != list.end();
  };
  append(config.at("decoder_start_token_id"));
  if (config.contains("lang_to_id")) {
    choose(decoder, [&](std::int64_t token) { return listed("lang_to_id", token); });
    append(config.at("task_to_id").at("transcribe"));
  }
  append(config.at("no_timestamps_token_id"));

  const std::int64_t end = config.at("eos_token_id");  // only special tokens follow it
  std::vector<std::int64_t> text;
  while (std::ssize(decoder.tokens()) < decoder.context()) {
    const std::int64_t token = choose(decoder, [&](std::int64_t one) {
      return one <= end && !listed("suppress_tokens", one) && !(text.empty() && listed("begin_suppress_tokens", one));
    });
    if (token == end) break;
    text.push_back(token);
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: transcribe WHISPER_FOLDER SOUND.wav\n", stderr);
    return 2;
  }
  const std::filesystem::path folder = argv[1];
  const nlohmann::json config = read_json(folder / "generation_config.json");
  const std::int64_t bands = read_json(folder / "preprocessor_config.json").at("feature_size");
  const std::map<std::int64_t, std::string> words = spellings(read_json(folder / "vocab.json"));
  std::vector<float> sound = read_sound(argv[2]);
  sound.resize((sound.size() + clip_samples - 1) / clip_samples * clip_samples);

  const bool has_gpu = std::ranges::any_of(nnrt::OpenCl::devices(), &nnrt::OpenCl::DeviceInfo::gpu);
  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime({has_gpu ? "opencl" : "cpu", "cpu"}, {}, {});
  const auto hear = [&, model = nnrt::read_onnx(folder / "encoder_model.onnx")](nnrt::Network& network, auto samples) {
    return model.call(network, {whisper::log_mel(network, samples[0], bands)});
  };
  auto encoder = runtime.load(nnrt::Model({{"samples", nnrt::f32, nnrt::Shape{clip_samples}}}, {{"heard"}}, hear));
  nnrt::Generator decoder(runtime, nnrt::read_onnx(folder / "decoder_model_merged.onnx"),
                          {.context = config.at("max_length")});

  for (std::size_t first = 0; first < sound.size(); first += clip_samples) {
    encoder.input(0).write(std::span(sound).subspan(first, clip_samples));
    encoder.run();
    decoder.start({{"encoder_hidden_states", encoder.output(0).read()}});
    std::string text;
    for (const std::int64_t token : decode(decoder, config)) text += words.at(token);
    std::puts(text.c_str() + (text.starts_with(' ') ? 1 : 0));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "transcribe: %s\n", error.what());
  return 1;
}
