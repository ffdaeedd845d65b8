#pragma once

// The options that the command shares with the C interface and the Python module.

#include <filesystem>
#include <string>
#include <vector>

#include "request.hpp"

namespace CLI {
class App;
}

namespace nnrt::tools {

void add_reader_options(CLI::App& command, Request& request);
void add_runtime_options(CLI::App& command, Request& request);
void add_generator_options(CLI::App& command, Request& request);

std::filesystem::path default_cache_dir();

/// Applies any of those options, each as "name=value", where a name may have '_' for '-'. "state=INPUT=OUTPUT" is one
/// more.
void apply_options(const std::vector<std::string>& settings, Request& request);

}  // namespace nnrt::tools
