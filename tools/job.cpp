#include "job.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fstream>
#include <iostream>
#include <sstream>

#include "nnrt/io/npy.hpp"
#include "progress.hpp"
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

Model read_with_progress(const Request& request) {
  const Progress progress("reading the model");
  return read_model(request.model, request.limits, request.signature);
}

}  // namespace

AnyRuntime make_runtime(const Request& request) {
  const auto listed = [](std::string_view line) { std::cerr << line << '\n'; };
  AnyRuntime runtime = open_runtime(request, request.verbose ? +listed : Progress::note);
  if (!runtime.missing().empty()) std::cerr << "nnrt: going on without " << runtime.missing() << '\n';
  return runtime;
}

Job::Job(const Request& request, bool need_files)
    : model(read_with_progress(request)),
      options(load_options(request)),
      inputs(read_inputs(model, request.inputs, request.limits)) {
  options.values = inputs;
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

AnyExecutor Job::load(const AnyRuntime& runtime) const {
  const Progress progress("packing weights and building kernels");
  return runtime.load(model, options);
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
