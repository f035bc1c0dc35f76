#pragma once

namespace imk {

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

}  // namespace imk

// Tests a cheap invariant, in every build, and throws std::logic_error. Bad input gets an InputError instead.
#define IMK_CHECK(condition) ((condition) ? void() : ::imk::fail_check(#condition, __FILE_NAME__, __LINE__))
