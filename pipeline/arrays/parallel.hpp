#pragma once

#include <cstddef>
#include <functional>

namespace imk {

void set_thread_count(std::size_t threads);
std::size_t thread_count();
// From 0, the thread that called parallel_for, to thread_count() - 1.
std::size_t thread_number();

// Calls `body` for 0 to count - 1, which the threads take in that order. The first exception ends the loop and is
// thrown again here.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);
// Likewise, but each thread calls `step` until that returns false. `most_threads` is 0 for all of them.
void parallel_while(const std::function<bool()>& step, std::size_t most_threads = 0);

}  // namespace imk
