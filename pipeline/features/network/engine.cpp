#include "pipeline/features/network/engine.hpp"

#include <stdexcept>

#ifdef IMK_ONNX_RUNTIME
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <map>
#include <opencv2/core.hpp>

#include "pipeline/features/network/custom_operators.hpp"
#include "pipeline/features/network/onnx_fields.hpp"

namespace imk {
namespace {

const std::map<ONNXTensorElementDataType, int>& opencv_depths() {
  static const std::map<ONNXTensorElementDataType, int> depths{{ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, CV_32F},
                                                               {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, CV_16F},
                                                               {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, CV_64F}};
  return depths;
}

// A view of a real tensor's values, as one row.
cv::Mat row_of(Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  return {1, static_cast<int>(info.GetElementCount()), opencv_depths().at(info.GetElementType()),
          tensor.GetTensorMutableRawData()};
}

Port port_of(const char* name, const Ort::TypeInfo& type) {
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) return {name};
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  return {name, tensor.GetShape(), opencv_depths().contains(tensor.GetElementType())};
}

Ort::Session session_for(const NetworkFiles& files) {
  static const Ort::Env environment = [] {
    setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/1);  // NOLINT(concurrency-mt-unsafe): later releases read it
    Ort::Env quiet(ORT_LOGGING_LEVEL_FATAL, "imk");       // its errors arrive as exceptions
    quiet.DisableTelemetryEvents();
    return quiet;
  }();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  add_own_operators(options);
  // Without VNNI, the quickest 8-bit products saturate unless the weights keep to 7 bits. Others take a slower way.
  // That needs their zero points, and aborts without them.
  if (onnx::product_without_zero_point(onnx::text_of(files.contents[0])).empty()) {
    options.AddConfigEntry("session.x64quantprecision", "1");
  }
  // All weights come from memory. It would look for any others in the current folder.
  options.AddConfigEntry("session.model_external_initializers_file_folder_path", "/dev/null");
  for (std::size_t i = 1; i < files.names.size(); ++i) {
    auto* weights = const_cast<char*>(reinterpret_cast<const char*>(files.contents[i].data()));  // it only copies them
    options.AddExternalInitializersFromFilesInMemory({files.names[i]}, {weights}, {files.contents[i].size()});
  }
  return {environment, files.contents[0].data(), files.contents[0].size(), options};
}

class OnnxRuntime : public Engine {
 public:
  explicit OnnxRuntime(const NetworkFiles& files) : session_(session_for(files)) {
    for (std::size_t i = 0; i < session_.GetInputCount(); ++i) {
      inputs.push_back(port_of(session_.GetInputNameAllocated(i, allocator_).get(), session_.GetInputTypeInfo(i)));
    }
    for (std::size_t i = 0; i < session_.GetOutputCount(); ++i) {
      outputs.push_back(port_of(session_.GetOutputNameAllocated(i, allocator_).get(), session_.GetOutputTypeInfo(i)));
    }
    if (!inputs.empty() && inputs[0].real) {
      input_type_ = session_.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetElementType();
    }
  }

  [[nodiscard]] std::string metadata(const std::string& key) const override {
    const auto value = session_.GetModelMetadata().LookupCustomMetadataMapAllocated(key.c_str(), allocator_);
    return value ? value.get() : "";
  }

  void run(const Tensor& input, const std::vector<std::string>& wanted, std::vector<Tensor>& results) const override {
    auto image = Ort::Value::CreateTensor(allocator_, input.shape.data(), input.shape.size(), input_type_);
    const cv::Mat pixels = row_of(image);
    cv::Mat(input.values).reshape(1, 1).convertTo(pixels, pixels.depth());
    const char* input_name = inputs[0].name.c_str();
    std::vector<const char*> names;
    names.reserve(wanted.size());
    for (const std::string& name : wanted) names.push_back(name.c_str());

    auto values = session_.Run(Ort::RunOptions(), &input_name, &image, 1, names.data(), names.size());
    results.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const cv::Mat row = row_of(values[i]);
      results[i].shape = values[i].GetTensorTypeAndShapeInfo().GetShape();
      results[i].values.resize(row.total());
      if (!row.empty()) row.convertTo(cv::Mat(row.size(), CV_32F, results[i].values.data()), CV_32F);
    }
  }

 private:
  mutable Ort::Session session_;  // whose Run is thread-safe
  Ort::AllocatorWithDefaultOptions allocator_;
  ONNXTensorElementDataType input_type_ = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
};

}  // namespace

std::unique_ptr<Engine> load_engine(const NetworkFiles& files) try {
  return std::make_unique<OnnxRuntime>(files);
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  std::string cause = error.what();
  std::erase(cause, '\n');
  throw std::invalid_argument("not an ONNX network that " + engine_version() + " can run (" + cause +
                              "); copy or export it again, or get one with get-network.sh");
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

std::string engine_version() { return "no network engine"; }

}  // namespace imk

#endif
