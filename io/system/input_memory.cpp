#include "io/system/input_memory.hpp"

#include <cmath>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "io/text/text.hpp"

namespace imk::io {
namespace {

constexpr double kUncounted = 16 << 20;  // less than this fits the buffers that a thread keeps anyway
constexpr double kInputShare = 0.7;      // little else is in memory while inputs are read

double node_room = HUGE_VAL, node_ranks = 1;
std::mutex mutex;
std::condition_variable freed;
double in_use = 0;  // bytes that all threads have reserved; whole numbers, so the sum returns to exactly 0
thread_local double reserved_by_thread = 0;

}  // namespace

void limit_input_memory(double node_bytes, std::size_t ranks) {
  node_room = kInputShare * node_bytes;
  node_ranks = static_cast<double>(ranks);
}

double ranks_on_node() { return node_ranks; }

void require_memory(double bytes, const std::string& work, const std::string& other_way) {
  if (bytes <= std::max(kUncounted, node_room)) return;
  throw TooLargeForMemory("{} takes about {} of memory, and the job can spare {}; give it --memory {}{}", work,
                          byte_size(bytes), byte_size(node_room), memory_option(bytes / kInputShare),
                          other_way.empty() ? "" : ", or " + other_way);
}

// An image that needs more than the rank's part of the node's memory waits until no other thread has a reservation.
void DecodingReservation::reserve(double bytes) {
  release();
  if (bytes <= kUncounted) return;
  require_memory(bytes, "decoding it", "skip such images with a lower --max-pixels");
  std::unique_lock lock(mutex);
  freed.wait(lock, [&] { return in_use == 0 || in_use + bytes <= node_room / node_ranks; });
  reserved_by_thread = std::ceil(bytes);
  in_use += reserved_by_thread;
}

void DecodingReservation::release() {
  if (reserved_by_thread == 0) return;
  const std::lock_guard lock(mutex);
  in_use -= std::exchange(reserved_by_thread, 0);
  freed.notify_all();
}

}  // namespace imk::io
