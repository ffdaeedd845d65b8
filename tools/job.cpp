#include "job.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fstream>
#include <iostream>
#include <sstream>

#include "nnrt/io/npy.hpp"
#include "random_input.hpp"
#include "readers.hpp"

namespace nnrt::tools {

namespace {

template <class... Parts>
Error wrong(const Parts&... cause) {
  return Error(ErrorCode::invalid_argument, cause...);
}

/// The input that `argument` names as NAME=..., if any. Names may contain '=' themselves.
const TensorInfo* named_input(const Model& model, std::string_view argument) {
  const TensorInfo* found = nullptr;
  for (const TensorInfo& input : model.inputs()) {
    if (argument.starts_with(input.name + "=") && (found == nullptr || input.name.size() > found->name.size()))
      found = &input;
  }
  return found;
}

Weights read_inputs(const Model& model, const std::vector<std::string>& arguments, const Limits& limits) {
  Weights inputs;
  std::vector<std::string> in_order;
  for (const std::string& argument : arguments) {
    const TensorInfo* input = named_input(model, argument);
    if (input == nullptr) {
      in_order.push_back(argument);
    } else if (!inputs.emplace(input->name, read_npy(argument.substr(input->name.size() + 1), limits)).second) {
      throw wrong("the input '", input->name, "' is given twice");
    }
  }
  auto next = model.inputs().begin();
  for (const std::string& file : in_order) {
    if (file.find('=') != std::string::npos && !std::filesystem::exists(file)) {
      throw wrong("'", file, "' is no file, and the model has no input '", file.substr(0, file.find('=')), "'");
    }
    while (next != model.inputs().end() && inputs.contains(next->name)) ++next;
    if (next == model.inputs().end())
      throw wrong("the model takes ", model.inputs().size(), " inputs, not ", arguments.size());
    inputs.emplace(next->name, read_npy(file, limits));
  }
  return inputs;
}

std::pair<std::string, Shape> parse_shape(const std::string& argument) {
  const std::size_t equals = argument.rfind('=');
  const auto refuse = [&] { return wrong("--shape takes NAME=1,3,224,224, not '", argument, "'"); };
  if (equals == std::string::npos) throw refuse();
  Shape shape;
  std::istringstream sizes(argument.substr(equals + 1));
  for (std::string word; std::getline(sizes >> std::ws, word, ',');) {
    std::int64_t size = -1;
    if (std::from_chars(word.data(), word.data() + word.size(), size).ptr != word.data() + word.size() || size < 0)
      throw refuse();
    shape.push_back(size);
  }
  return {argument.substr(0, equals), shape};
}

#ifdef NNRT_WITH_OPENCL
OpenCl::Options opencl_options(const Request& request) {
  OpenCl::Options options;
  options.device = request.device;
  options.cache_dir = request.cache_dir;
  options.tf32x3 = !request.no_tf32x3;
  options.tune = request.tune == "rapid"        ? Tune::rapid
                 : request.tune == "normal"     ? Tune::normal
                 : request.tune == "exhaustive" ? Tune::exhaustive
                                                : Tune::none;
  if (request.verbose) {
    options.progress = [](std::string_view line) { std::cerr << line << '\n'; };
  } else if (isatty(STDERR_FILENO) != 0) {
    options.progress = [](std::string_view line) { std::cerr << "\033[K" << line.substr(0, 79) << '\r' << std::flush; };
  }
  return options;
}
#endif

}  // namespace

AnyRuntime make_runtime(const Request& request) {
  AllBackends::Options options;
  std::get<Cpu::Options>(options).threads = request.threads;
  std::get<Cpu::Options>(options).instruction_set = request.instruction_set;
  std::vector<std::string> order = request.backends;
#ifdef NNRT_WITH_OPENCL
  std::get<OpenCl::Options>(options) = opencl_options(request);
  if (order.empty() && (!request.device.empty() || std::ranges::any_of(OpenCl::devices(), &OpenCl::DeviceInfo::gpu))) {
    order = {"opencl", "cpu"};
  }
#endif
  if (order.empty()) order = {"cpu"};
#ifdef NNRT_WITH_GLES
  std::get<Gles::Options>(options).cache_dir = request.cache_dir;
  if (order.front() == Gles::name) std::get<Gles::Options>(options).device = request.device;
#endif
  AnyRuntime runtime = AllBackends::runtime(order, options);
  if (!runtime.missing().empty()) {
    if (!request.device.empty()) throw Error(ErrorCode::no_device, runtime.missing());
    std::cerr << "nnrt: going on without " << runtime.missing() << '\n';
  }
  return runtime;
}

std::string device_name(const AnyRuntime& runtime) {
  std::string name;
  AllBackends::for_each([&]<class B>() {
    if (runtime.order().front() == B::name) name = runtime.device<B>().name();
  });
  return name;
}

Job::Job(const Request& request, bool need_files)
    : model(read_model(request.model, request.limits, request.signature)),
      inputs(read_inputs(model, request.inputs, request.limits)) {
  options.values = inputs;
  options.precision = request.precision == "fp16" ? Precision::fp16 : Precision::fp32;
  if (request.no_fuse) options.passes = Passes::none();
  for (const std::string& argument : request.shapes) options.shapes.insert(parse_shape(argument));
  for (const TensorInfo& input : model.inputs()) {
    const auto given = options.shapes.find(input.name);
    if (const auto file = inputs.find(input.name); file != inputs.end()) {
      if (given == options.shapes.end() || given->second == file->second.shape()) continue;
      throw wrong("--shape makes '", input.name, "' ", given->second, ", but its file holds ", file->second.type());
    }
    if (need_files) throw wrong("the input '", input.name, "' needs a file: give it with --input");
  }
}

void Job::write_inputs(const AnyExecutor& executor) {
  for (AnyHandle input : executor.inputs()) {
    // Made only now, so that a model that is refused costs no memory for them.
    if (!inputs.contains(input.name())) inputs.emplace(input.name(), random_input({input.dtype(), input.shape()}));
    input.write(inputs.at(input.name()));
  }
}

void write_text(const std::filesystem::path& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) throw Error(ErrorCode::io, "cannot write '", path.string(), "'");
}

}  // namespace nnrt::tools
