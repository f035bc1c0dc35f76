#include "pipeline/python/background.hpp"

#include <atomic>
#include <future>
#include <mutex>
#include <opencv2/core/utility.hpp>
#include <stdexcept>

#include "pipeline/arrays/parallel.hpp"

namespace imk {
namespace {

constexpr std::chrono::milliseconds kWaitingStep(50);

// Turns OpenCV's threads off, since images are already processed in parallel. Python's cv2 may be the same library, so
// the last user restores the setting.
class SerialOpenCv {
 public:
  SerialOpenCv() {
    const std::lock_guard lock(mutex_);
    if (users_++ > 0) return;
    usual_ = cv::getNumThreads();
    cv::setNumThreads(0);
  }
  SerialOpenCv(const SerialOpenCv&) = delete;
  SerialOpenCv& operator=(const SerialOpenCv&) = delete;
  ~SerialOpenCv() {
    const std::lock_guard lock(mutex_);
    if (--users_ == 0) cv::setNumThreads(usual_);
  }

 private:
  static inline std::mutex mutex_;
  static inline int users_ = 0, usual_ = 0;
};

}  // namespace

void in_background(std::size_t threads, const std::function<void(const StopCheck&)>& work,
                   const std::function<void()>& while_waiting) {
  const SerialOpenCv serial;
  std::atomic<bool> abandoned = false;
  const StopCheck stop_if_abandoned = [&] {
    if (abandoned) throw std::runtime_error("stopped");
  };
  std::future<void> done = std::async(std::launch::async, [&] {
    if (threads > 0) set_thread_count(threads);
    work(stop_if_abandoned);
  });
  try {
    while (done.wait_for(kWaitingStep) != std::future_status::ready) while_waiting();
  } catch (...) {
    abandoned = true;
    done.wait();
    throw;
  }
  done.get();
}

}  // namespace imk
