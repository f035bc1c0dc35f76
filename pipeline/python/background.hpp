#pragma once

#include <cstddef>
#include <functional>

namespace imk {

// Throws once the caller has given up. For any thread, between pieces of work.
using StopCheck = std::function<void()>;

// Runs `work` on a thread of its own, whose team has `threads` members, or OpenMP's default for 0. That team ends with
// the work, so the caller's own OpenMP is left as it was, and a later fork is safe. Meanwhile the caller runs
// `while_waiting` now and then; if that throws, the work is stopped first.
void in_background(std::size_t threads, const std::function<void(const StopCheck&)>& work,
                   const std::function<void()>& while_waiting);

}  // namespace imk
