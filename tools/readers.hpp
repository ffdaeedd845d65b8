#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "nnrt/model/model.hpp"

namespace nnrt::tools {

/// Reads a model in the format that its extension names, in either case.
Model read_model(const std::filesystem::path& path, const Limits& limits = {}, const std::string& signature = {});

/// The keys of a TFLite file's signatures; none for another kind of file.
std::vector<std::string> signatures_of(const std::filesystem::path& path, const Limits& limits);

}  // namespace nnrt::tools
