#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace imk::io {

// An error whose message is formatted in place.
class Error : public std::runtime_error {
 public:
  template <class... Arguments>
  explicit Error(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

// Bad usage or input: the user has something to correct, and the message says what.
struct InputError : Error {
  using Error::Error;
};

// A stored file that is missing, truncated or altered. Callers recompute the file's contents where they can.
struct DamagedFile : InputError {
  using InputError::InputError;
};

// One image that cannot be used. The message becomes that image's status, and the job goes on.
struct BadImage : Error {
  using Error::Error;
};

}  // namespace imk::io
