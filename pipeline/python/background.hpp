#pragma once

#include <cstddef>
#include <functional>

namespace imk {

// Throws once the caller has abandoned the work. Any thread may call it between pieces of work.
using StopCheck = std::function<void()>;

// Runs `work` on a new thread, whose OpenMP team has `threads` members, or the default number for 0. The team ends with
// the work, so the caller's OpenMP state is unchanged, and a later fork is safe. Meanwhile the caller runs
// `while_waiting` periodically; if that throws, the work is stopped before the exception propagates.
void in_background(std::size_t threads, const std::function<void(const StopCheck&)>& work,
                   const std::function<void()>& while_waiting);

}  // namespace imk
