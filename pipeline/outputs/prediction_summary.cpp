#include "pipeline/outputs/prediction_summary.hpp"

#include <fmt/format.h>

#include "io/text/text.hpp"
#include "pipeline/report/findings.hpp"
#include "pipeline/report/summary.hpp"

namespace imk {
namespace {

// What imk cannot tell about the files that were scored; empty if there is nothing.
std::string blind_spot(const TrainingRecord& training, const Tally& tally) {
  if (!training.knows_members_and_groups()) {
    return "Without the model's run folder, imk cannot tell whether a file was in one of its bags, or shares a group, "
           "such as a patient, with its training images\n";
  }
  if (!training.has_groups() || tally.with_group == tally.labelled.images) return "";
  return "Of files without a group, imk cannot tell whether they share one, such as a patient, with the training "
         "images\n";
}

std::string accuracy_lines(const TrainingRecord& training, const Tally& tally) {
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
  if (!training.knows_examples()) return text + "This model is too old to tell whether any of them trained it\n";
  const std::size_t scored = tally.labelled.images, trained = scored - tally.unseen.images - tally.of_training_groups;
  std::vector<std::string> exposures;
  if (trained > 0)
    exposures.push_back(fmt::format("{} of the {} files that were scored trained the model", trained, scored));
  if (tally.of_training_groups > 0) {
    exposures.push_back(fmt::format("{} {} share a group, such as a patient, with its training images",
                                    tally.of_training_groups,
                                    trained > 0 ? "more" : fmt::format("of the {} files that were scored", scored)));
  }
  if (exposures.empty()) {
    const bool is_sure = training.knows_members_and_groups();
    return text + (is_sure ? "None of the files that were scored trained the model\n" : "") +
           blind_spot(training, tally);
  }
  text += io::join(exposures, ", and ") + ", which flatters it";
  if (tally.unseen.images == 0) return text + "\n";
  text += fmt::format("; on the other {}, accuracy is {:.4f}\n", tally.unseen.images, share(tally.unseen));
  return text + blind_spot(training, tally);
}

std::string flagging_line(mpi::Communicator& world, const Model& model, const std::vector<JudgedImage>& own) {
  const OperatingPoint& point = model.operating_point;
  if (!point.is_set()) return "";
  std::vector<ScoredImage> flagged;
  flagged.reserve(own.size());
  for (const JudgedImage& image : own) {
    flagged.push_back(image.scored.flagged(point, image.positive_score));
  }
  const Scores scores = scores_of(world, scored_parts(flagged), /*classes=*/2);
  if (!world.is_root()) return "";
  io::Json fields{{"positive", pick(model.classes, point.classes)},
                  {"target", model.options.sensitivity},
                  {"threshold", point.threshold}};
  scores.classes[1].add_as_flagging(fields);
  return flagging_sentence(fields) + "\n";
}

}  // namespace

std::string figures_of_predictions(mpi::Communicator& world, const Model& model, const TrainingRecord& training,
                                   const Tally& tally, std::vector<JudgedImage> own) {
  // The test images, if any are marked so. Else those that did not train the model, if there are any.
  std::string kind;
  for (const auto& [flag, name] : {std::pair(&JudgedImage::is_test, "test "), {&JudgedImage::is_unseen, "unseen "}}) {
    const std::size_t such = world.allreduce_sum(std::ranges::count(own, true, flag));
    if (!kind.empty() || such == 0 || such == world.allreduce_sum(own.size())) continue;
    std::erase_if(own, std::not_fn(flag));
    kind = name;
  }
  std::string text = accuracy_lines(training, tally);
  if (!world.allreduce_or(!own.empty())) return text;
  const Scores scores = scores_of(world, scored_parts(own, &JudgedImage::scored), model.classes.size());
  const std::string flagging = flagging_line(world, model, own);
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
