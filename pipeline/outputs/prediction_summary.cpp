#include "pipeline/outputs/prediction_summary.hpp"

#include <fmt/format.h>

#include "io/text/text.hpp"
#include "pipeline/report/findings.hpp"
#include "pipeline/report/summary.hpp"

namespace imk {
namespace {

// Says which overlap with the training images imk cannot rule out. Empty if there is none.
std::string overlap_caveat(const TrainingRecord& training, const Tally& tally) {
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
           overlap_caveat(training, tally);
  }
  text += io::join(exposures, ", and ") + ", which flatters it";
  if (tally.unseen.images == 0) return text + "\n";
  text += fmt::format("; on the other {}, accuracy is {:.4f}\n", tally.unseen.images, share(tally.unseen));
  return text + overlap_caveat(training, tally);
}

std::string flagging_line(mpi::Communicator& world, const Model& model, const std::vector<LabelledPrediction>& local) {
  const OperatingPoint& point = model.operating_point;
  if (!point.is_set()) return "";
  std::vector<ScoredImage> flagged;
  flagged.reserve(local.size());
  for (const LabelledPrediction& image : local) flagged.push_back(image.scored.flagged(point, image.positive_score));
  const ClassScores scores = flagging_scores_of(world, flagged);
  if (!world.is_root()) return "";
  io::Json fields{{"positive", pick(model.classes, point.classes)},
                  {"target", model.options.sensitivity},
                  {"threshold", point.threshold}};
  scores.add_as_flagging(fields);
  return flagging_sentence(fields) + "\n";
}

}  // namespace

std::string figures_of_predictions(mpi::Communicator& world, const Model& model, const TrainingRecord& training,
                                   const Tally& tally, std::vector<LabelledPrediction> local) {
  // Scores only the images that are marked as test images. Failing that, only the images that did not train the model,
  // and failing that, all images.
  std::string kind;
  for (const auto& [flag, name] :
       {std::pair(&LabelledPrediction::is_test, "test "), {&LabelledPrediction::is_unseen, "unseen "}}) {
    const std::size_t matching = world.allreduce_sum(std::ranges::count(local, true, flag));
    if (!kind.empty() || matching == 0 || matching == world.allreduce_sum(local.size())) continue;
    std::erase_if(local, std::not_fn(flag));
    kind = name;
  }
  std::string text = accuracy_lines(training, tally);
  if (!world.allreduce_or(!local.empty())) return text;
  const Scores scores = scores_of(world, scored_parts(local, &LabelledPrediction::scored), model.classes.size());
  const std::string flagging = flagging_line(world, model, local);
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
