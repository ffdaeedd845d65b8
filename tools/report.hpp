#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "nnrt/runtime/options.hpp"

// Steps as text. Names come from users' files, so each format escapes them.

namespace nnrt::tools {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 become the replacement character.
std::string dump(const Json& json);

Json steps_as_json(std::span<const StepInfo> steps);
/// One line a step, with times and rates if they were measured.
std::string steps_as_table(std::span<const StepInfo> steps);
/// The Trace Event format, with the steps laid end to end.
std::string steps_as_trace(std::span<const StepInfo> steps);
std::string steps_as_dot(std::span<const StepInfo> steps);

}  // namespace nnrt::tools
