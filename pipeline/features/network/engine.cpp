// Everything that depends on ONNX Runtime: imk's custom operators, and the Engine.
#include "pipeline/features/network/engine.hpp"

#include <stdexcept>

#ifdef IMK_ONNX_RUNTIME
#include <onnxruntime_cxx_api.h>
#include <onnxruntime_lite_custom_op.h>

#include <cstdlib>
#include <map>
#include <opencv2/core.hpp>

#include "pipeline/features/network/attention.hpp"
#include "pipeline/features/network/onnx_fields.hpp"
#include "pipeline/features/network/token_steps.hpp"

namespace imk {
namespace {

using Values = Ort::Custom::Tensor<float>;

std::span<const float> read(const Values& tensor) {
  return {tensor.Data(), static_cast<std::size_t>(tensor.NumberOfElement())};
}

std::span<float> allocate(Values& tensor, const TensorShape& shape) {
  float* values = tensor.Allocate(shape);
  return {values, static_cast<std::size_t>(tensor.NumberOfElement())};
}

// ONNX Runtime adds the node's name to the message.
void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument(rule);
}

// NOLINTBEGIN(readability-identifier-naming): the engine calls Compute
struct Attention {
  Attention(const OrtApi* /*api*/, const OrtKernelInfo* info)
      : heads(Ort::ConstKernelInfo(info).GetAttribute<std::int64_t>("heads")),
        scale(Ort::ConstKernelInfo(info).GetAttribute<float>("scale")) {}

  void Compute(const Values& projected, Values& mixed) {  // NOLINT(readability-make-member-function-const)
    const TensorShape& shape = projected.Shape();
    require(heads > 0 && scale > 0, "its heads and its scale must be positive");
    require(shape.size() == 3 && shape[0] == 1 && shape[2] % 3 == 0 && shape[2] / 3 % heads == 0,
            "it takes 1 x tokens x channels, with a query, a key and a value for each head");
    const AttentionShape sizes{.tokens = static_cast<std::size_t>(shape[1]),
                               .heads = static_cast<std::size_t>(heads),
                               .head_width = static_cast<std::size_t>(shape[2] / 3 / heads)};
    attend(read(projected), sizes, scale, allocate(mixed, {1, shape[1], shape[2] / 3}));
  }

  std::int64_t heads;
  float scale;
};

struct LayerNorm {
  LayerNorm(const OrtApi* /*api*/, const OrtKernelInfo* info)
      : epsilon(Ort::ConstKernelInfo(info).GetAttribute<float>("epsilon")) {}

  // NOLINTNEXTLINE(readability-make-member-function-const)
  void Compute(const Values& tokens, const Values& gain, const Values& offset, Values& normed) {
    const TensorShape& shape = tokens.Shape();
    require(!shape.empty() && shape.back() > 0 && gain.Shape() == TensorShape{shape.back()} &&
                offset.Shape() == gain.Shape(),
            "it takes a gain and an offset for each channel");
    normalize_tokens(read(tokens), read(gain), read(offset), epsilon, allocate(normed, shape));
  }

  float epsilon;
};
// NOLINTEND(readability-identifier-naming)

void compute_gelu(const Values& values, Values& out) { gelu(read(values), allocate(out, values.Shape())); }

// Registers fast kernels for the functions of the domain "imk", which jobs/get_network/own_operators.py puts in the
// file. Without the kernels, ONNX Runtime would run the functions' bodies, which compute the same more slowly.
void add_custom_operators(Ort::SessionOptions& options) {
  constexpr const char* kCpu = "CPUExecutionProvider";
  static const Ort::CustomOpDomain domain = [] {
    static const Ort::Custom::OrtLiteCustomStruct<Attention> attention("Attention", kCpu);
    static const Ort::Custom::OrtLiteCustomStruct<LayerNorm> layer_norm("LayerNorm", kCpu);
    static const Ort::Custom::OrtLiteCustomFunc<const Values&, Values&> gelu("Gelu", kCpu, compute_gelu);
    Ort::CustomOpDomain operators("imk");
    operators.Add(&attention);
    operators.Add(&layer_norm);
    operators.Add(&gelu);
    return operators;
  }();
  options.Add(domain);
}

const std::map<ONNXTensorElementDataType, int>& opencv_depths() {
  static const std::map<ONNXTensorElementDataType, int> depths{{ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, CV_32F},
                                                               {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, CV_16F},
                                                               {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, CV_64F}};
  return depths;
}

// A view of a floating-point tensor's values, as one row.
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
    setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/1);  // NOLINT(concurrency-mt-unsafe): newer runtimes read it
    Ort::Env quiet(ORT_LOGGING_LEVEL_FATAL, "imk");       // its errors arrive as exceptions
    quiet.DisableTelemetryEvents();
    return quiet;
  }();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  add_custom_operators(options);
  // Without VNNI, the quickest 8-bit products saturate unless the weights keep to 7 bits. This option takes a slower,
  // exact path for other weights, but that path aborts if the weights have no zero point.
  if (onnx::product_without_zero_point(onnx::text_of(files.contents[0])).empty()) {
    options.AddConfigEntry("session.x64quantprecision", "1");
  }
  // All weights come from memory. Without this, ONNX Runtime would look for missing ones in the current folder.
  options.AddConfigEntry("session.model_external_initializers_file_folder_path", "/dev/null");
  for (std::size_t i = 1; i < files.names.size(); ++i) {
    auto* weights = const_cast<char*>(reinterpret_cast<const char*>(files.contents[i].data()));  // only read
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
  mutable Ort::Session session_;  // Run is thread-safe, but not const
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
