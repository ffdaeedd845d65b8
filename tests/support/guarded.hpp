#pragma once

#include "backends.hpp"
#include "support/check.hpp"

namespace nnrt::test {

/// The runtime of one backend, made once, since it caches programs.
const tools::AnyRuntime& runtime_of(std::string_view backend);

/// A new runtime, with these options for `B`.
template <class B>
tools::AnyRuntime runtime_with(const typename B::Options& given,
                               const std::vector<std::string>& order = {std::string(B::name)}) {
  tools::AllBackends::Options options;
  std::get<typename B::Options>(options) = given;
  return tools::AllBackends::runtime(order, options);
}

/// `check` on the backend that `runtime` prefers.
void check_on(const tools::AnyRuntime& runtime, const Build& build, const CheckOptions& options = {});

}  // namespace nnrt::test
