#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "pipeline/features/network/engine.hpp"

namespace imk {

// A network on a GPU, which takes single images from many threads and runs them in batches. All batches have one size,
// and a short one is padded, so the device does the same sums for an image whatever else is being described.
class GpuNetwork {
 public:
  GpuNetwork(std::unique_ptr<Engine> engine, std::size_t batch_size, std::vector<std::string> outputs);

  // Throws std::invalid_argument unless `picture` gets the outputs `expected` of the CPU, and the same bytes in two
  // places of a batch, beside different neighbors.
  void check(const Tensor& picture, const std::vector<Tensor>& expected);
  // Thread-safe. Waits until the image's batch has run.
  void run(const Tensor& image, std::vector<Tensor>& results);

  [[nodiscard]] const std::string& name() const { return engine_->gpu; }
  [[nodiscard]] std::size_t batch_size() const { return batch_size_; }
  // The threads that wait while one batch runs and the next is full. A rank needs them beside one for each core.
  [[nodiscard]] std::size_t waiting_threads() const { return 2 * batch_size_; }
  // As `check` has timed it.
  [[nodiscard]] double seconds_per_image() const { return seconds_per_image_; }
  // The time that threads have spent waiting for their batches.
  [[nodiscard]] double seconds_waited() const { return seconds_waited_; }

 private:
  struct Batch;

  [[nodiscard]] std::vector<RawTensor> close_and_run(Batch& batch);

  std::unique_ptr<Engine> engine_;
  std::size_t batch_size_;
  std::vector<std::string> outputs_;
  double seconds_per_image_ = 0;
  std::atomic<double> seconds_waited_ = 0;

  std::mutex device_;  // held while a batch runs
  std::mutex mutex_;   // for `open_`, and for the counts of all batches
  std::shared_ptr<Batch> open_;
};

// The message for an error of the engine on a GPU, with the fix.
std::string gpu_failure(const std::exception& error);

}  // namespace imk
