#include "pipeline/training/final_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/text.hpp"
#include "pipeline/gram/decide.hpp"
#include "pipeline/model/model.hpp"
#include "pipeline/options/baseline.hpp"

namespace imk {
namespace {

// Removes the options of extractors that make none of `types`.
Options options_for_types(const Options& options, const std::vector<FeatureType>& types) {
  Options reduced = options;
  std::erase_if(reduced.features, [&](const std::string& extractor) {
    return std::ranges::count(types, extractor, &FeatureType::extractor) == 0;
  });
  if (reduced.features.empty()) return options;  // imported descriptors, which have no extractor
  reduced.settings["features"] = io::join(reduced.features, ",");
  if (reduced.uses_network()) return reduced;
  for (const char* name : {"network-outputs", "network-mean", "network-std"})
    reduced.settings[name] = baseline_value(name);
  return reduced;
}

// Collective. Returns on the root the part of the model that belongs to one center set.
ModelPart part_of(const FitContext& fit, KernelSources& kernels, const Svms& svms, const Tuning& tuning,
                  std::size_t set) {
  const Job& job = fit.job;
  ModelPart part{.terms = tuning.terms(set), .svms = svms.solutions[set]};
  const std::vector<Matrix> linear = std::exchange(part.svms.linear, {});
  job.world.broadcast(part.svms.reach);
  std::vector<std::vector<std::vector<float>>> support(fit.workspace.store.feature_count());  // [type][image]
  const auto copy_encodings = [&](const SupportRange& piece, const Encoded& encodings) {
    if (!job.world.is_root()) return;
    for (const std::size_t f : features_of(piece.terms)) {
      for (const Encoding& encoding : encodings.features[f]) support[f].emplace_back(encoding.begin(), encoding.end());
    }
  };
  const Indices images = support_images(job, fit.train_with_views, part.svms);
  kernels.of(set).in_pieces(images, support_ranges(images.size(), part.svms.reach, part.terms), copy_encodings);
  for (const io::Entry& entry : fit.workspace.entries_of(fit.options.keep_paths ? images : Images())) {
    part.paths.push_back(entry.path);
  }
  if (!job.world.is_root()) return {};
  part.contents = fit.workspace.contents(fit.workspace.originals(images));
  for (KernelTerm& term : part.terms) {
    const Vocabulary& vocabulary = kernels.centers().sets[set][term.feature];
    const auto encodings = std::move(support[term.feature]);
    const auto as_support = [&](const Encodings& values) {
      return Support(values, fit.options.kernel.kind, vocabulary.dimension(), fit.options.model_precision);
    };
    part.support.push_back(as_support({encodings.begin(), encodings.end()}));
    if (!linear.empty()) part.linear.push_back(as_support(encodings_in(linear[part.linear.size()])));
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
  Model model{.options = options_for_types(fit.options, types),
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
  // An update can start only from dual coefficients.
  if (svms.are_dual) model.lineage.marks = marks_of(workspace.dataset, fit.train_with_views);
  model.training_images = Shared(workspace.contents(fit.train));
  model.input_kinds = workspace.dataset.training_kinds;
  return model;
}

}  // namespace imk
