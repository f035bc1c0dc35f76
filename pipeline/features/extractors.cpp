// The table of extractors.
#include <algorithm>

#include "pipeline/arrays/check.hpp"
#include "pipeline/features/classical/descriptors.hpp"
#include "pipeline/features/extractor.hpp"
#include "pipeline/features/network/network.hpp"

namespace imk {
namespace {

using DescribeFunction = void (*)(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);

// An extractor of one type that needs no state.
class PlainExtractor : public Extractor {
 public:
  PlainExtractor(FeatureType type, DescribeFunction function) : type_(std::move(type)), function_(function) {}

  [[nodiscard]] std::vector<FeatureType> types() const override { return {type_}; }
  void describe(const Pixels& image, std::span<DescriptorSet> out) const override {
    function_(image.rgb, type_.max_points, out[0]);
  }

 private:
  FeatureType type_;
  DescribeFunction function_;
};

ExtractorKind plain(const std::string& name, int revision, DescribeFunction function, const FeatureType& shape) {
  const auto make = [=](const ExtractorSettings& settings) {
    FeatureType type = shape;
    type.name = type.extractor = name;
    type.max_points = settings.max_points;
    return std::make_unique<PlainExtractor>(type, function);
  };
  return {name, revision, make};
}

std::vector<ExtractorKind> make_table() {
  using enum Scaling;
  const FeatureType first_order{.dimension = kFirstOrderJet, .scaling = kPerDimension};
  const FeatureType second_order{.dimension = kSecondOrderJet, .scaling = kPerDimension};
  const FeatureType sift{.dimension = kSiftDimension, .scaling = kPca, .components = 48, .quantum = 1.0F / 256};
  const FeatureType patch{.dimension = kPatchDimension, .scaling = kPca, .components = 29, .quantum = 1.0F / 160};
  return {
      plain("jets", /*revision=*/1, describe_jets, first_order),
      plain("jets2", /*revision=*/1, describe_jets2, second_order),
      plain("sift", /*revision=*/1, describe_sift, sift),
      plain("dense-sift", /*revision=*/1, describe_dense_sift, sift),
      plain("opponent-jets", /*revision=*/1, describe_opponent_jets, second_order),
      plain("dense-jets", /*revision=*/1, describe_dense_jets, {.dimension = kDenseJet, .scaling = kPerDimension}),
      plain("upright-jets", /*revision=*/1, describe_upright_jets,
            {.dimension = kUprightJet, .scaling = kPerDimension}),
      plain("patches", /*revision=*/1, describe_patches, patch),
      {.name = "spectral", .revision = 1, .make = make_spectral_extractor, .sees_all_bands = true},
      {.name = "network", .revision = 1, .make = make_network_extractor},
  };
}

}  // namespace

const std::vector<ExtractorKind>& extractor_kinds() {
  static const std::vector<ExtractorKind> table = make_table();
  return table;
}

const ExtractorKind& extractor_kind(std::string_view name) {
  const auto& table = extractor_kinds();
  const auto found = std::ranges::find(table, name, &ExtractorKind::name);
  IMK_CHECK(found != table.end());
  return *found;
}

}  // namespace imk
