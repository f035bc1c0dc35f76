// What a Describer does with the user's local descriptors.
#include <cstring>
#include <opencv2/core.hpp>

#include "io/error.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/model/set_signature.hpp"

namespace imk {

void Describer::add_set_types(const Options& options) {
  const std::size_t width = imported_dimension_, components = std::min(width, options.set_components);
  key_ = key_.with(width);
  types_ = {{.name = kImported, .extractor = kImported, .dimension = width, .has_positions = false, .reducible = true}};
  if (options.set_mean) {
    key_ = key_.with("mean");
    types_.push_back({.name = std::string(kImported) + ":mean",
                      .extractor = kImported,
                      .dimension = width,
                      .max_points = 1,
                      .has_positions = false,
                      .whole_image = true,
                      .mean_of = kImported});
  }
  if (components == 0) return;
  types_[0].dimension = components;
  types_[0].quantum = Basis::kQuantum;
  types_[0].basis = std::make_shared<Basis>(Basis::stand_in(width, components, /*of_cells=*/false));
}

std::uint64_t Describer::describe(const io::SetFile& set, Description& out) const {
  const std::size_t width = imported_dimension_, stored = types_[0].dimension;
  if (set.width() != width) {
    throw io::BadImage("its width is {}, where {} is needed; extract it with the same network", set.width(), width);
  }
  clear(out);
  const Basis* basis = types_[0].basis.get();
  DescriptorSet& local = out.sets[0];
  local.positions.resize(2 * set.rows());
  local.steps.resize(basis != nullptr ? set.rows() * stored : 0);
  local.values.reserve(basis != nullptr ? 0 : set.rows() * width);
  std::vector<double> sums(width);
  std::size_t done = 0;
  double squares = 0;
  SetSignature signature;
  const std::uint64_t content = set.stream([&](std::span<const float> values) {
    if (makes_signatures_) signature.add(values, width);
    squares += cv::norm(cv::_InputArray(values.data(), static_cast<int>(values.size())), cv::NORM_L2SQR);
    if (basis != nullptr) {
      basis->project_to_steps(values, std::span(local.steps).subspan(done * stored));
    } else {
      local.values.insert(local.values.end(), values.begin(), values.end());
    }
    for (std::size_t at = 0; at < values.size(); at += width, ++done) {
      for (std::size_t k = 0; k < width; ++k) sums[k] += values[at + k];
    }
  });
  out.inputs.kinds = {set.encoder()};
  out.inputs.sizes = {static_cast<float>(std::sqrt(squares / static_cast<double>(done * width)))};
  if (makes_signatures_) std::memcpy(out.inputs.signatures.data(), &signature, sizeof(signature));
  if (out.sets.size() == 1) return content;
  for (std::size_t k = 0; basis != nullptr && k < width; ++k) sums[k] *= basis->gains[k];
  std::ranges::transform(sums, out.sets[1].add_for_whole_image(width).begin(),
                         [&](double sum) { return static_cast<float>(sum / static_cast<double>(done)); });
  return content;
}

}  // namespace imk
