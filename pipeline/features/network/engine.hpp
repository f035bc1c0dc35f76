// The interface to the library that runs networks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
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
  bool real = false;  // a tensor of floats, of any width
};

struct Tensor {
  TensorShape shape;
  std::vector<float> values;
};

// A loaded network. A run uses only the calling thread, so its sums are always in the same order.
class Engine {
 public:
  virtual ~Engine() = default;

  // The value of a metadata entry; empty if the file has none with this key.
  [[nodiscard]] virtual std::string metadata(const std::string& key) const = 0;
  // Thread-safe. One forward pass from the first input. That input and the `wanted` outputs must be floating-point.
  virtual void run(const Tensor& input, const std::vector<std::string>& wanted, std::vector<Tensor>& results) const = 0;

  std::vector<Port> inputs, outputs;
};

// Throws std::invalid_argument, with the cause, for files that it cannot run, or if this build has no engine.
std::unique_ptr<Engine> load_engine(const NetworkFiles& files);
// "ONNX Runtime 1.2.3", or "no network engine".
std::string engine_version();

}  // namespace imk
