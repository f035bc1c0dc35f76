#include "pipeline/training/update/earlier_model.hpp"

#include <set>

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/options/table.hpp"
#include "pipeline/options/values.hpp"

namespace imk {
namespace {

Shared<std::byte> no_memory(std::size_t /*size*/, const std::function<void(std::byte*)>& /*fill*/) { return {}; }

// Whether an update takes the option from its model. The seed is excepted, since it also draws the run's folds.
bool is_inherited(const OptionSpec& spec) {
  const bool is_of_kernel = spec.stage == Stage::kCluster || spec.stage == Stage::kSelect || spec.stage == Stage::kTune;
  const bool is_of_storage =
      spec.name.starts_with("set-") || spec.name == "cell-components" || spec.name == "descriptor-bits";
  return (is_of_kernel && spec.name != "seed") || is_of_storage;
}

}  // namespace

EarlierModel::EarlierModel(io::Path path) : path_(std::move(path)), model_(read_model(path_, no_memory)) {
  if (model_.types.empty()) model_.types = Describer(model_.options, model_.shape, model_.network).type_names();
}

Options EarlierModel::options_for(Settings settings, const Settings& typed) const {
  for (const OptionSpec& spec : option_table()) {
    if (!is_inherited(spec)) continue;
    const std::string& inherited = model_.options.settings.at(spec.name);
    if (typed.contains(spec.name) && canonical_value(typed.at(spec.name)) != inherited) {
      throw io::InputError(
          "--{} cannot be changed with --from, which keeps the model's centers and kernel; drop one of them",
          spec.name);
    }
    settings[spec.name] = inherited;
  }
  Options options = parse_options(settings);
  if (options.several_labels() != model_.calibration.exclusive()) return options;
  throw io::InputError("{} was trained {} --multi-label, and this run is not; train without --from", path_.string(),
                       options.several_labels() ? "without" : "with");
}

void EarlierModel::require_same_features(const Options& options, const Describer& describer,
                                         const NetworkFiles& network) const {
  const Options& trained = model_.options;
  const auto require = [&](bool same, const std::string& what) {
    if (same) return;
    throw io::InputError(
        "{} has other features than this run: it was trained with {}. Extract the images in that way, or "
        "train a new model, without --from",
        path_.string(), what);
  };
  const auto option = [&](const char* name) { return fmt::format("--{} {}", name, trained.settings.at(name)); };
  const std::size_t imported = model_.shape.imported_dimension;
  require(describer.imported_dimension() == imported,
          imported == 0 ? "images" : fmt::format("descriptors of {} dimensions", imported));
  if (imported > 0) return;

  for (const std::string& name : trained.features) {
    require(std::ranges::count(options.features, name) > 0, option("features"));
    require(name == "network" || trained.max_points.of(name) == options.max_points.of(name), option("max-points"));
  }
  if (trained.uses_network()) {
    require(network.contents == model_.network.contents, "another --network, " + model_.network.names.at(0));
    require(options.network.mean == trained.network.mean, option("network-mean"));
    require(options.network.deviation == trained.network.deviation, option("network-std"));
  }
  const Describer with_variants = describer.with_variants(options);
  require(std::ranges::count(with_variants.numbers_of(model_.types), with_variants.types().size()) == 0,
          "the feature types " + io::join(model_.types, ", "));

  const io::ImageReading& reading = describer.reading();
  require(reading.max_side == trained.reading.max_side, option("max-side"));
  require(reading.rgb_bands == trained.reading.rgb_bands, option("bands"));
  require(!needs_all_bands(trained) || reading.band_count == model_.shape.band_count,
          io::counted(model_.shape.band_count, "band"));
  // A run without a range has no deep images, and the range does not affect other images.
  if (reading.range || reading.as_first_release) {
    require(reading.range == trained.reading.range && reading.as_first_release == trained.reading.as_first_release,
            trained.reading.range || trained.reading.as_first_release ? option("range") : "no deep images");
  }
}

void EarlierModel::require_same_bases(const Describer& describer) const {
  for (const FeatureType& type : pick(describer.types(), describer.types_with_bases())) {
    const auto own = model_.shape.bases.find(type.name);
    if (own == model_.shape.bases.end() || own->second.axes.values == type.basis->axes.values) continue;
    throw io::InputError("{} was trained before this folder's descriptors were stored anew; train it again",
                         path_.string());
  }
}

void EarlierModel::require_all_classes(const Dataset& dataset) const {
  const auto numbers = earlier_classes(dataset);
  const std::set<std::optional<std::size_t>> present(numbers.begin(), numbers.end());
  std::vector<std::string> lost;
  for (std::size_t c = 0; c < model_.classes.size(); ++c) {
    if (!present.contains(c)) lost.push_back("'" + model_.classes[c] + "'");
  }
  if (lost.empty()) return;
  throw io::InputError(
      "{} knows classes that the corpus no longer has: {}. An update needs the old images beside the new; put them "
      "back, or give --drop-classes",
      path_.string(), io::some_of(lost));
}

io::Key EarlierModel::key() const {
  io::Key key = io::Key().with(io::join(model_.classes, "\n"), model_.lineage.marks);
  for (const ModelPart& part : model_.parts) {
    key = key.with(key_of(part.terms), part.svms.coefficients.values, part.svms.biases);
    for (const Vocabulary& vocabulary : part.vocabularies) {
      key = key.with(vocabulary.centers.values, vocabulary.normalization.mean);
      if (vocabulary.axes.count > 0) key = key.with(vocabulary.axes.steps);
    }
  }
  return key;
}

std::vector<std::optional<std::size_t>> EarlierModel::earlier_classes(const Dataset& dataset) const {
  std::map<std::string, std::size_t> numbers;
  for (std::size_t c = 0; c < model_.classes.size(); ++c) numbers[io::as_utf8(io::composed(model_.classes[c]))] = c;
  std::vector<std::optional<std::size_t>> earlier;
  for (const std::string& name : dataset.classes) {
    earlier.push_back(numbers.contains(name) ? std::optional(numbers.at(name)) : std::nullopt);
  }
  return earlier;
}

std::vector<const ModelPart*> EarlierModel::parts(const Dataset& dataset) const {
  if (model_.parts.size() == 1) return {model_.parts.data()};
  std::vector<const ModelPart*> chosen;
  for (const auto& number : earlier_classes(dataset)) chosen.push_back(&model_.parts[number.value_or(0)]);
  return chosen;
}

std::vector<CenterSet> EarlierModel::centers(const Workspace& workspace) const {
  const Indices features = workspace.store.describer().numbers_of(model_.types);
  std::vector<CenterSet> sets;
  for (const ModelPart* part : parts(workspace.dataset)) {
    CenterSet& set = sets.emplace_back(workspace.store.feature_count());
    for (std::size_t f = 0; f < features.size(); ++f) set[features[f]] = part->vocabularies[f];
  }
  return sets;
}

// A model before format 3 does not record its C. Every C above the largest coefficient gives the same solution, and
// tuning breaks ties toward the smaller C, so the model's C is the smallest such value in its grid.
double EarlierModel::cost() const {
  constexpr double kRounding = 1e-5;
  if (model_.lineage.cost > 0) return model_.lineage.cost;
  double largest = 0;
  for (const ModelPart& part : model_.parts) {
    for (const float coefficient : part.svms.coefficients.values)
      largest = std::max<double>(largest, std::abs(coefficient));
  }
  const std::vector<double>& costs = model_.options.costs;
  return costs[std::min(costs.size() - 1, place_in(costs, largest * (1 - kRounding)))];
}

Tuning EarlierModel::tuning(const Workspace& workspace) const {
  const Indices features = workspace.store.describer().numbers_of(model_.types);
  // A model's sigmas are absolute, so they serve as the distances, with a multiplier of 1.
  Tuning tuning{.weights = std::vector<double>(workspace.store.feature_count()),
                .sigma = 1,
                .cost = cost(),
                .calibration = model_.calibration.carried_over(earlier_classes(workspace.dataset))};
  for (const ModelPart* part : parts(workspace.dataset)) {
    auto& sigmas = tuning.distances.emplace_back(tuning.weights.size());
    for (const KernelTerm& term : part->terms) {
      tuning.weights[features[term.feature]] = term.weight;
      sigmas[features[term.feature]] = term.sigmas[0];
    }
  }
  return tuning;
}

std::optional<Confidence> EarlierModel::confidence(const Dataset& dataset, const Indices& positive) const {
  const auto earlier = earlier_classes(dataset);
  Confidence kept{model_.calibration.carried_over(earlier), model_.familiarity};
  if (positive.empty()) return kept;
  if (!std::ranges::is_permutation(pick(earlier, positive), model_.operating_point.classes)) return std::nullopt;
  kept.operating_point = {.classes = positive, .scores = model_.operating_point.scores};
  return kept;
}

}  // namespace imk
