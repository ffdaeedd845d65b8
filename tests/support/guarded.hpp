#pragma once

#include "backends.hpp"
#include "support/check.hpp"

namespace nnrt::test {

/// The runtime of one backend, made once, since it caches programs.
const tools::AnyRuntime& runtime_of(std::string_view backend);

/// `check` on the backend that `runtime` prefers.
void check_on(const tools::AnyRuntime& runtime, const Build& build, const CheckOptions& options = {});

}  // namespace nnrt::test
