#pragma once

// The loops that convert between every two element types.

#include "nnrt/core/build.hpp"
#include "nnrt/core/tensor.hpp"

namespace nnrt::detail {

template <class To, class From>
void convert_all(const std::byte* from, std::byte* to, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    reinterpret_cast<To*>(to)[i] = convert<To>(reinterpret_cast<const From*>(from)[i]);
  }
}

NNRT_FUNC Converter converter(DType from, DType to) {
  return with_element(
      from, [to]<class From>(From) { return with_element(to, []<class To>(To) { return &convert_all<To, From>; }); });
}

}  // namespace nnrt::detail
