#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "request.hpp"

namespace {

using nnrt::tools::Request;

constexpr int refused = 1;
constexpr int wrong_call = 2;

std::filesystem::path default_cache_dir() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (cache != nullptr && *cache != '\0') return std::filesystem::path(cache) / "nnrt";
  return home != nullptr ? std::filesystem::path(home) / ".cache" / "nnrt" : std::filesystem::path();
}

void repeated(CLI::Option* option) { option->allow_extra_args(false); }

void add_model_options(CLI::App& command, Request& request) {
  command.add_option("MODEL", request.model, "a .onnx or .tflite file")->required();
  command.add_option("--signature", request.signature, "of a TFLite file; default its first subgraph");
  command.add_option("--input", request.inputs, "FILE.npy in the model's input order, or NAME=FILE.npy");
  repeated(command.add_option("--shape", request.shapes, "NAME=1,3,224,224, for an open shape"));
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
  repeated(
      command
          .add_option("--backend", request.backends, "in order of preference; default opencl,cpu with a GPU, else cpu")
          ->delimiter(',')
          ->check(CLI::IsMember({"cpu", "opencl", "gles"})));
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

void add_generation_options(CLI::App& command, Request& request) {
  command.add_option("--max-new-tokens", request.max_new_tokens, "default 64")->check(CLI::NonNegativeNumber);
  repeated(command.add_option("--end-token", request.end_tokens, "stop after this id; may be repeated"));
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
  command.add_flag("--profile", request.profile, "time each step of the last token");
  command.add_flag("--json", request.json, "print JSON");
}

int dispatch(int argc, char** argv) {
  Request request;
  request.cache_dir = default_cache_dir();
  int (*chosen)(const Request&) = nullptr;
  CLI::App app("Runs neural networks on OpenCL devices and on the CPU", "nnrt");
  app.allow_windows_style_options(false);  // a path may start with a slash
  app.require_subcommand(1);
  app.set_version_flag("--version", NNRT_VERSION);
  const auto add = [&](const char* name, const char* purpose, int (*action)(const Request&)) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, purpose)->callback([&chosen, action] { chosen = action; });
    if (action != nnrt::tools::list_devices) add_model_options(command, request);
    if (action != nnrt::tools::list_devices && action != nnrt::tools::export_model)
      add_runtime_options(command, request);
    return command;
  };

  CLI::App& devices = add("devices", "List the devices, or check one", nnrt::tools::list_devices);
  devices.add_flag("--json", request.json, "print JSON");
  auto* check = devices.add_flag("--check", request.check, "test and time an OpenCL device, and print a JSON report");
  devices.add_option("--device", request.device, "an index, or part of a name; default the best")->needs(check);
  devices.add_option("--cache-dir", request.cache_dir, "for compiled programs")->needs(check);

  add("run", "Run a model and write output_N.npy", nnrt::tools::run)
      .add_option("--output-dir", request.output_dir, "default: here");

  CLI::App& bench = add("bench", "Time a model", nnrt::tools::bench);
  bench.add_option("--runs", request.runs, "default: as many as fit in a second")->check(CLI::Range(1, 10'000'000));
  bench.add_flag("--profile", request.profile, "time each step too");
  bench.add_option("--trace", request.trace, "write the steps' times as a trace for Perfetto");
  bench.add_flag("--json", request.json, "print JSON");

  CLI::App& inspect = add("inspect", "Show a model's steps and memory", nnrt::tools::inspect);
  inspect.add_option("--dot", request.dot, "write the steps as a Graphviz file");
  inspect.add_flag("--json", request.json, "print JSON");

  CLI::App& compare =
      add("compare", "Name the first layer where two backends or precisions part", nnrt::tools::compare);
  compare.add_option("--against", request.against, "the backend to trust; default cpu")
      ->delimiter(',')
      ->allow_extra_args(false);
  compare.add_option("--against-precision", request.against_precision, "its precision")
      ->check(CLI::IsMember({"fp32", "fp16"}));
  compare.add_option("--tolerance", request.tolerance, "relative L2 error; default 1e-4, or 2e-2 with fp16")
      ->check(CLI::PositiveNumber);

  add("export", "Write a model in another format", nnrt::tools::export_model)
      .add_option("--tosa", request.tosa, "the TOSA FlatBuffer to write")
      ->required();

  add_generation_options(add("generate", "Continue token ids with a language model", nnrt::tools::generate), request);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : wrong_call;
  }
  return chosen(request);
}

}  // namespace

int main(int argc, char** argv) {
#ifdef SIGPIPE
  std::signal(SIGPIPE, SIG_IGN);
#endif
  try {
    const int status = dispatch(argc, argv);
    if (std::cout.flush()) return status;
    std::cerr << "nnrt: cannot write to standard output\n";
  } catch (const std::bad_alloc&) {
    std::cerr << "nnrt: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "nnrt: " << error.what() << '\n';
  }
  return refused;
}
