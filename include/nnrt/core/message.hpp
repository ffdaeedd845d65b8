#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace nnrt {

namespace detail {

/// Writes text, an integer, or anything with a `print(sink, value)` overload, one character at a time.
template <class Sink, class T>
constexpr void put(Sink& sink, const T& part) {
  if constexpr (std::convertible_to<const T&, std::string_view>) {
    for (const char c : std::string_view(part)) sink.push_back(c);
  } else if constexpr (std::integral<T>) {
    auto magnitude = static_cast<std::uint64_t>(+part);
    if constexpr (std::signed_integral<T>) {
      if (part < 0) {
        sink.push_back('-');
        magnitude = 0 - magnitude;
      }
    }
    if (magnitude >= 10) put(sink, magnitude / 10);
    sink.push_back(static_cast<char>('0' + magnitude % 10));
  } else {
    print(sink, part);
  }
}

/// Joins text, integers, types and shapes.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  (put(joined, parts), ...);
  return joined;
}

}  // namespace detail

/// Why something was refused; empty if it was not. Its size is fixed so that it can be a template argument, which is
/// how a compile error comes to show it. Compilers shorten long arguments: state the cause first.
struct Message {
  static constexpr std::size_t capacity = 255;
  char text[capacity + 1] = {};
  std::size_t size = 0;

  /// Joins text, integers, types and shapes.
  template <class... Parts>
  static constexpr Message of(const Parts&... parts) {
    Message message;
    (detail::put(message, parts), ...);
    return message;
  }

  constexpr void push_back(char c) {
    if (size < capacity) text[size++] = c;
  }
  constexpr explicit operator bool() const { return size != 0; }
  constexpr operator std::string_view() const { return {text, size}; }
};

}  // namespace nnrt
