#include "options.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>

#include "nnrt/core/error.hpp"

namespace nnrt::tools {

void add_reader_options(CLI::App& command, Request& request) {
  command.add_option("--signature", request.signature, "of a TFLite file; default its first subgraph");
  const auto limit = [&](const char* name, auto& value, const char* meaning) {
    command.add_option(name, value, meaning)->group("Limits")->capture_default_str()->check(CLI::PositiveNumber);
  };
  limit("--max-file-bytes", request.limits.file_bytes, "of one file");
  limit("--max-tensor-bytes", request.limits.tensor_bytes, "of one tensor");
  limit("--max-nodes", request.limits.nodes, "after unrolling");
  limit("--max-nesting", request.limits.nesting, "of subgraphs and function calls");
  limit("--max-expansion", request.limits.expansion, "times its own size that a file may unpack to");
  limit("--max-constant-work", request.limits.constant_work, "steps of about a nanosecond, for evaluating constants");
  limit("--max-trips", request.limits.trips, "of all loops together, in one run");
}

void add_runtime_options(CLI::App& command, Request& request) {
  command.add_option("--backend", request.backends, "in order of preference; default opencl,cpu with a GPU, else cpu")
      ->delimiter(',')
      ->check(CLI::IsMember({"cpu", "opencl", "gles"}))
      ->allow_extra_args(false);
  command.add_option("--device", request.device, "an index from `nnrt devices`, or part of a name");
  command.add_option("--precision", request.precision, "of float layers")->check(CLI::IsMember({"fp32", "fp16"}));
  command.add_option("--threads", request.threads, "CPU threads; default all cores")->check(CLI::Range(1, 1024));
  command.add_option("--instruction-set", request.instruction_set,
                     "of the CPU, such as baseline or avx2; default the best");
  command.add_option("--cache-dir", request.cache_dir, "for compiled programs and tuning results");
  command.add_option("--tune", request.tune, "measure kernel variants that have no stored result")
      ->check(CLI::IsMember({"none", "rapid", "normal", "exhaustive"}));
  command.add_flag("--verbose", request.verbose, "list each measurement of the tuner on standard error");
  command.add_flag("--no-fuse", request.no_fuse, "switch the optional passes off");
  command.add_flag("--no-tf32x3", request.no_tf32x3, "keep fp32 products off the tensor cores");
}

void add_generator_options(CLI::App& command, Request& request) {
  command.add_option("--context", request.context, "the most tokens in all; default as many as are needed")
      ->check(CLI::PositiveNumber);
  CLI::Option* temperature =
      command.add_option("--temperature", request.temperature, "sample; default 0, which takes the likeliest token")
          ->check(CLI::NonNegativeNumber);
  command.add_option("--top-k", request.top_k, "sample from this many tokens")
      ->check(CLI::NonNegativeNumber)
      ->needs(temperature);
  command.add_option("--top-p", request.top_p, "sample from this share of the probability")
      ->check(CLI::Range(0.0, 1.0))
      ->needs(temperature);
  command.add_option("--seed", request.seed, "of the sampling");
}

std::filesystem::path default_cache_dir() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (cache != nullptr && *cache != '\0') return std::filesystem::path(cache) / "nnrt";
  return home != nullptr ? std::filesystem::path(home) / ".cache" / "nnrt" : std::filesystem::path();
}

void apply_options(const std::vector<std::string>& settings, Request& request) {
  CLI::App parser;
  parser.set_help_flag();
  add_reader_options(parser, request);
  add_runtime_options(parser, request);
  add_generator_options(parser, request);
  parser.add_option("--state", request.states)->allow_extra_args(false);

  std::vector<std::string> words;
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    std::string name = "--" + setting.substr(0, equals);
    std::ranges::replace(name, '_', '-');
    if (parser.get_option_no_throw(name) == nullptr)
      throw Error(ErrorCode::invalid_argument, "there is no option '", setting.substr(0, equals), "'");
    if (equals == std::string::npos)
      throw Error(ErrorCode::invalid_argument, "the option '", setting, "' has no '=value'");
    // The parser takes its words from the back, and would take the next word for a value that is empty.
    words.insert(words.begin(), name + setting.substr(equals));
    if (equals + 1 == setting.size()) words.insert(words.begin(), "");
  }
  try {
    parser.parse(words);
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::invalid_argument, error.what());
  }
}

}  // namespace nnrt::tools
