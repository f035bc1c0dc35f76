#include "pipeline/training/final_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/text.hpp"
#include "pipeline/gram/decide.hpp"
#include "pipeline/model/model.hpp"
#include "pipeline/options/baseline.hpp"

namespace imk {
namespace {

// The options of a model that has only these types.
Options narrowed(const Options& options, const std::vector<FeatureType>& types) {
  Options fewer = options;
  std::erase_if(fewer.features, [&](const std::string& extractor) {
    return std::none_of(types.begin(), types.end(),
                        [&](const FeatureType& type) { return type.extractor == extractor; });
  });
  if (fewer.features.empty()) return options;  // imported descriptors, which have no extractor
  fewer.settings["features"] = io::join(fewer.features, ",");
  if (fewer.uses_network()) return fewer;
  for (const char* name : {"network-outputs", "network-mean", "network-std"})
    fewer.settings[name] = baseline_value(name);
  return fewer;
}

// Collective, and for the first rank.
ModelPart part_of(const FitContext& fit, KernelSources& kernels, const Svms& svms, const Tuning& tuning,
                  std::size_t set) {
  const Job& job = fit.workspace.job;
  ModelPart part{.terms = tuning.terms(set), .svms = svms.solutions[set]};
  const std::vector<Matrix> linear = std::exchange(part.svms.linear, {});
  job.world.broadcast(part.svms.reach);
  std::vector<std::vector<std::vector<float>>> support(fit.workspace.store.feature_count());
  const auto copy_encodings = [&](const SupportRange& piece, const Encoded& encodings) {
    if (!job.world.is_root()) return;
    for (const std::size_t f : features_of(piece.terms)) {
      for (const Encoding& encoding : encodings.features[f]) support[f].emplace_back(encoding.begin(), encoding.end());
    }
  };
  const Indices images = support_images(job, fit.train, part.svms);
  kernels.of(set).in_pieces(images, support_ranges(images.size(), part.svms.reach, part.terms), copy_encodings);
  for (const io::Entry& entry : fit.workspace.entries_of(fit.options.keep_paths ? images : Images())) {
    part.paths.push_back(entry.path);
  }
  if (!job.world.is_root()) return {};
  part.contents = fit.workspace.contents(images);
  for (KernelTerm& term : part.terms) {
    const Vocabulary& vocabulary = kernels.centers().sets[set][term.feature];
    const auto encodings = std::move(support[term.feature]);
    const auto stored = [&](const Encodings& own) {
      return Support(own, fit.options.kernel.kind, vocabulary.normalization.dimension(), fit.options.model_precision);
    };
    part.support.push_back(stored({encodings.begin(), encodings.end()}));
    if (!linear.empty()) part.linear.push_back(stored(encodings_in(linear[part.linear.size()])));
    term.feature = part.vocabularies.size();
    part.vocabularies.push_back(vocabulary);
  }
  return part;
}

}  // namespace

Model make_model(const FitContext& fit, KernelSources& kernels, const Svms& svms, const FitResult& result) {
  const Workspace& workspace = fit.workspace;
  const Describer& describer = workspace.store.describer();
  const Indices features = features_of(result.tuning.terms(0));
  const auto types = pick(describer.types(), features);
  Model model{.options = narrowed(fit.options, types),
              .shape = describer.shape(),
              .classes = workspace.dataset.classes,
              .calibration = result.confidence.calibration,
              .familiarity = result.confidence.familiarity,
              .operating_point = result.confidence.operating_point};
  if (const auto& range = describer.reading().range) {
    model.options.settings["range"] = fmt::format("{},{}", range->black, range->white);
  }
  for (const FeatureType& type : types) model.types.push_back(type.name);
  for (std::size_t set = 0; set < fit.center_sets; ++set)
    model.parts.push_back(part_of(fit, kernels, svms, result.tuning, set));
  if (!workspace.job.world.is_root()) return {};
  model.lineage = {.cost = svms.summary.cost,
                   .updated = fit.earlier != nullptr,
                   .search_images = kernels.centers().discriminative.search_images};
  if (svms.are_dual) model.lineage.marks = marks_of(workspace.dataset, fit.train);  // only these can start an update
  model.training_images = Shared(workspace.contents(fit.train));
  model.input_kinds = workspace.dataset.training_kinds;
  return model;
}

}  // namespace imk
