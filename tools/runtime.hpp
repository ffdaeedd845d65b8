#pragma once

// The runtime and the options that a request asks for.

#include <string>
#include <string_view>

#include "backends.hpp"
#include "request.hpp"

namespace nnrt::tools {

/// `progress` gets a line for each measurement of the tuner.
AnyRuntime open_runtime(const Request& request, void (*progress)(std::string_view) = nullptr);

LoadOptions load_options(const Request& request);

/// The name of the device that the runtime prefers.
std::string device_name(const AnyRuntime& runtime);

}  // namespace nnrt::tools
