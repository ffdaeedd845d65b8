#pragma once

// The longer members of `ExecutorBase`. They are templates, so with the libraries executor.hpp includes them.

#include <string>
#include <string_view>
#include <vector>

#include "nnrt/runtime/executor_base.hpp"

namespace nnrt {

template <Backend... Backends>
void ExecutorBase<Backends...>::wait() {
  alive();
  resources_.for_each([](auto& resources) { resources.device.finish(); });
}

template <Backend... Backends>
const ExecutorBase<Backends...>& ExecutorBase<Backends...>::alive() const {
  if (!resources_.identities) throw Error(ErrorCode::invalid_state, "this executor was moved from");
  return *this;
}

template <Backend... Backends>
auto ExecutorBase<Backends...>::find(const std::vector<Handle>& handles, std::string_view kind, std::size_t index)
    -> Handle {
  if (index < handles.size()) return handles[index];
  throw Error(ErrorCode::invalid_argument, "there is no ", kind, " ", index, ": the network has ", handles.size());
}

template <Backend... Backends>
auto ExecutorBase<Backends...>::find(const std::vector<Handle>& handles, std::string_view kind, std::string_view name)
    -> Handle {
  std::string names;
  for (const Handle& handle : handles) {
    if (handle.name() == name) return handle;
    names += detail::text(names.empty() ? "'" : ", '", handle.name(), "'");
  }
  throw Error(ErrorCode::invalid_argument, "there is no ", kind, " '", name, "': the network has ", names);
}

}  // namespace nnrt
