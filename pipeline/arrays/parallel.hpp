// Loops over the threads of one rank. They wrap OpenMP, and carry exceptions out of its parallel regions.
#pragma once

#include <cstddef>
#include <functional>

namespace imk {

// With OMP_PLACES or OMP_PROC_BIND, OpenMP pins the main thread to one place as the program starts. This lets the
// calling thread run on all of OpenMP's places, so that its affinity mask shows the process's cores again.
void unpin_this_thread();
// Unpins every thread. If several processes share their cores, OpenMP would pin them all to the same few.
void unpin_threads();

void set_thread_count(std::size_t threads);
std::size_t thread_count();
// From 0, the thread that called parallel_for, to thread_count() - 1.
std::size_t thread_number();

// Calls body(0) to body(count - 1), started in that order. The first exception ends the loop and is rethrown here.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);
// Each thread calls `step` until it returns false, or any thread throws. A `most_threads` of 0 means all threads.
void parallel_while(const std::function<bool()>& step, std::size_t most_threads = 0);

// A large descriptor set is processed in pieces of this many descriptors.
constexpr std::size_t kRowsOfPiece = 4096;
// A parallel_for that may be nested in the loops above, where only the threads that have run out of work join in.
void with_idle_threads(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace imk
