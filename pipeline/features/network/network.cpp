#include "pipeline/features/network/network.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "pipeline/features/network/network_input.hpp"
#include "pipeline/features/network/network_output.hpp"
#include "pipeline/features/network/onnx_fields.hpp"

namespace imk {
namespace {

// What the engine holds while it runs, as a multiple of the input's bytes. ResNet-50 and DINOv2-small take less.
constexpr double kWorkSpacePerInput = 100;
constexpr double kWeightCopies = 3;  // while it loads: the file, its parsed form, and the weights in the engine's order
constexpr std::size_t kUsualBatch = 32, kLargestBatch = 256;
// On the host: the libraries of a GPU's provider, and for each waiting thread an image with its outputs and a chunk of
// predictions.
constexpr double kProviderBytes = 1 << 30, kWaitingThreadBytes = 24 << 20;

std::string listed(const std::vector<Port>& ports) {
  std::vector<std::string> texts;
  texts.reserve(ports.size());
  for (const Port& port : ports) {
    texts.push_back(fmt::format("{} ({}{})", port.name, shape_text(port.shape), port.real ? "" : ", not floats"));
  }
  return texts.empty() ? "none" : fmt::to_string(fmt::join(texts, ", "));
}

[[noreturn]] void refuse(const Engine& engine, const std::string& cause) {
  throw std::invalid_argument(
      fmt::format("{}. Its inputs: {}. Its outputs: {}", cause, listed(engine.inputs), listed(engine.outputs)));
}

ImageLayout image_layout_of(const Engine& engine) {
  const bool one_real = engine.inputs.size() == 1 && engine.inputs[0].real;
  const auto layout = one_real ? image_layout(engine.inputs[0].shape) : std::nullopt;
  if (!layout) {
    refuse(engine, "it must take one image and nothing else, as floats of 1x3xHxW, 1x1xHxW or 1xHxWx3; export it so");
  }
  return *layout;
}

class NetworkExtractor : public Extractor {
 public:
  explicit NetworkExtractor(const ExtractorSettings& settings)
      : engine_(load_engine(*settings.network_files)), input_(image_layout_of(*engine_), settings.network, *engine_) {
    for (const auto& file : settings.network_files->contents) file_bytes_ += static_cast<double>(file.size());
    choose_outputs(settings);
    saturating_ = onnx::product_without_zero_point(onnx::text_of(settings.network_files->contents[0]));
    const auto pruned = onnx::pruned_to(*settings.network_files, names_);
    if (pruned) {
      engine_.reset();  // so that two engines are never in memory together
      engine_ = load_engine(*pruned);
    }
    if (!settings.network.on_gpu) return;
    for_gpu_ = pruned ? *pruned : *settings.network_files;
    batch_size_ = stated_batch_size();
    if (!onnx::has_eight_bit_products(onnx::text_of(for_gpu_.contents[0]))) return;
    throw std::invalid_argument(
        "it multiplies in 8 bits, which is for CPUs; 'get-network.sh NAME --precision 16 -o FILE.onnx' writes the file "
        "for --device gpu. A model needs the file that it was trained with, and so --device cpu");
  }

  [[nodiscard]] const GpuNetwork* start_gpu(std::size_t place) const override {
    const std::lock_guard lock(starting_);
    if (gpu_ || for_gpu_.empty()) return gpu_.get();
    try {
      gpu_ = checked_gpu(place, "");
    } catch (const std::invalid_argument&) {
      // WebGPU's fused attention is wrong on some devices, such as SwiftShader.
      if (!onnx::unfuse_attention(for_gpu_.contents[0])) throw;
      gpu_ = checked_gpu(place, " without fused attention");
    }
    for_gpu_ = {};
    return gpu_.get();
  }

  [[nodiscard]] std::vector<FeatureType> types() const override {
    std::vector<FeatureType> all;
    for (const NetworkOutput& output : outputs_) all.insert(all.end(), output.types().begin(), output.types().end());
    return all;
  }

  void describe(const Pixels& image, std::span<DescriptorSet> out) const override {
    thread_local Tensor pixels;
    thread_local std::vector<Tensor> results;
    input_.fill(image.rgb, pixels);
    if (gpu_) {
      run_on_gpu(pixels, results);
    } else {
      engine_->run(pixels, names_, results);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (results[i].shape != shapes_[i]) {
        throw UnusableImage(fmt::format("the network's output '{}' is {} for this image, and {} for others", names_[i],
                                        shape_text(results[i].shape), shape_text(shapes_[i])));
      }
      const std::size_t count = outputs_[i].types().size();
      outputs_[i].describe(results[i].values, out.first(count));
      out = out.subspan(count);
    }
  }

  [[nodiscard]] Remarks remarks() const override {
    Remarks remarks{.notes = {fmt::format("network: takes {}; {}", input_.text(), fmt::join(layouts_, "; "))}};
    remarks.input_aspect = static_cast<double>(input_.layout().width) / static_cast<double>(input_.layout().height);
    if (input_.is_guessed()) {
      remarks.warnings.emplace_back(
          "the network's file does not say how pixels are normalized, so ImageNet's usual values are taken. If it was "
          "trained otherwise, give --network-mean and --network-std");
    }
    if (batch_size_ == 1) {
      remarks.warnings.emplace_back(
          "the network's file takes one image at a time, which leaves a GPU mostly idle; get-network.sh writes one "
          "that takes batches");
    }
    return remarks;
  }

  [[nodiscard]] std::string fault() const override {
    if (std::string input_fault = input_.fault(); !input_fault.empty()) return input_fault;
    if (!saturating_.empty()) {
      return fmt::format(
          "its {} gives its weights no zero point, so it can saturate on a CPU without VNNI; quantize it with "
          "get-network.sh or ONNX Runtime's own tools",
          saturating_);
    }
    const Tensor noise = input_.noise();
    const std::vector<Tensor> first = trial_run(noise, names_), second = trial_run(noise, names_);
    const auto bytes_of = [](const Tensor& tensor) { return std::as_bytes(std::span(tensor.values)); };
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (std::ranges::equal(bytes_of(first[i]), bytes_of(second[i]))) continue;
      return fmt::format(
          "its output '{}' differs when it is given the same image twice; export it again out of training mode, and "
          "without random masks",
          names_[i]);
    }
    return "";
  }

  [[nodiscard]] ExtractorMemory memory() const override {
    const double for_gpu = batch_size_ == 0 ? 0
                                            : kProviderBytes + kWeightCopies * file_bytes_ +
                                                  2 * kWaitingThreadBytes * static_cast<double>(batch_size_);
    return {.rank = kWeightCopies * file_bytes_ + for_gpu,
            .thread = kWorkSpacePerInput * input_.bytes(),
            .model = file_bytes_};
  }

 private:
  [[nodiscard]] std::unique_ptr<GpuNetwork> checked_gpu(std::size_t place, const char* remark) const try {
    const Tensor picture = input_.noise();
    Port batch = engine_->inputs[0];
    batch.shape = picture.shape;
    batch.shape[0] = static_cast<std::int64_t>(batch_size_);
    std::unique_ptr<Engine> engine = load_gpu_engine(for_gpu_, batch, place);
    engine->gpu += remark;
    auto gpu = std::make_unique<GpuNetwork>(std::move(engine), batch_size_, names_);
    gpu->check(picture, trial_run(picture, names_));
    return gpu;
  } catch (const std::invalid_argument&) {
    throw;
  } catch (const std::exception& error) {
    throw std::invalid_argument(gpu_failure(error));
  }

  // The size belongs to the file, so that no job can change an image's descriptors.
  [[nodiscard]] std::size_t stated_batch_size() const {
    if (engine_->inputs[0].shape[0] > 0) return 1;
    const std::string stated = engine_->metadata("imk.batch");
    const std::size_t size = stated.empty() ? kUsualBatch : std::strtoul(stated.c_str(), nullptr, /*base=*/10);
    if (size > 0 && size <= kLargestBatch) return size;
    refuse(*engine_, fmt::format("its metadata has imk.batch = '{}'; write a number up to {}", stated, kLargestBatch));
  }

  // An image with NaN outputs is skipped for good, so the CPU must confirm that the image is to blame.
  void run_on_gpu(const Tensor& pixels, std::vector<Tensor>& results) const {
    const auto is_sound = [](const Tensor& output) { return are_sound_values(output.values); };
    gpu_->run(pixels, results);
    if (std::ranges::all_of(results, is_sound)) return;
    engine_->run(pixels, names_, results);
    if (!std::ranges::all_of(results, is_sound)) return;
    throw std::runtime_error(fmt::format(
        "{} gives NaN or infinite values for an image that the CPU can describe; repeat the command on another GPU, or "
        "use a file of 'get-network.sh --precision 32'",
        gpu_->name()));
  }

  // The outputs that the options name, or else those that the file's metadata names. Empty if neither names any.
  [[nodiscard]] std::vector<std::string> asked_outputs(const NetworkSettings& settings) const {
    auto asked = settings.outputs.empty() ? list_items(engine_->metadata("imk.outputs")) : settings.outputs;
    for (const std::string& name : asked) {
      const auto& ports = engine_->outputs;
      const auto port = std::ranges::find(ports, name, &Port::name);
      if (port == ports.end()) refuse(*engine_, fmt::format("it has no output '{}'; change --network-outputs", name));
      if (!port->real) refuse(*engine_, fmt::format("its output '{}' is not floats; change --network-outputs", name));
    }
    return asked;
  }

  [[nodiscard]] std::vector<Tensor> trial_run(const Tensor& image, const std::vector<std::string>& names) const {
    std::vector<Tensor> results;
    try {
      if (!names.empty()) engine_->run(image, names, results);
    } catch (const std::exception& error) {
      refuse(*engine_, fmt::format("it fails on an image of {} ({}); export it with a fixed input size",
                                   shape_text(image.shape), one_line(error)));
    }
    return results;
  }

  [[nodiscard]] OutputLayout on_stated_grid(const OutputLayout& layout) const {
    const std::string stated = engine_->metadata("imk.grid");
    if (stated.empty()) return layout;
    std::vector<std::size_t> sides;
    for (const std::string& item : list_items(stated)) {
      sides.push_back(std::clamp(std::strtol(item.c_str(), nullptr, /*base=*/10), 0L, long{INT32_MAX}));
    }
    if (sides.size() != 2 || std::ranges::min(sides) == 0) {
      refuse(*engine_, fmt::format("its metadata has imk.grid = '{}'; write rows and columns, as in 16,16", stated));
    }
    return on_grid(layout, sides[0], sides[1]);
  }

  void choose_outputs(const ExtractorSettings& settings) {
    constexpr const char* kUsable = "a map (1xCxHxW), tokens (1xTxC) or a vector (1xC)";
    std::vector<std::string> names = asked_outputs(settings.network);
    const bool asked = !names.empty();
    for (const Port& port : engine_->outputs) {
      if (!asked && port.real) names.push_back(port.name);
    }
    const std::vector<Tensor> trial = trial_run(input_.gray(), names);  // since files often leave shapes open
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto layout = output_layout(trial[i].shape, input_.layout(), settings.network.before_format_4);
      if (layout) {
        add_output(names[i], trial[i].shape, on_stated_grid(*layout), settings);
      } else if (asked) {
        refuse(*engine_, fmt::format("its output '{}' is {}, not {}; change --network-outputs", names[i],
                                     shape_text(trial[i].shape), kUsable));
      }
    }
    if (outputs_.empty()) refuse(*engine_, fmt::format("none of its outputs is {}; export it with one", kUsable));
    std::set<std::string> seen;
    for (const FeatureType& type : types()) {
      if (seen.insert(type.name).second) continue;
      refuse(*engine_, fmt::format("two outputs would both be '{}'; name one in --network-outputs", type.name));
    }
  }

  void add_output(const std::string& name, const TensorShape& shape, const OutputLayout& layout,
                  const ExtractorSettings& settings) {
    NetworkOutput output(name, layout, settings);
    if (output.types().empty()) return;
    outputs_.push_back(std::move(output));
    names_.push_back(name);
    shapes_.push_back(shape);
    layouts_.push_back(fmt::format("{} is {}", name, layout_text(layout)));
  }

  std::unique_ptr<Engine> engine_;  // on the CPU
  mutable NetworkFiles for_gpu_;    // until the GPU has started
  mutable std::unique_ptr<GpuNetwork> gpu_;
  mutable std::mutex starting_;
  std::size_t batch_size_ = 0;  // 0 if no GPU is asked for
  NetworkInput input_;
  double file_bytes_ = 0;
  std::string saturating_;  // the name of an 8-bit operator that may saturate; or empty
  // For each output in use.
  std::vector<NetworkOutput> outputs_;
  std::vector<std::string> names_, layouts_;
  std::vector<TensorShape> shapes_;
};

}  // namespace

std::unique_ptr<Extractor> make_network_extractor(const ExtractorSettings& settings) {
  return std::make_unique<NetworkExtractor>(settings);
}

}  // namespace imk
