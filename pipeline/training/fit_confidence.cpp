// How sure a fit may be. It all comes from held-out values: those of training images under SVMs, centers, weights, a
// sigma and a cost that they had no say in.
#include <algorithm>

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/rows/decide.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/training/fit.hpp"

namespace imk {
namespace {

constexpr int kRevision = 2;
constexpr std::size_t kLeastImages = 500;  // for the probabilities and the familiarity
// A sensitivity of 0.95 is then right to 0.7 points, as a standard error.
constexpr std::size_t kWantedPositives = 1000;

Indices without(Images images, Images others) {
  Indices rest;
  std::ranges::set_difference(images, others, std::back_inserter(rest));
  return rest;
}

}  // namespace

bool Fit::is_positive(std::size_t image) const {
  return OperatingPoint{positive_}.is_positive(workspace_.dataset.labels.of(image));
}

bool Fit::tuning_sees_all() { return tuning_sample().images.size() == train_size(); }

// A fit's own choosers avoid that part, while those of an earlier model may lie in it.
Indices Fit::spare_part(Images images) {
  const auto tuned = static_cast<double>(tuning_sample().images.size());
  if (plan_.is_exact() && !outgrows_tuning(static_cast<double>(train_size()), tuned)) return {};
  const Indices part = calibration_part(workspace_, images, options_.seed);
  return update_ ? apart_from(searched_.choosers, workspace_.dataset, part) : part;
}

// None if they are too few to be worth a solve.
Indices Fit::untuned_among(const Indices& part) {
  const Indices untuned = without(part, tuning_sample().images);
  return untuned.size() < kLeastImages ? Indices() : untuned;
}

// Whether more images must be judged than these.
bool Fit::needs_inner_folds(const Indices& judged) {
  const auto positives_among = [&](Images images) {
    return static_cast<std::size_t>(
        std::ranges::count_if(images, [&](std::size_t image) { return is_positive(image); }));
  };
  if (judged.size() < std::min(kLeastImages, train_size())) return true;
  return !positive_.empty() && positives_among(judged) < std::min(kWantedPositives, positives_among(train()));
}

bool Fit::needs_blind_tuning() { return !positive_.empty() || untuned_among(spare_part(train())).empty(); }

BlindTuning Fit::blind_tuning(CrossValidation* validation) {
  search_blind_centers();
  const auto source_of = [&](std::size_t set) -> BlockSource& { return source_for_tuning(set); };
  BlindTuning blind =
      first_ranks_record(workspace_.job, workspace_.run.fits(), "blind", tuning_key().with(positive_.empty()), [&] {
        const bool lean_narrow = plan_.leans_narrow(train_size());
        if (validation != nullptr) return validation->without_each_fold(source_of, lean_narrow);
        CrossValidation own(workspace_, options_, plan_, tuning_sample(), {});
        if (update_) {
          std::vector<Indices> classes;
          for (std::size_t set = 0; set < sets_; ++set) classes.push_back(classes_of(set));
          own.adopt(tuning(), source_of, classes);
        } else {
          tune(own);
        }
        return own.without_each_fold(source_of, lean_narrow);
      });
  workspace_.job.share(blind.choices);
  return blind;
}

Matrix Fit::values_from(const Tuning& tuned, const std::function<Indices(std::size_t set)>& rows_of_set,
                        const Indices& judged) {
  Job& job = workspace_.job;
  Matrix values(job.is_first() ? judged.size() : 0, workspace_.class_count());
  for (std::size_t set = 0; set < sets_; ++set) {
    const Indices images = rows_of_set(set);
    const KernelTerms terms = tuned.terms(set);
    TrainingRows rows(source(set), images, {terms, terms, only_layer()});
    const auto timer = job.time("svm");
    const Solution solved = plan_.solver().solve(
        rows, {.plan = plan_, .classes = classes_of(set), .cost = tuned.cost, .seed = options_.seed});
    const Matrix own = imk::decide(source(set), judged, images, terms, solved).collected(job.world, judged.size());
    if (job.is_first()) place_columns(own, classes_of(set), values);
  }
  return values;
}

// An approximate solver has judged the part on its way. An exact one needs only the rest of its support, since images
// outside the margin have no say.
Matrix Fit::values_of_spare_part(const Indices& part) {
  if (plan_.is_exact()) {
    const auto rest_of_support = [&](std::size_t set) {
      const Indices rest = without(support_images(workspace_.job, train(), machines()[set]), part);
      return rest.empty() ? without(train(), part) : rest;
    };
    return values_from(tuning(), rest_of_support, part);
  }
  const std::vector<Solution>& solutions = machines();
  Matrix values(workspace_.job.is_first() ? part.size() : 0, workspace_.class_count());
  for (std::size_t set = 0; set < sets_ && workspace_.job.is_first(); ++set) {
    place_columns(solutions[set].held_out, classes_of(set), values);
  }
  return values;
}

Matrix Fit::values_in_inner_fold(const Indices& fold_images, int fold, const BlindChoice& choice,
                                 const Indices& judged) {
  machines();
  const double solved_cost = workspace_.job.ask_first([&] { return cost_; });
  Tuning blind = tuning();
  blind.weights = choice.weights;
  blind.sigma *= choice.sigma_ratio;
  blind.cost = solved_cost == choice.own_cost ? choice.cost : solved_cost * choice.cost / choice.own_cost;
  judged_fold_ = fold;
  Matrix values = values_from(
      blind, [&](std::size_t /*set*/) { return without(train(), fold_images); }, judged);
  judged_fold_ = kInnerFolds;
  choice.rescaling.apply(values);
  return values;
}

// Parts of the training images are held out in turn, until enough images and enough positive ones have been judged:
// first the spare part, which has had no say in anything, and then the inner folds.
HeldOutValues Fit::held_out_values() {
  // Then tuning's SVMs are the ones that lack a fold. Today's solver cannot stand in for an earlier one.
  if (plan_.is_exact() ? tuning_sees_all() : !solver_holds_out()) {
    const BlindTuning blind = blind_tuning(nullptr);
    HeldOutValues held_out{.spreading_power = blind.spreading_power};
    const Indices& images = tuning_sample().images;
    held_out.add(images, blind.values, /*random_count=*/images.size(), /*size_ratio=*/1 / kInnerTrainShare);
    return held_out;
  }
  const auto size_ratio_without = [&](const Indices& part) {
    return static_cast<double>(train_size()) / static_cast<double>(train_size() - part.size());
  };
  const Indices spare = spare_part(train()), untuned = untuned_among(spare);
  const BlindTuning blind = needs_blind_tuning() ? blind_tuning(nullptr) : BlindTuning();
  HeldOutValues held_out{.spreading_power = blind.spreading_power};
  if (!untuned.empty()) {
    Indices rows;
    for (const std::size_t image : untuned) rows.push_back(place_in(spare, image));
    const Matrix values = values_of_spare_part(spare);
    held_out.add(untuned, workspace_.job.is_first() ? rows_of(values, rows) : Matrix(), untuned.size(),
                 size_ratio_without(spare));
  }

  const InnerFolds inner_folds(workspace_, tuning_sample(), options_.seed);
  const std::size_t most_images = whole(calibration_images(HUGE_VAL, static_cast<double>(workspace_.class_count())));
  for (int fold = 0; fold < static_cast<int>(kInnerFolds) && needs_inner_folds(held_out.images); ++fold) {
    Indices images;
    std::ranges::copy_if(train(), std::back_inserter(images), [&](std::size_t image) {
      return inner_folds.of_unit(workspace_.dataset.units[image]) == fold;
    });
    // Images are in the order of their hashes, so the first ones are a random sample. Positive ones follow them.
    Indices judged = without(images, sorted_set(held_out.images));
    const std::size_t random = held_out.random_rows.size() < kLeastImages ? std::min(judged.size(), most_images) : 0;
    const auto is_negative = [&](std::size_t image) { return !is_positive(image); };
    judged.erase(std::remove_if(judged.begin() + static_cast<std::ptrdiff_t>(random), judged.end(), is_negative),
                 judged.end());
    judged.resize(std::min(judged.size(), random + kWantedPositives));
    if (judged.empty() || images.size() == train_size()) continue;
    held_out.add(judged, values_in_inner_fold(images, fold, blind.choices[fold], judged), random,
                 size_ratio_without(images));
  }
  return held_out;
}

bool Fit::solver_holds_out() {
  if (plan_.is_exact() || (update_ && update_->changes_nothing())) return false;
  solution_key();
  return !solved_by_earlier_revision_;
}

void Fit::set_threshold(OperatingPoint& point) const {
  const double sensitivity = options_.sensitivity;
  if (point.scores.empty()) {
    throw io::InputError(
        "{}: no image of a --positive class could be held out of its training images, so no threshold can be set; add "
        "such images, from several groups",
        name_);
  }
  point.aim_at(sensitivity);
  if (sensitivity == 1 || point.scores.size() >= positives_needed(sensitivity)) return;
  workspace_.job.warn(fmt::format(
      "{}: a sensitivity of {:g} takes {} held-out positive images, and there are {}, so the threshold will find less",
      name_, sensitivity, positives_needed(sensitivity), point.scores.size()));
}

const Confidence& Fit::confidence() {
  if (confidence_) return *confidence_;
  const auto measure = [&] {
    const HeldOutValues held_out = held_out_values();
    const Calibration& rule = tuning().calibration;
    return workspace_.job.ask_first(
        [&] { return held_out.confidence(workspace_.dataset, rule, options_.balance, positive_); });
  };
  const io::Key key = solution_key()
                          .with(tuning_key(), pick(workspace_.dataset.units, train()), positive_)
                          .at_revision("calibration", kRevision);
  Confidence found = unchanged_confidence_
                         ? *unchanged_confidence_
                         : stored_record(workspace_.job, workspace_.run.fits(), "calibration", key, measure);
  if (found.operating_point.is_set()) set_threshold(found.operating_point);
  return confidence_.emplace(std::move(found));
}

}  // namespace imk
