#include "pipeline/features/network/gpu_network.hpp"

#include <fmt/format.h>

#include <future>

#include "pipeline/arrays/matrix.hpp"

namespace imk {
namespace {

// An idle device takes a short batch once no image has joined it for this long.
constexpr std::chrono::milliseconds kPatience(3);
// Half floats are off by a few thousandths of an output's length.
constexpr double kLargestDeviceError = 0.03;

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

struct GpuNetwork::Batch {
  RawTensor images;
  std::size_t taken = 0, written = 0;  // places
  std::condition_variable changed;
  std::promise<std::vector<RawTensor>> promise;
  std::shared_future<std::vector<RawTensor>> outputs = promise.get_future().share();
};

GpuNetwork::GpuNetwork(std::unique_ptr<Engine> engine, std::size_t batch_size, std::vector<std::string> outputs)
    : engine_(std::move(engine)), batch_size_(batch_size), outputs_(std::move(outputs)) {}

void GpuNetwork::check(const Tensor& picture, const std::vector<Tensor>& expected) {
  const auto outputs_at = [&](std::size_t place, float shade_of_others) {
    RawTensor images = engine_->new_input(picture.shape, batch_size_);
    for (std::size_t other = 0; other < batch_size_; ++other)
      images.write(other, batch_size_, {picture.shape, std::vector(picture.values.size(), shade_of_others)});
    images.write(place, batch_size_, picture);
    const auto start = std::chrono::steady_clock::now();
    const std::vector<RawTensor> raw = engine_->run_raw(images, outputs_);
    seconds_per_image_ = seconds_since(start) / static_cast<double>(batch_size_);
    std::vector<Tensor> results(raw.size());
    for (std::size_t i = 0; i < raw.size(); ++i) raw[i].read(place, batch_size_, results[i]);
    return results;
  };
  const std::vector<Tensor> first = outputs_at(0, 1), last = outputs_at(batch_size_ - 1, 0);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const auto require = [&](bool holds, const std::string& fault, const char* fix) {
      if (!holds)
        throw std::invalid_argument(fmt::format("on {}, the output '{}' {}; {}", name(), outputs_[i], fault, fix));
    };
    constexpr const char* kOtherFile = "use a file of 'get-network.sh --precision 32', another GPU, or --device cpu";
    constexpr const char* kSingly = "use a file of 'get-network.sh --batch 1', or --device cpu";
    require(first[i].shape == expected[i].shape && first[i].values.size() == expected[i].values.size(),
            "has no part for each image of a batch", kSingly);
    const double error = std::sqrt(squared_distance(first[i].values, expected[i].values));
    require(std::isfinite(error), "holds NaN or infinite values", kOtherFile);
    const double length = std::sqrt(squared_norm(expected[i].values));
    require(error <= kLargestDeviceError * length,
            fmt::format("is off the CPU's by {:.2g} of its length", error / length), kOtherFile);
    require(first[i].values == last[i].values, "depends on an image's place or neighbors in its batch", kSingly);
  }
}

// The thread of a batch's first image runs the batch, and the others wait for its outputs.
void GpuNetwork::run(const Tensor& image, std::vector<Tensor>& results) {
  std::unique_lock lock(mutex_);
  if (!open_) {
    open_ = std::make_shared<Batch>();
    open_->images = engine_->new_input(image.shape, batch_size_);
  }
  const std::shared_ptr<Batch> batch = open_;
  const std::size_t place = batch->taken++;
  if (batch->taken == batch_size_) open_.reset();
  lock.unlock();
  batch->images.write(place, batch_size_, image);
  lock.lock();
  ++batch->written;
  lock.unlock();
  batch->changed.notify_one();

  const auto start = std::chrono::steady_clock::now();
  try {
    if (place == 0) batch->promise.set_value(close_and_run(*batch));
  } catch (const std::exception& error) {
    batch->promise.set_exception(std::make_exception_ptr(std::runtime_error(gpu_failure(error))));
  }
  const std::shared_future<std::vector<RawTensor>> outputs = batch->outputs;
  results.resize(outputs.get().size());
  seconds_waited_ += seconds_since(start);
  for (std::size_t i = 0; i < results.size(); ++i) outputs.get()[i].read(place, batch_size_, results[i]);
}

std::vector<RawTensor> GpuNetwork::close_and_run(Batch& batch) {
  const std::lock_guard device(device_);  // the batch fills while an earlier one runs
  std::unique_lock lock(mutex_);
  for (std::size_t seen = 0; seen < batch.taken && batch.taken < batch_size_;) {
    seen = batch.taken;
    batch.changed.wait_for(lock, kPatience, [&] { return batch.taken == batch_size_; });
  }
  if (open_.get() == &batch) open_.reset();
  batch.changed.wait(lock, [&] { return batch.written == batch.taken; });
  lock.unlock();
  const std::size_t image_bytes = batch.images.values.total() * batch.images.values.elemSize() / batch_size_;
  std::fill_n(batch.images.values.data + batch.taken * image_bytes, (batch_size_ - batch.taken) * image_bytes, 0);
  return engine_->run_raw(batch.images, outputs_);
}

std::string gpu_failure(const std::exception& error) {
  const std::string cause = one_line(error);
  const auto mentions = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return cause.find(word) != std::string::npos; });
  };
  if (mentions({"fallback to CPU"})) {
    return "parts of this network would run on the CPU; 'get-network.sh NAME --precision 16 -o FILE.onnx' writes a "
           "file that lies wholly on a GPU";
  }
  const char* fix = "the same command resumes, on another GPU or with --device cpu";
  if (mentions({"cudnn", "cuDNN", "CUDNN"}))
    fix = "load the module of cuDNN 9, or put its libraries on LD_LIBRARY_PATH";
  if (mentions({"requires f16"})) fix = "it has no half floats, so use a file of 'get-network.sh --precision 32'";
  if (mentions({"adapter", "Vulkan"})) fix = "install the GPU's Vulkan driver and libvulkan1, or give --device cpu";
  if (mentions({"out of memory", "Failed to allocate", "ALLOC_FAILED", "OUT_OF_DEVICE_MEMORY", "Invalid Buffer"})) {
    fix = "it has too little memory, so start only one rank for each GPU, or use a file of 'get-network.sh --batch 8'";
  }
  return fmt::format("the GPU failed ({}); {}", cause, fix);
}

}  // namespace imk
