// The interface to the library that runs networks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opencv2/core.hpp>
#include <string>
#include <vector>

namespace imk {

// The first file is the ONNX model. Any further files hold its weights, under the names that the model uses for them.
struct NetworkFiles {
  std::vector<std::string> names;
  std::vector<std::vector<std::byte>> contents;

  [[nodiscard]] bool empty() const { return contents.empty(); }
};

// A free dimension is negative.
using TensorShape = std::vector<std::int64_t>;

// An input or output of a network.
struct Port {
  std::string name;
  TensorShape shape;
  bool real = false;                         // a tensor of floats, of any width
  std::vector<std::string> dimension_names;  // empty where a dimension has none
};

struct Tensor {
  TensorShape shape;
  std::vector<float> values;
};

// A tensor in the network's own width of floats.
struct RawTensor {
  TensorShape shape;
  cv::Mat values;               // one row
  std::shared_ptr<void> owner;  // of the values, unless they own themselves

  // Both convert between plain floats and one of `count` equal parts of the values, such as one image of a batch.
  void read(std::size_t part, std::size_t count, Tensor& out) const;
  void write(std::size_t part, std::size_t count, const Tensor& from) const;
};

// A loaded network. On a CPU, a run uses only the calling thread, so its sums are always in the same order.
class Engine {
 public:
  virtual ~Engine() = default;

  // The value of a metadata entry; empty if the file has none with this key.
  [[nodiscard]] virtual std::string metadata(const std::string& key) const = 0;
  // Thread-safe. One forward pass from the first input. That input and the `wanted` outputs must be floating-point.
  [[nodiscard]] virtual std::vector<RawTensor> run_raw(const RawTensor& input,
                                                       const std::vector<std::string>& wanted) const = 0;
  void run(const Tensor& input, const std::vector<std::string>& wanted, std::vector<Tensor>& results) const;
  // An input for `run_raw` with room for `count` images of this shape. Its values are not set.
  [[nodiscard]] RawTensor new_input(TensorShape image, std::size_t count) const;

  std::vector<Port> inputs, outputs;
  int input_depth = CV_32F;
  std::string gpu;  // the name of the device and its provider; empty on a CPU
};

// Both throw std::invalid_argument, with the cause and the fix, for files that they cannot run, or if this build has no
// engine.
std::unique_ptr<Engine> load_engine(const NetworkFiles& files);
// Loads the whole network onto one of the visible GPUs, which `place` chooses, for inputs of just one shape.
std::unique_ptr<Engine> load_gpu_engine(const NetworkFiles& files, const Port& input, std::size_t place);
// An error of the engine, for a message.
std::string one_line(const std::exception& error);
// "ONNX Runtime 1.2.3", or "no network engine".
std::string engine_version();

}  // namespace imk
