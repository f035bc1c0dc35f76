#pragma once

#include <cstddef>
#include <functional>

namespace imk {

// With OMP_PLACES or OMP_PROC_BIND, OpenMP pins the first thread to one place as the program starts. This gives the
// calling thread all of OpenMP's places, so that its mask shows the process's cores again.
void unpin_this_thread();
// The same for every thread. For processes that share their cores, which OpenMP would all pin to the
// same few.
void unpin_threads();

void set_thread_count(std::size_t threads);
std::size_t thread_count();
// From 0, the thread that called parallel_for, to thread_count() - 1.
std::size_t thread_number();

// Calls `body` for 0 to count - 1, which the threads take in that order. The first exception ends the loop and is
// thrown again here.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);
// Likewise, but each thread calls `step` until that returns false. `most_threads` is 0 for all of them.
void parallel_while(const std::function<bool()>& step, std::size_t most_threads = 0);

// A large set is worked on in pieces of so many descriptors.
constexpr std::size_t kRowsOfPiece = 4096;
// For the pieces of one large task. Inside those loops, threads that have run out of steps take some; elsewhere all do.
void with_idle_threads(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace imk
