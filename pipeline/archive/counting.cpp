#include "pipeline/archive/counting.hpp"

#include "io/text/text.hpp"
#include "pipeline/dataset/warnings.hpp"

namespace imk {
namespace {

struct Verdict {
  std::string predicted;
  bool is_unfamiliar = false;

  static auto fields(auto& self) { return std::tie(self.predicted, self.is_unfamiliar); }
};

// All that counting knows of an image.
struct ImageKind {
  std::string sample, predicted;
  std::string label, audit_label;  // from the run folder, and from the audit
  bool is_unfamiliar = false, has_trained = false, was_picked = false;

  auto operator<=>(const ImageKind&) const = default;  // NOLINT(modernize-use-nullptr)
  static auto fields(auto& self) {
    return std::tie(self.sample, self.predicted, self.label, self.audit_label, self.is_unfamiliar, self.has_trained,
                    self.was_picked);
  }
};
using KindCounts = std::vector<std::pair<ImageKind, std::size_t>>;  // a kind can occur once for each rank

// Collective; the root gets the counts.
KindCounts count_kinds(const Archive& archive, Labeller& labeller, const CountInputs& inputs) {
  const Model& model = labeller.classifier().model();
  const std::vector<Verdict> verdicts = labeller.map<Verdict>([&](std::span<const float> values) {
    return Verdict{
        .predicted = label_text(model.classes, labeller.classifier().labels(values)),
        .is_unfamiliar = model.familiarity.known() && model.familiarity.share_below(values) < kUnfamiliarBelow};
  });
  std::map<ImageKind, std::size_t> counts;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const io::Entry& example = archive.examples[i];
    if (!example.problem.empty()) continue;
    ++counts[{.sample = inputs.samples[i],
              .predicted = verdicts[i].predicted,
              .label = example.label,
              .audit_label = inputs.audit.empty() ? "" : inputs.audit[i],
              .is_unfamiliar = verdicts[i].is_unfamiliar,
              .has_trained = std::ranges::binary_search(model.training_images, example.content),
              .was_picked = std::ranges::binary_search(inputs.picked, example.content)}];
  }
  return archive.job.world.gather(KindCounts(counts.begin(), counts.end()));
}

// A random sample holds some trained or picked images by chance, about as many as its samples' shares of those give.
void refuse_chosen_audit(const KindCounts& kinds, const io::Path& sheet, bool ImageKind::*is_chosen, const char* how) {
  struct Sample {
    double images = 0, chosen = 0, audited = 0;
  };
  std::map<std::string, Sample> samples;
  double hits = 0, expected = 0, draws = 0;
  for (const auto& [kind, count] : kinds) {
    const auto images = static_cast<double>(count);
    const double audited = kind.audit_label.empty() ? 0 : images;
    Sample& sample = samples[kind.sample];
    sample = {sample.images + images, sample.chosen + (kind.*is_chosen ? images : 0), sample.audited + audited};
    hits += kind.*is_chosen ? audited : 0;
    draws += audited;
  }
  for (const auto& [name, sample] : samples) expected += sample.audited * sample.chosen / sample.images;
  if (!exceeds_chance(hits, expected, draws)) return;
  throw io::InputError(
      "{}: {:.0f} of its {:.0f} images {}, so it would bias the counts. Draw an audit with 'imk pick --random', and "
      "keep "
      "it out of --labels",
      sheet.string(), hits, draws, how);
}

std::vector<std::string> classes_in(const KindCounts& kinds, const Model& model, bool with_audit) {
  std::set<std::string> names(model.classes.begin(), model.classes.end());
  for (const auto& [kind, count] : with_audit ? kinds : KindCounts()) {
    for (const std::string& text : {kind.label, kind.audit_label})
      std::ranges::copy(label_names(text, model.calibration.exclusive()), std::inserter(names, names.end()));
  }
  names.erase("");
  return {names.begin(), names.end()};
}

}  // namespace

// An image that has a label in the run folder counts by that label. The audit speaks only for the other images.
Counts count_archive(const Archive& archive, Labeller& labeller, const CountInputs& inputs) {
  const Model& model = labeller.classifier().model();
  const bool with_audit = !inputs.audit_sheet.empty();
  const KindCounts kinds = count_kinds(archive, labeller, inputs);
  if (!archive.job.world.is_root()) return {};
  Counts counts{.classes = classes_in(kinds, model, with_audit), .has_familiarity = model.familiarity.known()};
  std::ranges::set_difference(counts.classes, model.classes, std::back_inserter(counts.unknown_classes));
  if (with_audit) {
    refuse_chosen_audit(kinds, inputs.audit_sheet, &ImageKind::has_trained, "have trained the model");
    refuse_chosen_audit(kinds, inputs.audit_sheet, &ImageKind::was_picked, "were not picked at random");
    refuse_other_capitals(counts.classes, inputs.audit_sheet);
  }
  const auto classes_of = [&](const std::string& text) {
    ClassList numbers;
    for (const std::string& name : label_names(text, model.calibration.exclusive()))
      numbers.push_back(static_cast<int>(place_in(counts.classes, name)));
    return sorted_set(std::move(numbers));
  };
  std::vector<std::string> names;
  for (const auto& [kind, count] : kinds) names.push_back(kind.sample);
  names = sorted_set(std::move(names));
  for (const std::string& name : names)
    counts.samples.push_back({.name = name, .counted = std::vector<double>(counts.classes.size())});

  std::vector<SampleTally> tallies(names.size());
  std::size_t set_aside = 0;
  for (const auto& [kind, count] : kinds) {
    const auto images = static_cast<double>(count);
    SampleCounts& sample = counts.samples[place_in(names, kind.sample)];
    SampleTally& tally = tallies[place_in(names, kind.sample)];
    const ClassList predicted = classes_of(kind.predicted);
    for (const int of_class : predicted) sample.counted[of_class] += images;
    sample.images += images;
    sample.unfamiliar += kind.is_unfamiliar ? images : 0;
    sample.untrained += kind.has_trained ? 0 : images;
    sample.untrained_unfamiliar += kind.is_unfamiliar && !kind.has_trained ? images : 0;
    if (!kind.label.empty()) {
      tally.add_known(classes_of(kind.label), images);
      set_aside += kind.audit_label.empty() ? 0 : count;
    } else if (!kind.audit_label.empty()) {
      tally.add_audited(predicted, classes_of(kind.audit_label), images);
      sample.audited += images;
    } else {
      tally.groups[predicted].unseen += images;
      sample.unseen += images;
    }
  }
  if (set_aside > 0) {
    archive.job.warn(
        fmt::format("{}: {} have labels in the run folder, so they count by those, and speak for no others",
                    inputs.audit_sheet.string(), io::counted(set_aside, "image")));
  }
  if (!with_audit) return counts;
  auto estimates = corrected_counts(tallies, counts.classes.size());
  for (std::size_t s = 0; s < names.size(); ++s) counts.samples[s].estimates = std::move(estimates[s]);
  return counts;
}

}  // namespace imk
