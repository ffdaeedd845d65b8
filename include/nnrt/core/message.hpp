#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Builds the text of messages, both at run time and in constant expressions.

namespace nnrt {

namespace detail {

// Out of line, since hundreds of messages would each compile their own copy of these loops.
template <class Sink>
[[gnu::noinline]] constexpr void put_text(Sink& sink, std::string_view text) {
  if constexpr (std::same_as<Sink, std::string>) {
    sink += text;
  } else {
    for (const char c : text) sink.push_back(c);
  }
}
template <class Sink>
[[gnu::noinline]] constexpr void put_integer(Sink& sink, bool negative, std::uint64_t magnitude) {
  if (negative) sink.push_back('-');
  if (magnitude >= 10) put_integer(sink, false, magnitude / 10);
  sink.push_back(static_cast<char>('0' + magnitude % 10));
}

/// Writes text, an integer, or anything with a `print(sink, value)` overload, one character at a time.
template <class Sink, class T>
constexpr void put(Sink& sink, const T& part) {
  if constexpr (std::convertible_to<const T&, std::string_view>) {
    put_text(sink, part);
  } else if constexpr (std::signed_integral<T>) {
    const auto bits = static_cast<std::uint64_t>(+part);
    put_integer(sink, part < 0, part < 0 ? 0 - bits : bits);
  } else if constexpr (std::integral<T>) {
    put_integer(sink, false, part);
  } else {
    print(sink, part);
  }
}

/// Refers to anything that `put` takes. It hides the type, so that joining is compiled once and not for each message.
struct TextPart {
  explicit TextPart(const char* characters)
      : value(characters), append([](std::string& to, const void* part) { to += static_cast<const char*>(part); }) {}
  template <class T>
  explicit TextPart(const T& any)
      : value(&any), append([](std::string& to, const void* part) { put(to, *static_cast<const T*>(part)); }) {}

  const void* value;
  void (*append)(std::string&, const void*);
};

[[gnu::noinline]] inline std::string join(std::initializer_list<TextPart> parts) {
  std::string joined;
  for (const TextPart& part : parts) part.append(joined, part.value);
  return joined;
}

/// Joins text, integers, types and shapes.
template <class... Parts>
std::string text(const Parts&... parts) {
  return join({TextPart(parts)...});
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
