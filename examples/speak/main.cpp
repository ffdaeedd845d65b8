// Speaks a text into a WAV file, with a piper voice. Each clause has its own number of phonemes, and the network itself
// decides how long it lasts, so both the input and the output change their shapes from run to run.

#include <espeak-ng/speak_lib.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sndfile.hh>
#include <stdexcept>
#include <string>
#include <vector>

#include "nnrt/backends/cpu.hpp"
#include "nnrt/backends/opencl.hpp"
#include "nnrt/io/onnx.hpp"

namespace {

/// The phonemes of each clause, in the International Phonetic Alphabet. espeak-ng drops the mark that ends a clause,
/// which the voice needs for its melody, so that is taken from the text.
std::vector<std::string> clauses_of(const std::string& text, const std::string& language) {
  if (espeak_Initialize(AUDIO_OUTPUT_SYNCHRONOUS, 0, nullptr, 0) < 0 ||
      espeak_SetVoiceByName(language.c_str()) != EE_OK) {
    throw std::runtime_error("espeak-ng has no voice '" + language + "'");
  }
  std::vector<std::string> clauses;
  for (const void* rest = text.c_str(); rest != nullptr;) {
    const char* const first = static_cast<const char*>(rest);
    std::string phonemes = espeak_TextToPhonemes(&rest, espeakCHARS_UTF8, espeakPHONEMES_IPA);
    const std::string words = rest != nullptr ? std::string(first, static_cast<const char*>(rest)) : first;
    if (phonemes.empty()) continue;
    if (const std::size_t mark = words.find_last_of(".,;:!?"); mark != words.npos) phonemes += words[mark];
    clauses.push_back(phonemes);
  }
  return clauses;
}

/// A voice reads one id for each character that it knows, with "_" after each, between "^" and "$".
std::vector<std::int64_t> ids_of(const std::string& phonemes, const nlohmann::json& known) {
  std::vector<std::int64_t> ids;
  const auto add = [&](const std::string& character) {
    for (const std::int64_t id : known.at(character)) ids.push_back(id);
  };
  const std::string all = "^" + phonemes;
  for (std::size_t first = 0, last = 0; first < all.size(); first = last) {
    for (++last; (all[last] & 0xc0) == 0x80;) ++last;  // the further bytes of a character in UTF-8
    if (!known.contains(all.substr(first, last - first))) continue;
    add(all.substr(first, last - first));
    add("_");
  }
  add("$");
  return ids;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: speak VOICE.onnx TEXT SOUND.wav\n", stderr);
    return 2;
  }
  const std::string description = std::string(argv[1]) + ".json";
  std::ifstream file(description);
  if (!file) throw std::runtime_error("cannot read '" + description + "', which comes with the voice");
  const nlohmann::json voice = nlohmann::json::parse(file);
  const nlohmann::json& manner = voice.at("inference");
  const std::array<float, 3> scales{manner.at("noise_scale"), manner.at("length_scale"), manner.at("noise_w")};

  const nnrt::Runtime<nnrt::OpenCl, nnrt::Cpu> runtime;
  const nnrt::Model model = nnrt::read_onnx(argv[1]);
  auto net = runtime.load(model, {.sizes = {{"batch_size", 1}, {"phonemes", 16}}});
  net.input("scales").write(scales);  // its shape never changes, so it keeps these
  if (model.inputs().size() > 3)
    net.input("sid").write(std::array<std::int64_t, 1>{});  // the first of several speakers

  const int rate = voice.at("audio").at("sample_rate");
  std::vector<float> samples;
  for (const std::string& clause : clauses_of(argv[2], voice.at("espeak").at("voice"))) {
    const std::vector<std::int64_t> ids = ids_of(clause, voice.at("phoneme_id_map"));
    net.reshape({.sizes = {{"phonemes", std::ssize(ids)}}});
    net.input("input").write(ids);
    net.input("input_lengths").write(std::array<std::int64_t, 1>{std::ssize(ids)});
    net.run();
    const auto spoken = net.output(0).map<const float>();
    samples.insert(samples.end(), spoken.begin(), spoken.end());
    std::printf("%.2f s  %s\n", static_cast<double>(spoken.size()) / rate, clause.c_str());
  }

  SndfileHandle sound(argv[3], SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_PCM_16, 1, rate);
  sound.command(SFC_SET_CLIPPING, nullptr, SF_TRUE);
  if (sound.error() != 0 || sound.write(samples.data(), std::ssize(samples)) != std::ssize(samples)) {
    throw std::runtime_error(std::string("cannot write '") + argv[3] + "': " + sound.strError());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "speak: %s\n", error.what());
  return 1;
}
