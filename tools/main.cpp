#include <CLI/CLI.hpp>
#include <csignal>
#include <exception>
#include <iostream>

#include "options.hpp"

namespace {

using nnrt::tools::Request;

constexpr int refused = 1;
constexpr int wrong_call = 2;

void add_model(CLI::App& command, Request& request) {
  command.add_option("MODEL", request.model, "a .onnx or .tflite file")->required();
  command.add_option("--input", request.inputs, "FILE.npy in the model's input order, or NAME=FILE.npy");
  command.add_option("--shape", request.shapes, "NAME=1,3,224,224, for an open shape")->allow_extra_args(false);
  nnrt::tools::add_reader_options(command, request);
}

int dispatch(int argc, char** argv) {
  Request request;
  request.cache_dir = nnrt::tools::default_cache_dir();
  int (*chosen)(const Request&) = nullptr;
  CLI::App app("Runs neural networks on OpenCL devices and on the CPU", "nnrt");
  app.allow_windows_style_options(false);  // a path may start with a slash
  app.require_subcommand(1);
  app.set_version_flag("--version", NNRT_VERSION);
  const auto add = [&](const char* name, const char* purpose, int (*action)(const Request&)) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, purpose)->callback([&chosen, action] { chosen = action; });
    if (action != nnrt::tools::list_devices) add_model(command, request);
    if (action != nnrt::tools::list_devices && action != nnrt::tools::export_model)
      nnrt::tools::add_runtime_options(command, request);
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

  CLI::App& generate = add("generate", "Continue token ids with a language model", nnrt::tools::generate);
  generate.add_option("--max-new-tokens", request.max_new_tokens, "default 64")->check(CLI::NonNegativeNumber);
  generate.add_option("--end-token", request.end_tokens, "stop after this id; may be repeated")
      ->allow_extra_args(false);
  nnrt::tools::add_generator_options(generate, request);
  generate.add_flag("--profile", request.profile, "time each step of the last token");
  generate.add_flag("--json", request.json, "print JSON");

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
