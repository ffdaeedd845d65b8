#pragma once

#include <initializer_list>
#include <stdexcept>
#include <string>

#include "nnrt/core/message.hpp"

namespace nnrt {

/// What kind of thing went wrong.
enum class ErrorCode {
  invalid_argument,  ///< the caller passed a wrong name, shape, type or option
  invalid_model,     ///< a file or graph is damaged or contradicts itself
  unsupported,       ///< valid, but nnrt or the listed backends cannot do it
  limit_exceeded,    ///< past one of `Limits`
  invalid_state,     ///< not now: a tensor is mapped, or the arena is released
  io,                ///< a file cannot be read or written
  no_device,         ///< no driver, or no device that matches
  device,            ///< the driver reported a failure
};

/// The one exception type of nnrt. The standard library's own pass through as they are: `std::bad_alloc` when memory
/// runs out, and `std::system_error` when a thread cannot start. So does whatever a callback of yours throws.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  [[gnu::cold, gnu::noinline]] explicit Error(ErrorCode code, const Parts&... parts)
      : Error({detail::TextPart(parts)...}, code) {}

#ifdef NNRT_COMPILED
  // Defined in the library, so that a program has one `type_info` for this class: libc++ compares them by address.
  ~Error() override;
#endif

  ErrorCode code() const { return code_; }

 private:
  // Holds the joined string, so that each list of parts does not compile its own clean-up.
  [[gnu::cold, gnu::noinline]] Error(std::initializer_list<detail::TextPart> parts, ErrorCode code)
      : std::runtime_error(detail::join(parts)), code_(code) {}

  ErrorCode code_;
};

}  // namespace nnrt
