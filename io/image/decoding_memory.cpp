#include "io/image/decoding_memory.hpp"

#include <cmath>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "io/text.hpp"

namespace imk::io {
namespace {

constexpr double kUncounted = 16 << 20;  // as the buffers that a thread keeps anyway

DecodingLimits the_limits{.together = HUGE_VAL, .alone = HUGE_VAL};
std::mutex mutex;
std::condition_variable freed;
double in_use = 0;  // whole numbers, so it returns to 0 exactly
thread_local double own = 0;

}  // namespace

void limit_decoding(const DecodingLimits& limits) { the_limits = limits; }

void DecodingTurn::reserve(double bytes) {
  if (bytes <= kUncounted) return;
  if (bytes > the_limits.alone) {
    throw TooLargeToDecode(
        "decoding it takes about {} of memory, and the job can spare {}; give it more --memory, or skip such images "
        "with a "
        "lower --max-pixels",
        byte_size(bytes), byte_size(the_limits.alone));
  }
  std::unique_lock lock(mutex);
  freed.wait(lock, [&] { return in_use == 0 || in_use + bytes <= the_limits.together; });
  own = std::ceil(bytes);
  in_use += own;
}

DecodingTurn::~DecodingTurn() {
  if (own == 0) return;
  const std::lock_guard lock(mutex);
  in_use -= std::exchange(own, 0);
  freed.notify_all();
}

}  // namespace imk::io
