#ifdef IMK_ONNX_RUNTIME
#include <onnxruntime_cxx_api.h>
// The next header needs the one above.
#include <onnxruntime_lite_custom_op.h>

#include "pipeline/features/network/attention.hpp"
#include "pipeline/features/network/sessions.hpp"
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

}  // namespace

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

}  // namespace imk

#endif
