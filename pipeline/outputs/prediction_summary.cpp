#include "pipeline/outputs/prediction_summary.hpp"

#include <fmt/format.h>

#include "pipeline/report/findings.hpp"
#include "pipeline/report/summary.hpp"

namespace imk {
namespace {

std::string accuracy_lines(const Model& model, const Tally& tally) {
  const auto share = [](const Tally::Hits& hits) {
    return static_cast<double>(hits.right) / static_cast<double>(hits.images);
  };
  std::string text;
  for (const auto& [hits, kind] : {std::pair(tally.labelled, ""), {tally.tests, "test "}}) {
    if (hits.images == 0) continue;
    text +=
        fmt::format("Accuracy {:.4f} on the {} {}images whose label the model knows\n", share(hits), hits.images, kind);
  }
  if (tally.labelled.images == 0) return text;
  if (model.training_images.empty() && model.lineage.marks.empty()) {
    return text + "This model is too old to tell whether any of them trained it\n";
  }
  const std::size_t trained = tally.labelled.images - tally.unseen.images;
  if (trained == 0) return text + "None of the files that were scored trained the model\n";
  text += fmt::format("{} of the {} files that were scored trained the model, which flatters it", trained,
                      tally.labelled.images);
  if (tally.unseen.images == 0) return text + "\n";
  return text + fmt::format("; on the other {}, accuracy is {:.4f}\n", tally.unseen.images, share(tally.unseen));
}

std::string flagging_line(const io::Ranks& ranks, const Model& model, const std::vector<JudgedImage>& own) {
  const OperatingPoint& point = model.operating_point;
  if (!point.is_set()) return "";
  std::vector<ScoredImage> flagged;
  flagged.reserve(own.size());
  for (const JudgedImage& image : own) {
    flagged.push_back(ScoredImage::flagged(image.scored.unit, point.is_positive(image.scored.labels),
                                           image.positive_score, point.threshold));
  }
  const Scores scores = scores_of(ranks, scored_parts(flagged), /*classes=*/2);
  if (!ranks.is_first()) return "";
  io::Json fields{{"positive", pick(model.classes, point.classes)},
                  {"target", model.options.sensitivity},
                  {"threshold", point.threshold}};
  scores.classes[1].add_as_flagging(fields);
  return flagging_sentence(fields) + "\n";
}

}  // namespace

std::string figures_of_predictions(const io::Ranks& ranks, const Model& model, const Tally& tally,
                                   std::vector<JudgedImage> own) {
  // The test images, if any are marked so. Else those that did not train the model, if there are any.
  std::string kind;
  for (const auto& [flag, name] : {std::pair(&JudgedImage::is_test, "test "), {&JudgedImage::is_unseen, "unseen "}}) {
    const std::size_t such = ranks.sum(std::ranges::count(own, true, flag));
    if (!kind.empty() || such == 0 || such == ranks.sum(own.size())) continue;
    std::erase_if(own, std::not_fn(flag));
    kind = name;
  }
  std::string text = accuracy_lines(model, tally);
  if (!ranks.any(!own.empty())) return text;
  const Scores scores = scores_of(ranks, scored_parts(own, &JudgedImage::scored), model.classes.size());
  const std::string flagging = flagging_line(ranks, model, own);
  io::Json fields{{"classes", io::Json::array()}};
  scores.add_to(fields);
  for (std::size_t c = 0; c < scores.classes.size(); ++c) {
    if (scores.classes[c].support > 0) fields["classes"].push_back(scores.classes[c].as_class(model.classes[c]));
  }
  return text + fmt::format("On the {} {}images, with 95% intervals: accuracy {}, balanced accuracy {}, AUC {}\n{}{}",
                            scores.images, kind, with_interval(fields, "accuracy"),
                            with_interval(fields, "balanced_accuracy"), with_interval(fields, "auc"), flagging,
                            class_lines(fields));
}

}  // namespace imk
