#pragma once

#include <filesystem>

#include "nnrt/model/model.hpp"

namespace nnrt::tools {

/// Reads a model in the format that its extension names, in either case.
Model read_model(const std::filesystem::path& path, const Limits& limits = {});

}  // namespace nnrt::tools
