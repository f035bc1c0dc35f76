#include "pipeline/features/network/engine.hpp"

#include <numeric>
#include <stdexcept>

namespace imk {
namespace {

cv::Mat part_of(const cv::Mat& values, std::size_t part, std::size_t count) {
  const std::size_t size = values.total() / count;
  return values.colRange(static_cast<int>(part * size), static_cast<int>((part + 1) * size));
}

}  // namespace

void RawTensor::read(std::size_t part, std::size_t count, Tensor& out) const {
  out.shape = shape;
  if (!shape.empty()) out.shape[0] /= static_cast<std::int64_t>(count);
  out.values.resize(values.total() / count);
  if (!out.values.empty()) part_of(values, part, count).convertTo(cv::Mat(out.values).reshape(1, 1), CV_32F);
}

void RawTensor::write(std::size_t part, std::size_t count, const Tensor& from) const {
  cv::Mat(from.values).reshape(1, 1).convertTo(part_of(values, part, count), values.depth());
}

RawTensor Engine::new_input(TensorShape image, std::size_t count) const {
  image[0] = static_cast<std::int64_t>(count);
  return {image,
          cv::Mat(1, static_cast<int>(std::reduce(image.begin(), image.end(), std::int64_t{1}, std::multiplies())),
                  input_depth)};
}

void Engine::run(const Tensor& input, const std::vector<std::string>& wanted, std::vector<Tensor>& results) const {
  const RawTensor image = new_input(input.shape, 1);
  image.write(0, 1, input);
  const std::vector<RawTensor> raw = run_raw(image, wanted);
  results.resize(raw.size());
  for (std::size_t i = 0; i < raw.size(); ++i) raw[i].read(0, 1, results[i]);
}

std::string one_line(const std::exception& error) {
  std::string cause = error.what();
  std::erase(cause, '\n');
  return cause;
}

}  // namespace imk

#ifdef IMK_ONNX_RUNTIME
#include <cstdlib>
#include <map>

#include "pipeline/features/network/onnx_fields.hpp"
#include "pipeline/features/network/sessions.hpp"

namespace imk {
namespace {

const std::map<ONNXTensorElementDataType, int>& opencv_depths() {
  static const std::map<ONNXTensorElementDataType, int> depths{{ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, CV_32F},
                                                               {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, CV_16F},
                                                               {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, CV_64F}};
  return depths;
}

RawTensor raw_tensor_of(Ort::Value value) {
  const auto owner = std::make_shared<Ort::Value>(std::move(value));
  const auto info = owner->GetTensorTypeAndShapeInfo();
  const cv::Mat values(1, static_cast<int>(info.GetElementCount()), opencv_depths().at(info.GetElementType()),
                       owner->GetTensorMutableRawData());
  return {info.GetShape(), values, owner};
}

Port port_of(const char* name, const Ort::TypeInfo& type) {
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) return {name};
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  const std::vector<const char*> names = tensor.GetSymbolicDimensions();
  return {name, tensor.GetShape(), opencv_depths().contains(tensor.GetElementType()), {names.begin(), names.end()}};
}

Ort::Env& environment() {
  static Ort::Env only = [] {
    setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/1);  // NOLINT(concurrency-mt-unsafe): newer runtimes read it
    Ort::Env quiet(ORT_LOGGING_LEVEL_FATAL, "imk");       // its errors arrive as exceptions
    quiet.DisableTelemetryEvents();
    return quiet;
  }();
  return only;
}

Ort::SessionOptions options_for_cpu(const NetworkFiles& files) {
  Ort::SessionOptions options;
  add_custom_operators(options);
  // Without VNNI, the quickest 8-bit products saturate unless the weights keep to 7 bits. This option takes a slower,
  // exact path for other weights, but that path aborts if the weights have no zero point.
  if (onnx::product_without_zero_point(onnx::text_of(files.contents[0])).empty()) {
    options.AddConfigEntry("session.x64quantprecision", "1");
  }
  return options;
}

Ort::Session session_for(const NetworkFiles& files, Ort::SessionOptions options) {
  options.SetIntraOpNumThreads(1);
  // All weights come from memory. Without this, ONNX Runtime would look for missing ones in the current folder.
  options.AddConfigEntry("session.model_external_initializers_file_folder_path", "/dev/null");
  for (std::size_t i = 1; i < files.names.size(); ++i) {
    auto* weights = const_cast<char*>(reinterpret_cast<const char*>(files.contents[i].data()));  // only read
    options.AddExternalInitializersFromFilesInMemory({files.names[i]}, {weights}, {files.contents[i].size()});
  }
  return {environment(), files.contents[0].data(), files.contents[0].size(), options};
}

class OnnxRuntime : public Engine {
 public:
  OnnxRuntime(const NetworkFiles& files, Ort::SessionOptions options)
      : session_(session_for(files, std::move(options))) {
    for (std::size_t i = 0; i < session_.GetInputCount(); ++i) {
      inputs.push_back(port_of(session_.GetInputNameAllocated(i, allocator_).get(), session_.GetInputTypeInfo(i)));
    }
    for (std::size_t i = 0; i < session_.GetOutputCount(); ++i) {
      outputs.push_back(port_of(session_.GetOutputNameAllocated(i, allocator_).get(), session_.GetOutputTypeInfo(i)));
    }
    if (!inputs.empty() && inputs[0].real) {
      input_type_ = session_.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetElementType();
      input_depth = opencv_depths().at(input_type_);
    }
  }

  [[nodiscard]] std::string metadata(const std::string& key) const override {
    const auto value = session_.GetModelMetadata().LookupCustomMetadataMapAllocated(key.c_str(), allocator_);
    return value ? value.get() : "";
  }

  [[nodiscard]] std::vector<RawTensor> run_raw(const RawTensor& input,
                                               const std::vector<std::string>& wanted) const override {
    const auto image = Ort::Value::CreateTensor(allocator_.GetInfo(), input.values.data,
                                                input.values.total() * input.values.elemSize(), input.shape.data(),
                                                input.shape.size(), input_type_);
    const char* input_name = inputs[0].name.c_str();
    std::vector<const char*> names;
    names.reserve(wanted.size());
    for (const std::string& name : wanted) names.push_back(name.c_str());

    std::vector<RawTensor> results;
    for (Ort::Value& value : session_.Run(Ort::RunOptions(), &input_name, &image, 1, names.data(), names.size()))
      results.push_back(raw_tensor_of(std::move(value)));
    return results;
  }

 private:
  mutable Ort::Session session_;  // Run is thread-safe, but not const
  Ort::AllocatorWithDefaultOptions allocator_;
  ONNXTensorElementDataType input_type_ = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
};

}  // namespace

std::unique_ptr<Engine> load_engine(const NetworkFiles& files) try {
  environment();
  return std::make_unique<OnnxRuntime>(files, options_for_cpu(files));
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  throw std::invalid_argument("not an ONNX network that " + engine_version() + " can run (" + one_line(error) +
                              "); copy or export it again, or get one with get-network.sh");
}

// With every dimension fixed, the engine works out all shapes as it loads, and leaves none of that to the CPU.
std::unique_ptr<Engine> load_gpu_engine(const NetworkFiles& files, const Port& input, std::size_t place) {
  Ort::SessionOptions options;
  const std::string gpu = add_gpu(environment(), place, options);
  for (std::size_t d = 0; d < input.shape.size(); ++d) {
    const char* name = input.dimension_names.at(d).c_str();
    if (*name != '\0') Ort::ThrowOnError(Ort::GetApi().AddFreeDimensionOverrideByName(options, name, input.shape[d]));
  }
  auto engine = std::make_unique<OnnxRuntime>(files, std::move(options));
  engine->gpu = gpu;
  return engine;
}

std::string engine_version() { return "ONNX Runtime " + Ort::GetVersionString(); }

}  // namespace imk

#else

namespace imk {

std::unique_ptr<Engine> load_engine(const NetworkFiles& /*files*/) {
  throw std::invalid_argument(
      "this imk was built without ONNX Runtime, which runs networks; install it with 'jobs/get-engine.sh "
      "build-engine', or conda-forge's onnxruntime-cpp, and build imk again");
}

std::unique_ptr<Engine> load_gpu_engine(const NetworkFiles& files, const Port& /*input*/, std::size_t /*place*/) {
  return load_engine(files);
}

std::string engine_version() { return "no network engine"; }

}  // namespace imk

#endif
