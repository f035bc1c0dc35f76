// Batches for a GPU, on an engine that stands in for the device.
#include <gtest/gtest.h>

#include <cmath>
#include <thread>

#include "pipeline/features/network/gpu_network.hpp"

namespace imk {
namespace {

constexpr std::size_t kBatch = 4;

// Changes an image's value, given all values of its batch and its place among them.
using DeviceFault = std::function<void(float& value, const std::vector<float>& batch, std::size_t place)>;

// Its images have one value, which it doubles.
struct Doubler : Engine {
  explicit Doubler(DeviceFault change = nullptr) : fault(std::move(change)) {}

  [[nodiscard]] std::string metadata(const std::string& /*key*/) const override { return ""; }
  [[nodiscard]] std::vector<RawTensor> run_raw(const RawTensor& input,
                                               const std::vector<std::string>& /*wanted*/) const override {
    EXPECT_EQ(input.shape, (TensorShape{kBatch, 1}));
    const std::vector<float> batch = input.values;
    cv::Mat doubled = 2 * input.values;
    for (std::size_t place = 0; fault && place < kBatch; ++place) fault(doubled.ptr<float>()[place], batch, place);
    return {{input.shape, doubled}};
  }

  DeviceFault fault;
};

Tensor one_value(float value) { return {{1, 1}, {value}}; }

std::string refusal_of(const DeviceFault& fault) try {
  GpuNetwork(std::make_unique<Doubler>(fault), kBatch, {"out"}).check(one_value(3), {one_value(6)});
  return "";
} catch (const std::invalid_argument& refusal) {
  return refusal.what();
}

TEST(GpuNetwork, RefusesADeviceThatDiffers) {
  const auto is_refused_for = [](const char* cause, const DeviceFault& fault) {
    EXPECT_NE(refusal_of(fault).find(cause), std::string::npos) << cause;
  };
  EXPECT_EQ(refusal_of([](float& value, const auto& /*batch*/, std::size_t /*place*/) { value *= 1.005F; }), "");
  is_refused_for("off the CPU's by 0.1",
                 [](float& value, const auto& /*batch*/, std::size_t /*place*/) { value *= 1.1F; });
  is_refused_for("NaN", [](float& value, const auto& /*batch*/, std::size_t /*place*/) { value = NAN; });
  is_refused_for("place or neighbors",
                 [](float& value, const auto& /*batch*/, std::size_t place) { value += place > 0 ? 1e-6F : 0; });
  is_refused_for("place or neighbors",
                 [](float& value, const auto& batch, std::size_t /*place*/) { value += 1e-6F * batch[1]; });
}

TEST(GpuNetwork, GivesEachThreadItsOwnOutputsInFullAndShortBatches) {
  for (const int threads : {1, 3, 11}) {
    std::atomic<int> images = 0;
    const auto count = [&](float& value, const auto& /*batch*/, std::size_t /*place*/) {
      images += value != 0 ? 1 : 0;
    };
    GpuNetwork gpu(std::make_unique<Doubler>(count), kBatch, {"out"});
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
      workers.emplace_back([&, thread] {
        std::vector<Tensor> results;
        for (int image = 1; image <= 20; ++image) {
          const auto value = static_cast<float>(100 * thread + image);
          gpu.run(one_value(value), results);
          EXPECT_EQ(results.at(0).values, std::vector{2 * value});
          EXPECT_EQ(results.at(0).shape, (TensorShape{1, 1}));
        }
      });
    }
    workers.clear();
    EXPECT_EQ(images, 20 * threads);  // so the padding was zeros
  }
}

TEST(GpuNetwork, PassesAFailureToEveryThreadWithItsFix) {
  const auto fail = [](float& /*value*/, const auto& /*batch*/, std::size_t /*place*/) {
    throw std::runtime_error("Failed to allocate memory for requested buffer of size 1024");
  };
  GpuNetwork gpu(std::make_unique<Doubler>(fail), kBatch, {"out"});
  std::atomic<int> advised = 0;
  std::vector<std::jthread> workers(6);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      try {
        std::vector<Tensor> results;
        gpu.run(one_value(1), results);
      } catch (const std::runtime_error& error) {
        advised += std::string(error.what()).find("--batch 8") != std::string::npos ? 1 : 0;
      }
    });
  }
  workers.clear();
  EXPECT_EQ(advised, 6);
}

}  // namespace
}  // namespace imk
