#include "pipeline/outputs/final_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text.hpp"
#include "pipeline/model/model.hpp"
#include "pipeline/options/baseline.hpp"
#include "pipeline/rows/decide.hpp"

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
ModelPart part_of(Fit& fit, std::size_t set) {
  const Job& job = fit.workspace().job;
  ModelPart part{.terms = fit.tuning().terms(set), .machines = fit.machines()[set]};
  const std::vector<Matrix> linear = std::exchange(part.machines.linear, {});
  job.share(part.machines.reach);
  std::vector<std::vector<std::vector<float>>> support(fit.workspace().store.feature_count());
  const auto copy_items = [&](const Stretch& piece, const Encoded& items) {
    if (!job.world.is_root()) return;
    for (const std::size_t f : features_of(piece.terms)) {
      for (const Item& item : items.features[f]) support[f].emplace_back(item.begin(), item.end());
    }
  };
  const Indices images = support_images(job, fit.train(), part.machines);
  fit.source(set).in_pieces(images, stretches_of(images.size(), part.machines.reach, part.terms), copy_items);
  for (const io::Entry& entry : fit.workspace().entries_of(fit.options().keep_paths ? images : Images())) {
    part.paths.push_back(entry.path);
  }
  if (!job.world.is_root()) return {};
  part.contents = fit.workspace().contents(images);
  for (KernelTerm& term : part.terms) {
    const Vocabulary& vocabulary = fit.centers()[set][term.feature];
    const auto items = std::move(support[term.feature]);
    const auto stored = [&](const Items& own) {
      return Support(own, fit.options().kernel.kind, vocabulary.normalization.dimension(),
                     fit.options().model_precision);
    };
    part.support.push_back(stored({items.begin(), items.end()}));
    if (!linear.empty()) part.linear.push_back(stored(items_in(linear[part.linear.size()])));
    term.feature = part.vocabularies.size();
    part.vocabularies.push_back(vocabulary);
  }
  return part;
}

}  // namespace

void write_final_model(Fit& fit, NetworkFiles network, const io::Path& path) {
  const Workspace& workspace = fit.workspace();
  const Describer& describer = workspace.store.describer();
  const auto& machines = fit.machines();
  const Indices features = features_of(fit.tuning().terms(0));
  const auto types = pick(describer.types(), features);
  Model model{.options = narrowed(fit.options(), types),
              .shape = describer.shape(),
              .network = std::move(network),
              .classes = workspace.dataset.classes,
              .calibration = fit.confidence().calibration,
              .familiarity = fit.confidence().familiarity,
              .operating_point = fit.confidence().operating_point};
  if (const auto& range = describer.reading().range) {
    model.options.settings["range"] = fmt::format("{},{}", range->black, range->white);
  }
  for (const FeatureType& type : types) model.types.push_back(type.name);
  for (std::size_t set = 0; set < machines.size(); ++set) model.parts.push_back(part_of(fit, set));
  if (!workspace.job.world.is_root()) return;
  model.lineage = fit.lineage();
  model.training_images = Shared(workspace.contents(fit.train()));
  model.input_kinds = workspace.dataset.training_kinds;
  write_model(model, path);
}

}  // namespace imk
